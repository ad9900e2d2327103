//! Vertex AI, and Google's credential files.

use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

use super::*;

const POOL: &str = "projects/1/locations/global/workloadIdentityPools/p/providers/ci";

fn with_file(account: &Value) -> Job {
    let mut job = Job::new("vertex", "gemini-2.5-pro");
    let file = job.b.write("gha-creds-1.json", account.to_string());
    job.b.set_env("GOOGLE_APPLICATION_CREDENTIALS", text(&file));
    job
}

fn iam() -> Server {
    let token = json!({"accessToken": "account-token", "expireTime": "2100-01-01T00:00:00Z"});
    Server::scripted([document(token)])
}

#[test]
fn each_family_has_its_wire() {
    let mut job = Job::new("vertex", "");
    job.b.set_env("ANTHROPIC_VERTEX_PROJECT_ID", "acme");
    job.b.set_env("CLOUD_ML_REGION", "us-east5");
    job.b.set_env("RUNE_API_KEY_COMMAND", "echo ya29.token");
    for (name, route) in [
        ("gemini-2.5-pro", "publishers/google/models/gemini-2.5-pro:streamGenerateContent?alt=sse"),
        ("meta/llama-4-maas", "endpoints/openapi/chat/completions"),
        (
            "claude-haiku-4-5@20251001",
            "publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
        ),
    ] {
        let model = job.serve([Reply { thinks: true, ..list() }, say("done")]);
        assert_eq!(job.b.rune(&["--model", name]).exits(0).out, "done\n");
        let last = model.last();
        assert_eq!(last.path, format!("/v1/projects/acme/locations/us-east5/{route}"));
        assert_eq!(last.headers["authorization"], "Bearer ya29.token");
        assert!(last.body.contains(SIGNATURE) || name.contains('/'), "{name}");
        if name.starts_with("claude") {
            let body = last.json();
            assert_eq!(
                (&body["anthropic_version"], &body["stream"]),
                (&json!("vertex-2023-10-16"), &json!(true))
            );
            assert!(body.get("model").is_none());
        }
    }
    let _model = job.serve([fail(403, json!({"message": "Permission denied on models/m"}))]);
    assert_has(
        &job.b.rune(&["--json", "--model", "m"]).exits(1).error(),
        &["roles/aiplatform.user"],
    );
}

#[test]
fn the_file_of_googles_action_signs_in_and_is_closed_to_the_model() {
    let (sts, iam) = (exchange(3600), iam());
    let runner = Server::scripted([document(json!({"value": jwt(0)}))]);
    let source = json!({
        "url": runner.url("/token"),
        "headers": {"Authorization": format!("Bearer {JOB_TOKEN}")},
        "format": {"type": "json", "subject_token_field_name": "value"},
    });
    let mut job = with_file(&json!({
        "type": "external_account",
        "audience": format!("//iam.googleapis.com/{POOL}"),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": sts.url("/v1/token"),
        "service_account_impersonation_url": iam.url("/v1/a:generateAccessToken"),
        "credential_source": source,
    }));
    job.b.set_env("GOOGLE_CLOUD_PROJECT", "acme");
    job.b.write("gha-creds-2.json", CANARY);
    let reads =
        ["gha-creds-1.json", "gha-creds-2.json"].map(|path| ("read_file", json!({"path": path})));
    let model = job.serve([calls(reads), say(JOB_TOKEN)]);
    let result = job.b.rune(&["--json"]).exits(0).json();
    assert_eq!(
        (result["denials"].as_array().unwrap().len(), &result["answer"]),
        (2, &json!("[redacted]"))
    );
    assert_eq!(form(&sts.last().body)["subject_token"], jwt(0));
    assert_eq!(headers(&iam, "authorization"), ["Bearer access-token-0"]);
    assert_eq!(headers(&model, "authorization"), ["Bearer account-token"; 2]);
}

#[test]
fn a_command_cannot_read_a_credential_file_in_a_writable_workspace() {
    let mut b = Bench::new();
    b.write("gha-creds-1.json", CANARY);
    b.write("open.txt", "plain words");
    let model = b.model([sh("cat open.txt gha-creds-1.json"), say("done")]);
    b.rune(&["-M", "--allow-command", "cat"]).exits(0);
    assert!(model.results()[0].contains("plain words") && !model.last().body.contains(CANARY));
}

