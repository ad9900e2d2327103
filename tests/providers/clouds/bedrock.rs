//! Bedrock: its frames, its errors, and the ways to AWS keys.

use base64::prelude::BASE64_STANDARD;

use super::*;

const CLAUDE: &str = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";

fn frame(headers: [(&str, &str); 2], payload: &Value) -> Vec<u8> {
    let header = |(name, value): (&str, &str)| {
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()]
            .concat()
    };
    let (headers, payload) = (headers.map(header).concat(), payload.to_string().into_bytes());
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend([headers, payload].concat());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

/// A reply of Claude's, as Bedrock streams it.
pub fn framed(reply: Reply) -> Reply {
    let stream = Wire::Messages.stream(&reply, 0);
    let frames = stream.lines().filter_map(|line| line.strip_prefix("data: ")).flat_map(|event| {
        let payload = json!({"bytes": BASE64_STANDARD.encode(event), "p": "abc"});
        frame([(":message-type", "event"), (":event-type", "chunk")], &payload)
    });
    let stream = page("application/vnd.amazon.eventstream", Vec::from_iter(frames));
    Reply { delivery: reply.delivery, ..stream }
}

fn exception(kind: &str, message: &str) -> Reply {
    let headers = [(":message-type", "exception"), (":exception-type", kind)];
    page("application/vnd.amazon.eventstream", frame(headers, &json!({"message": message})))
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply { status, ..document(json!({"Message": message})) }
}

/// It numbers the keys that it gives out.
pub fn sts() -> Server {
    Server::start(|request| {
        let n = request.number;
        let xml = format!(
            "<R><Credentials>\n<AccessKeyId>ASIA{n}</AccessKeyId><SecretAccessKey>role-secret-{n}\
             </SecretAccessKey><SessionToken>role-token-{n}</SessionToken>\
             <Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></R>"
        );
        page("text/xml", xml)
    })
}

fn in_a_region() -> Job {
    let mut job = Job::new("bedrock", CLAUDE);
    job.b.set_env("AWS_REGION", "eu-west-1");
    job
}

fn with_keys() -> Job {
    let mut job = in_a_region();
    job.b.set_env("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE");
    job.b.set_env("AWS_SECRET_ACCESS_KEY", "fixed-secret-0123456789");
    job
}

/// The key, the region and the service that a request is signed with.
fn signed_by(request: &Request) -> String {
    let (_, scope) = request.headers["authorization"].split_once("Credential=").unwrap();
    let parts: Vec<&str> = scope.split('/').collect();
    [parts[0], parts[2], parts[3]].join(" ")
}

#[test]
fn claude_streams_thinks_calls_tools_and_caches() {
    let mut job = with_keys();
    let first = Reply { thinks: true, cached_tokens: 40, delivery: Delivery::Bytewise, ..list() };
    let model = job.serve([first, say("é done")].map(framed));
    let result = job.b.rune(&["--json", "--thinking", "low"]).exits(0).json();
    assert_eq!((&result["answer"], &result["provider"]), (&json!("é done"), &json!("bedrock")));
    assert_eq!(result["usage"]["cached_tokens"], 40);
    assert!(result["usage"]["cost_usd"].as_f64().unwrap() > 0.0);
    let last = model.last();
    assert_eq!(last.path, format!("/model/{CLAUDE}/invoke-with-response-stream"));
    assert_eq!(signed_by(&last), "AKIDEXAMPLE eu-west-1 bedrock");
    let body = last.json();
    assert_eq!(body["anthropic_version"], "bedrock-2023-05-31");
    assert!(body.get("model").is_none() && body.get("stream").is_none());
    assert!(last.body.contains(SIGNATURE) && last.body.contains("cache_control"));
}

