//! Anthropic's and OpenAI's own exchanges.

use super::*;

fn token() -> Reply {
    document(json!({"access_token": "issued-0123456789", "expires_in": "600"}))
}

/// Anthropic's SDK's variables, and no setting.
fn with_variables(api: &Server) -> Job {
    let mut job = Job::new("", "claude-haiku-4-5");
    job.b.set_env("ANTHROPIC_BASE_URL", api.url(""));
    job.b.set_env("ANTHROPIC_FEDERATION_RULE_ID", "fdrl_1");
    job.b.set_env("ANTHROPIC_ORGANIZATION_ID", "org");
    job.b.set_env("ANTHROPIC_IDENTITY_TOKEN", jwt(0));
    job
}

#[test]
fn anthropic_trades_the_identity_unless_a_key_is_set() {
    let api = Server::scripted([token(), say("done")]);
    let mut job = with_variables(&api);
    let seen = variables_of_a_hook(&job.b, "[headers]\nanthropic-beta = 'ours'\nx-team = 'a'");
    assert!(!seen.contains(&jwt(0)));
    let [trade, ask] = &api.requests()[..] else { panic!("{:?}", api.requests()) };
    assert_eq!((&*trade.path, &*trade.headers["x-team"]), ("/v1/oauth/token", "a"));
    assert_eq!(
        (&trade.json()["assertion"], &trade.json()["federation_rule_id"]),
        (&json!(jwt(0)), &json!("fdrl_1"))
    );
    assert_eq!(ask.headers["authorization"], "Bearer issued-0123456789");
    assert_has(&ask.headers["anthropic-beta"], &["oauth-2025-04-20"]);

    job.b.set_env("ANTHROPIC_API_KEY", KEY);
    job.b.rune(&[]).exits(0);
    assert_eq!((api.requests().len(), &*api.last().headers["x-api-key"]), (3, KEY));
}

#[test]
fn a_token_that_serves_only_once_cannot_be_renewed_and_the_error_says_so() {
    let api = Server::scripted([token(), unauthorized()]);
    assert_has(&with_variables(&api).error(1), &["may serve only once. Rune can't renew"]);
    assert_eq!(api.requests().len(), 3);
}

#[test]
fn openai_trades_the_identity_although_a_key_lies_in_a_variable() {
    let (mut job, auth) = (Job::new("openai", "m"), exchange(3600));
    let runner = job.on_github();
    let model = job.serve([say("done")]);
    job.b.set_env("OPENAI_API_KEY", KEY);
    let settings = "[openai]\nidentity_provider_id = 'idp'\nservice_account_id = 'sa'";
    job.b.config(&format!("{settings}\ntoken_url = '{}'", auth.url("/oauth/token")));
    job.b.rune(&[]).exits(0);
    assert_eq!(audience(&runner), "https://api.openai.com/v1");
    assert_eq!(sent(&auth, "/subject_token"), [jwt(0)]);
    assert_eq!(headers(&model, "authorization"), ["Bearer access-token-0"]);

    job.b.config(&format!("{settings}\n[identity]\naudience = 'ours'"));
    assert_eq!(
        (job.first_host(), audience(&runner)),
        ("auth.openai.com:443".into(), "ours".into())
    );
}
