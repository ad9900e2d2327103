//! Azure, and with it what every exchange has in common: renewal, sharing and advice.

use super::*;

fn with_entra(entra: &Server) -> Job {
    let mut job = Job::new("azure", "my-deployment");
    job.b.set_env("AZURE_TENANT_ID", "tenant");
    job.b.set_env("AZURE_CLIENT_ID", "client");
    job.b.set_env("AZURE_AUTHORITY_HOST", entra.url("/"));
    job
}

fn bearers<const N: usize>(numbers: [u8; N]) -> [String; N] {
    numbers.map(|number| format!("Bearer access-token-{number}"))
}

#[test]
fn a_github_job_signs_in_once_and_again_after_a_401() {
    let entra = exchange(3600);
    let mut job = with_entra(&entra);
    let runner = job.on_github();
    let model = job.serve([list(), unauthorized(), say(&format!("access-token-1 {}", jwt(1)))]);
    job.b.config("[headers]\nX-Team = 'a'");
    let result = job.b.rune(&["--json"]).exits(0).json();
    assert_eq!(
        (&result["provider"], &result["answer"]),
        (&json!("azure"), &json!("[redacted] [redacted]"))
    );
    assert_eq!(headers(&model, "authorization"), bearers([0, 0, 1]));
    assert_eq!(model.last().path, "/openai/v1/chat/completions");
    assert_eq!(audience(&runner), "api://AzureADTokenExchange");
    assert_eq!(runner.last().headers["authorization"], format!("Bearer {JOB_TOKEN}"));
    assert_eq!(entra.last().path, "/tenant/oauth2/v2.0/token");
    assert_eq!(form(&entra.last().body)["client_assertion"], jwt(1));
    assert_eq!(headers(&entra, "x-team"), ["", ""]);

    let seen = variables_of_a_hook(&job.b, "");
    assert!(seen.contains("AZURE_TENANT_ID") && !seen.contains("ACTIONS_ID_TOKEN"), "{seen}");
}

#[test]
fn a_token_is_renewed_before_it_ends() {
    let entra = exchange(0);
    let mut job = with_entra(&entra);
    job.b.set_env("AZURE_FEDERATED_TOKEN_FILE", text(&job.b.write("jwt", jwt(7) + "\n")));
    let model = job.serve([call("read_file", json!({"path": "jwt"})), say("done")]);
    assert_eq!(job.b.rune(&["--json"]).exits(0).json()["denials"][0]["kind"], "path");
    assert_eq!(headers(&model, "authorization"), bearers([0, 1]));
    assert_eq!(form(&entra.last().body)["client_assertion"], jwt(7));
}

#[test]
fn a_whole_batch_shares_one_exchange() {
    let entra = exchange(3600);
    let mut job = with_entra(&entra);
    job.b.set_env("AZURE_CLIENT_SECRET", "client-secret-0123456789");
    let model = job.serve([say("done")]);
    job.b
        .rune_with_stdin(&["batch", "-", "-p", "Look", "-o", "out.jsonl"], "{}\n".repeat(5))
        .exits(0);
    assert_eq!(headers(&model, "authorization"), bearers([0; 5]));
    assert_eq!(form(&entra.last().body)["client_secret"], "client-secret-0123456789");
}

#[test]
fn an_exchange_that_hiccups_is_tried_again_and_one_that_refuses_says_what_to_check() {
    let words = format!("AADSTS700213: No matching record for {}", jwt(0));
    let body = json!({"error": "invalid_client", "error_description": words});
    let entra = Server::scripted([hiccup(503), Reply { status: 400, ..document(body) }]);
    let mut job = with_entra(&entra);
    job.b.set_env("RUNE_IDENTITY_TOKEN", jwt(0));
    let model = job.serve([say("done")]);
    let error = job.error(1);
    assert_has(&error, &["AADSTS700213: No matching record for [redacted] (invalid_client)"]);
    assert_has(&error, &["subject \"team/pipeline\""]);
    assert_eq!((entra.requests().len(), model.requests().len()), (2, 0));
    let found = job.b.rune(&["doctor", "--model", "--json"]).exits(1).json();
    assert_eq!(found["models"][0]["failed_step"], "sign_in");

    job.b.set_env("RUNE_IDENTITY_TOKEN", jwt_with(&json!({"exp": 1000})));
    assert_has(&job.error(1), &["expired at 1970-01-01T00:16:40Z. Rune can't renew"]);
}