#[test]
fn failures_inside_the_stream_and_outside_it_find_their_class() {
    let mut job = with_keys();
    let mut damaged = framed(say("wrong"));
    damaged.body.as_mut().unwrap()[90] ^= 1;
    let torn = framed(Reply { delivery: Delivery::Torn, ..say("wrong") });
    for passing in [
        exception("throttlingException", "slow"),
        exception("modelStreamErrorException", "x"),
        damaged,
        torn,
    ] {
        let model = job.serve([passing, framed(say("done"))]);
        assert_eq!((&*job.b.rune(&[]).exits(0).out, model.requests().len()), ("done\n", 2));
    }
    for (lasting, advice) in [
        (exception("validationException", "Malformed input"), "Malformed input"),
        (refusal(400, "Invocation with on-demand throughput isn't supported"), "inference profile"),
        (refusal(403, "ci is not authorized to perform: bedrock:InvokeModel"), "role's policy"),
        (refusal(403, "The security token included in the request is expired"), "can't renew"),
        (refusal(429, "Too many tokens per day, please wait"), "per day"),
    ] {
        let model = job.serve([lasting]);
        assert_has(&job.error(1), &[advice]);
        assert_eq!(model.requests().len(), 1, "{advice}");
    }
}

#[test]
fn other_families_speak_openais_formats_and_an_api_key_needs_no_signature() {
    let mut job = with_keys();
    job.b.set_env("AWS_BEARER_TOKEN_BEDROCK", "bedrock-api-key-0123456789");
    let model = job.serve([say("done")]);
    for (name, path) in [
        ("openai.gpt-oss-120b-1:0", "/openai/v1/chat/completions"),
        ("global.openai.gpt-5.5", "/openai/v1/responses"),
    ] {
        job.b.rune(&["--model", name]).exits(0);
        assert_eq!(model.last().path, path);
    }
    job.b.rune(&["--base-url", &model.url("/anthropic")]).exits(0);
    assert_eq!(
        (&*model.last().path, &model.last().json()["model"]),
        ("/anthropic/v1/messages", &json!(CLAUDE))
    );
    assert_eq!(headers(&model, "authorization"), ["Bearer bedrock-api-key-0123456789"; 3]);
    let _claude = job.serve([framed(say("done"))]);
    let seen = variables_of_a_hook(&job.b, "");
    assert!(seen.contains("AWS_REGION") && !seen.contains("0123456789"), "{seen}");
}

#[test]
fn a_role_is_assumed_with_the_jobs_identity_and_again_once_its_keys_expire() {
    let (mut job, sts) = (in_a_region(), sts());
    let runner = job.on_github();
    job.b.set_env("AWS_ROLE_ARN", "arn:aws:iam::1:role/ci");
    job.b.set_env("AWS_ENDPOINT_URL_STS", sts.url(""));
    let expired = refusal(403, "The security token included in the request is expired");
    let model = job.serve([expired, framed(say("role-secret-1 role-token-0"))]);
    assert_eq!(job.b.rune(&[]).exits(0).out, "[redacted] [redacted]\n");
    assert_eq!(audience(&runner), "sts.amazonaws.com");
    assert_eq!(form(&sts.last().body)["WebIdentityToken"], jwt(1));
    assert_eq!(headers(&model, "x-amz-security-token"), ["role-token-0", "role-token-1"]);
    assert_eq!(signed_by(&model.last()), "ASIA1 eu-west-1 bedrock");

    let xml =
        "<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not authorized</Message></Error>";
    let strict = Server::scripted([Reply { status: 403, ..page("text/xml", xml) }]);
    job.b.set_env("AWS_ENDPOINT_URL_STS", strict.url(""));
    assert_has(&job.error(1), &["Not authorized (AccessDenied). Check that the provider trusts"]);
}