#[test]
fn the_jobs_identity_needs_no_file() {
    let (sts, iam) = (exchange(3600), iam());
    let mut job = Job::new("vertex", "gemini-2.5-pro");
    let runner = job.on_github();
    let model = job.serve([say("done")]);
    job.b.config(&format!(
        "[google]\nproject = 'acme'\nworkload_identity_provider = '{POOL}'\n\
         service_account = 'ci@acme.test'\nsts_url = '{}'\niam_url = '{}'",
        sts.url(""),
        iam.url("")
    ));
    job.b.rune(&[]).exits(0);
    assert_eq!(audience(&runner), format!("https://iam.googleapis.com/{POOL}"));
    assert_eq!(form(&sts.last().body)["audience"], format!("//iam.googleapis.com/{POOL}"));
    assert_eq!(iam.last().path, "/v1/projects/-/serviceAccounts/ci@acme.test:generateAccessToken");
    assert_eq!(headers(&model, "authorization"), ["Bearer account-token"]);
}

#[test]
fn a_service_accounts_key_signs_its_assertion() {
    let keys = Bench::new();
    for line in
        ["genrsa -out key.pem 2048", "rsa -in key.pem -RSAPublicKey_out -outform DER -out public"]
    {
        assert!(keys.program("openssl").args(line.split(' ')).output().unwrap().status.success());
    }
    let oauth = exchange(3600);
    let mut job = with_file(&json!({
        "type": "service_account", "project_id": "own", "client_email": "ci@own.test",
        "private_key": keys.read("key.pem"), "token_uri": oauth.url("/token"),
    }));
    let model = job.serve([say("done")]);
    job.b.rune(&[]).exits(0);
    assert_has(&model.last().path, &["/projects/own/locations/global/"]);
    let assertion = &form(&oauth.last().body)["assertion"];
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let public = std::fs::read(keys.work.join("public")).unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public)
        .verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap())
        .unwrap();
}

#[test]
fn a_persons_own_login_serves_from_gclouds_folder() {
    let (mut job, oauth) = (Job::new("vertex", "gemini-2.5-pro"), exchange(3600));
    let account = json!({
        "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
        "quota_project_id": "mine", "token_uri": oauth.url("/token"),
    });
    let file = job.b.home.join(".config/gcloud/application_default_credentials.json");
    job.b.write(file, account.to_string());
    let model = job.serve([say("done")]);
    job.b.rune(&[]).exits(0);
    assert_eq!(form(&oauth.last().body)["refresh_token"], "r");
    assert_eq!(headers(&model, "x-goog-user-project"), ["mine"]);
}

#[test]
fn the_usual_hosts_and_what_is_missing() {
    for (account, problem) in [
        (json!("text"), "no `type`"),
        (json!({"type": "gdch_service_account"}), "api_key_command"),
        (
            json!({"type": "service_account", "client_email": "a", "private_key": CANARY}),
            "no RSA key",
        ),
    ] {
        let error = with_file(&account).error(2);
        assert!(error.contains(problem) && !error.contains(CANARY), "{error}");
    }
    let mut job = Job::new("vertex", "m");
    job.b.set_env("RUNE_API_KEY", "ya29.token");
    assert_has(&job.error(2), &["GOOGLE_CLOUD_PROJECT"]);
    job.b.set_env("GOOGLE_CLOUD_PROJECT", "acme");
    for (location, host) in [
        ("", "aiplatform.googleapis.com:443"),
        ("eu", "aiplatform.eu.rep.googleapis.com:443"),
        ("us-east5", "us-east5-aiplatform.googleapis.com:443"),
    ] {
        job.b.set_env("GOOGLE_CLOUD_LOCATION", location);
        assert_eq!(job.first_host(), host);
    }
}

#[test]
fn an_api_key_from_a_command_has_its_header_and_there_is_no_flex_tier() {
    let mut job = Job::new("vertex", "gemini-2.5-pro");
    job.b.set_env("GOOGLE_CLOUD_PROJECT", "acme");
    job.b.set_env("CLOUD_ML_REGION", "us-east5");
    job.b.set_env("RUNE_API_KEY_COMMAND", "echo AIza0123456789abcdef");
    let model = job.serve([say("done")]);
    job.b.rune(&[]).exits(0);
    assert_eq!(model.last().headers["x-goog-api-key"], "AIza0123456789abcdef");
    assert_has(&job.b.rune(&["--json", "--service-tier", "flex"]).exits(2).error(), &["flex tier"]);
}