#[test]
fn the_doctor_names_the_identity_the_endpoint_and_the_model() {
    let entra = exchange(3600);
    let mut job = with_entra(&entra);
    let _runner = job.on_github();
    let model = job.serve([say("OK")]);
    let out = job.b.rune(&["doctor", "--model"]).exits(0).out;
    for part in ["the client client", "team/pipeline", &model.url(""), "my-deployment"] {
        assert_has(&out, &[part]);
    }
}

#[test]
fn each_family_has_its_wire_and_the_key_its_header() {
    let mut job = Job::new("azure", "");
    let model = Server::scripted([say("done")]);
    job.b.set_env("AZURE_OPENAI_API_KEY", KEY);
    let legacy = "/openai/deployments/d/chat/completions?api-version=1";
    for (address, name, path) in [
        ("/", "gpt-5.4", "/openai/v1/responses"),
        (
            "/openai/responses?api-version=2025-04-01-preview",
            "gpt-4.1",
            "/openai/v1/chat/completions",
        ),
        ("/api/projects/p", "DeepSeek-V4", "/openai/v1/chat/completions"),
        (legacy, "gpt-5.4", legacy),
        ("/openai/v1", "claude-haiku-4-5", "/anthropic/v1/messages"),
        ("/anthropic/", "ours", "/anthropic/v1/messages"),
    ] {
        job.b.set_env("AZURE_OPENAI_ENDPOINT", model.url(address));
        job.b.rune(&["--model", name]).exits(0);
        let Request { path: asked, headers, .. } = model.last();
        assert_eq!((&*asked, &*headers["api-key"]), (path, KEY));
        assert_eq!(headers.contains_key("x-api-key"), path.ends_with("messages"));
    }
}

#[test]
fn the_usual_hosts_and_what_is_missing() {
    let mut job = Job::new("azure", "");
    assert_has(&job.error(2), &["needs a model"]);
    job.b.set_env("RUNE_MODEL", "m");
    assert_has(&job.error(2), &["`azure.resource` or AZURE_OPENAI_ENDPOINT"]);
    job.b.set_env("RUNE_AZURE_RESOURCE", "evil.example/");
    assert_has(&job.error(2), &["only letters"]);
    job.b.set_env("RUNE_AZURE_RESOURCE", "acme");
    assert_has(&job.error(2), &["AZURE_CLIENT_ID"]);
    job.b.set_env("AZURE_CLIENT_ID", "client");
    job.b.set_env("AZURE_TENANT_ID", "tenant");
    assert_has(&job.error(2), &["id-token: write"]);
    job.b.set_env("RUNE_IDENTITY_TOKEN", jwt(0));
    assert_eq!(job.first_host(), "login.microsoftonline.com:443");
    job.b.set_env("RUNE_API_KEY", KEY);
    assert_eq!(job.first_host(), "acme.services.ai.azure.com:443");
}

#[test]
fn init_saves_a_cloud_and_drops_the_old_providers_model() {
    let b = Bench::new();
    b.config("provider = 'anthropic'\nmodel = 'old'\n");
    b.rune(&["init", "--provider", "azure", "--set", "azure.resource=acme"]).exits(0);
    let saved = b.read(b.home.join(".rune/rune.toml"));
    assert!(saved.contains("provider = \"azure\"") && !saved.contains("old"), "{saved}");
}

#[test]
fn the_secret_of_another_application_is_not_sent() {
    let entra = exchange(3600);
    let mut job = with_entra(&entra);
    let _runner = job.on_github();
    job.b.set_env("AZURE_CLIENT_SECRET", "client-secret-0123456789");
    job.b.config("[azure]\nclient_id = 'other'");
    let _model = job.serve([say("done")]);
    job.b.rune(&[]).exits(0);
    assert!(!form(&entra.last().body).contains_key("client_secret"));
}

#[test]
fn the_key_of_one_resource_does_not_go_to_another() {
    let mut job = Job::new("azure", "first, backup");
    job.b.set_env("AZURE_OPENAI_API_KEY", "azure-key-0123456789");
    job.b.config(
        "[azure]\nresource = 'a'\n[endpoints.backup]\nprovider = 'azure'\nmodel = 'm'\nazure.resource = 'b'",
    );
    assert_has(&job.error(2), &["backup"]);
    assert!(job.proxy.requests().is_empty());
}