#[test]
fn profiles_give_keys_roles_programs_and_the_region() {
    let (mut job, sts) = (Job::new("bedrock", CLAUDE), sts());
    job.b.set_env("AWS_ENDPOINT_URL_STS", sts.url(""));
    let printed = json!({"Version": 1, "AccessKeyId": "PRINTED", "SecretAccessKey": "s"});
    let config = format!(
        "# ours\r\n[default]\r\nregion = us-west-2\r\ns3 =\r\n  region = wrong\r\n\
         [profile role]\nregion=eu-north-1\nrole_arn = arn:r\nsource_profile = default\nexternal_id = x\n\
         [profile program]\nregion = ap-south-1\ncredential_process = echo '{printed}'\n\
         [profile circle]\nregion = a\nrole_arn = arn:r\nsource_profile = back\n\
         [profile back]\nrole_arn = arn:r\nsource_profile = circle\n\
         [profile sso]\nregion = a\nsso_role_name = r\n"
    );
    job.b.write(job.b.home.join(".aws/config"), config);
    let keys =
        "\u{feff}[default]\naws_access_key_id = SAVED\naws_secret_access_key = saved-secret-01";
    job.b.write(job.b.home.join(".aws/credentials"), keys);
    let model = job.serve([framed(say("done"))]);
    for (profile, signer) in
        [("", "SAVED us-west-2"), ("role", "ASIA0 eu-north-1"), ("program", "PRINTED ap-south-1")]
    {
        job.b.set_env("AWS_PROFILE", profile);
        job.b.rune(&[]).exits(0);
        assert_eq!(signed_by(&model.last()), format!("{signer} bedrock"));
    }
    assert_eq!(signed_by(&sts.last()), "SAVED eu-north-1 sts");
    assert_eq!(form(&sts.last().body)["ExternalId"], "x");
    for (profile, problem) in
        [("circle", "too many"), ("sso", "export-credentials"), ("typo", "doesn't exist")]
    {
        job.b.set_env("AWS_PROFILE", profile);
        assert_has(&job.error(2), &[problem]);
    }
}

#[test]
fn a_containers_service_is_asked_at_the_address_that_its_variable_gives() {
    let mut job = in_a_region();
    let keys = json!({"AccessKeyId": "POD", "SecretAccessKey": "s", "Token": "pod-token"});
    let agent = Server::scripted([document(keys)]);
    job.b.set_env("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.url("/v1/credentials"));
    job.b.set_env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", text(&job.b.write("pod", "proof\n")));
    let model = job.serve([framed(say("done"))]);
    job.b.rune(&[]).exits(0);
    assert_eq!(headers(&agent, "authorization"), ["proof"]);
    assert_eq!(headers(&model, "x-amz-security-token"), ["pod-token"]);
}

#[test]
fn an_endpoint_in_another_region_inherits_the_role() {
    let (mut job, sts) = (in_a_region(), sts());
    let _first = job.serve([refusal(400, "no such model")]);
    let second = Server::scripted([framed(say("done"))]);
    job.b.config(&format!(
        "identity.token = '{}'\naws = {{ role_arn = 'arn:r', sts_url = '{}' }}\n[endpoints.west]\n\
         provider = 'bedrock'\nmodel = '{CLAUDE}'\nbase_url = '{}'\naws.region = 'us-west-2'",
        jwt(0),
        sts.url(""),
        second.url("")
    ));
    job.b.rune(&["--model", &format!("{CLAUDE},west")]).exits(0);
    assert_eq!(signed_by(&second.last()), "ASIA1 us-west-2 bedrock");
}

#[test]
fn the_usual_hosts_and_what_is_missing() {
    let mut job = Job::new("bedrock", CLAUDE);
    assert_has(&job.error(2), &["`aws.region` or AWS_REGION"]);
    job.b.set_env("AWS_DEFAULT_REGION", "eu-west-1");
    assert_has(&job.error(2), &["no credentials for bedrock"]);
    job.b.set_env("RUNE_AWS_ROLE_ARN", "arn:r");
    assert_has(&job.error(2), &["identity.token"]);
    job.b.set_env("RUNE_IDENTITY_TOKEN", jwt(0));
    assert_eq!(job.first_host(), "sts.eu-west-1.amazonaws.com:443");
    assert_eq!(with_keys().first_host(), "bedrock-runtime.eu-west-1.amazonaws.com:443");
}

#[test]
fn tagged_reasoning_is_no_part_of_the_answer() {
    let mut job = Job::new("bedrock", "openai.gpt-oss-20b-1:0");
    job.b.set_env("AWS_REGION", "us-east-1");
    job.b.set_env("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key-0123456789");
    let content = "<reasoning>Add them</reasoning><reasoning>.</reasoning>4242";
    let event = json!({"choices": [{"delta": {"content": content}, "finish_reason": "stop"}]});
    let _model = job.serve([page("text/event-stream", format!("data: {event}\n\n"))]);
    assert_eq!(job.b.rune(&[]).exits(0).out, "4242\n");
}
