//! GitHub Copilot: its keys, its short-lived tokens and its list of models.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const USER_KEY: &str = "ghu_0123456789abcdefghij";

fn token(number: usize) -> String {
    format!("tid=0123456789-{number};exp=1")
}

/// Copilot's API, which lists `entry` as its one model.
fn api(mut entry: Value, script: impl IntoIterator<Item = Reply>) -> Server {
    entry["id"] = "scripted".into();
    let (script, next) = (Vec::from_iter(script), AtomicUsize::new(0));
    Server::start(move |request| match request.path.as_str() {
        "/models" => document(json!({"data": [entry]})),
        _ => script[next.fetch_add(1, Ordering::SeqCst).min(script.len() - 1)].clone(),
    })
}

fn grant(api: &str, number: usize, refresh_in: u64) -> Reply {
    document(json!({"token": token(number), "refresh_in": refresh_in, "endpoints": {"api": api}}))
}

fn point_at(b: &mut Bench, exchange: Server) -> Server {
    b.set_env("RUNE_API_KEY", USER_KEY);
    b.set_env("RUNE_MODEL", "scripted");
    b.set_env("RUNE_COPILOT_TOKEN_URL", exchange.url("/token"));
    exchange
}

/// An exchange that numbers its tokens, and sends their holders to `api`.
fn exchange(b: &mut Bench, api: &Server, refresh_in: u64) -> Server {
    let address = api.url("");
    point_at(b, Server::start(move |request| grant(&address, request.number, refresh_in)))
}

/// One header of each request to a model.
fn header(api: &Server, name: &str) -> Vec<String> {
    let requests = api.requests().into_iter().filter(|request| request.path != "/models");
    requests.map(|request| request.headers.get(name).cloned().unwrap_or_default()).collect()
}

fn bearers<const N: usize>(numbers: [usize; N]) -> [String; N] {
    numbers.map(|number| format!("Bearer {}", token(number)))
}

#[test]
fn a_key_is_exchanged_once_and_goes_to_the_exchange_alone() {
    for key in [USER_KEY, "ghp_0123456789abcdefghij"] {
        let mut b = Bench::new();
        let api = api(json!({}), [list(), say("done")]);
        let exchange = exchange(&mut b, &api, 1500);
        b.write("shot.png", b"\x89PNG");
        assert_eq!(
            b.rune(&["--json", "--api-key", key, "--image", "shot.png"]).exits(0).json()["provider"],
            "github-copilot"
        );
        assert_eq!(header(&exchange, "authorization"), [format!("token {key}")]);
        assert_eq!(header(&api, "authorization"), bearers([0, 0]));
        assert_eq!(header(&api, "x-initiator"), ["user", "agent"]);
        assert_eq!(header(&exchange, "x-github-api-version"), [""]);
        assert!(
            api.requests()
                .iter()
                .all(|request| request.headers["x-github-api-version"] == "2026-08-01")
        );
        assert_eq!(header(&api, "copilot-vision-request"), ["true"; 2]);
        assert!(!format!("{:?}", api.requests()).contains(key));
    }
}

#[test]
fn other_kinds_of_key_are_sent_as_they_are() {
    for (prefix, integration) in
        [("gho_", ""), ("github_pat_", "copilot-developer-cli"), ("ghs_", "copilot-developer-cli")]
    {
        let mut b = Bench::new();
        let api = api(json!({}), [say("done")]);
        let exchange = exchange(&mut b, &api, 1500);
        let key = format!("{prefix}0123456789abcdefghij");
        b.rune(&["--api-key", &key, "--base-url", &api.url("")]).exits(0);
        assert_eq!(header(&api, "authorization"), [format!("Bearer {key}")]);
        assert_eq!(header(&api, "copilot-integration-id"), [integration]);
        assert!(exchange.requests().is_empty());
    }
}

#[test]
fn a_token_is_renewed_when_due_and_outlasts_an_outage_of_the_exchange() {
    let mut b = Bench::new();
    let api = api(json!({}), [list(), list(), say("done")]);
    let _exchange = point_at(
        &mut b,
        Server::scripted([grant(&api.url(""), 0, 0), hiccup(503), grant(&api.url(""), 1, 0)]),
    );
    b.rune(&["--max-retries", "0"]).exits(0);
    assert_eq!(header(&api, "authorization"), bearers([0, 0, 1]));
}

#[test]
fn a_401_renews_the_token_and_runs_no_tool_again() {
    let mut b = Bench::new();
    let expired = Reply { status: 401, ..page("text/plain", "IDE token expired") };
    let api = api(json!({}), [list(), expired, say("done")]);
    let _exchange = exchange(&mut b, &api, 1500);
    let events = b.rune(&["--jsonl", "--max-retries", "0"]).exits(0).events();
    assert_eq!(events.iter().filter(|event| event["type"] == "tool_call").count(), 1);
    assert_eq!(header(&api, "authorization"), bearers([0, 0, 1]));
}

#[test]
fn a_second_401_ends_the_run_and_shows_no_token() {
    let mut b = Bench::new();
    let api = api(json!({}), [fail(401, json!(format!("bad: {} {}", token(0), token(1))))]);
    let _exchange = exchange(&mut b, &api, 1500);
    let run = b.rune(&["--json"]).exits(1);
    assert!(!run.out.contains("tid=") && !run.err.contains("tid="), "{}", run.err);
    assert_eq!(header(&api, "authorization"), bearers([0, 1]));
}

#[test]
fn a_refused_key_names_the_kinds_that_work() {
    for status in [401, 403, 404] {
        let mut b = Bench::new();
        let exchange =
            point_at(&mut b, Server::scripted([fail(status, json!(format!("not {USER_KEY}")))]));
        let run = b.rune(&["--json"]).exits(1);
        ["ghu_", "gho_", "github_pat_", "ghs_"]
            .iter()
            .for_each(|kind| assert_has(&run.error(), &[kind]));
        assert!(!run.out.contains(USER_KEY) && !run.err.contains(USER_KEY));
        assert_eq!(exchange.requests().len(), 1);
    }
}

#[test]
fn the_list_of_models_picks_the_wire() {
    for (endpoints, path) in [
        (json!(null), "/chat/completions"),
        (json!(["/chat/completions", "/responses"]), "/responses"),
        (json!(["/v1/messages"]), "/v1/messages"),
    ] {
        let mut b = Bench::new();
        let api = api(json!({"supported_endpoints": endpoints}), [list(), say("done")]);
        let _exchange = exchange(&mut b, &api, 1500);
        assert_eq!(b.rune(&[]).exits(0).out, "done\n");
        assert_eq!(
            Vec::from_iter(api.requests().into_iter().map(|request| request.path)),
            ["/models", path, path]
        );
    }
}

#[test]
fn the_listed_limit_on_a_prompt_sets_off_compaction() {
    let mut b = Bench::new();
    let large = Reply { input_tokens: Some(950), ..list() };
    let api = api(
        json!({"capabilities": {"limits": {"max_prompt_tokens": 1000}}}),
        [large, say("notes 77"), say("done")],
    );
    let _exchange = exchange(&mut b, &api, 1500);
    assert_eq!(b.rune(&[]).exits(0).out, "done\n");
    assert_has(&api.last().body, &["notes 77"]);
    assert_eq!(header(&api, "x-initiator"), ["user", "agent", "agent"]);
}

#[test]
fn refusals_that_the_user_can_mend_say_how() {
    for (entry, status, advice) in [
        (json!({"policy": {"state": "unconfigured"}}), 400, "Enable this model"),
        (json!({}), 466, "copilot.editor_version"),
    ] {
        let mut b = Bench::new();
        let api = api(entry, [fail(status, json!("not supported"))]);
        let _exchange = exchange(&mut b, &api, 1500);
        assert_has(&b.rune(&["--json"]).exits(1).error(), &[advice]);
    }
}

#[test]
fn credits_are_reported_as_dollars() {
    let mut b = Bench::new();
    let last = json!({"usage": {"prompt_tokens": 1}, "copilot_usage": {"total_nano_aiu": 25_000_000_000u64}});
    let api = api(json!({}), [sse([delta(json!({"content": "done"})), stop(), last])]);
    let _exchange = exchange(&mut b, &api, 1500);
    assert_eq!(b.rune(&["--json"]).exits(0).json()["usage"]["cost_usd"], 0.25);
}

#[test]
fn items_that_copilot_will_not_take_back_are_not_a_refused_key() {
    let mut b = Bench::new();
    let stale = fail(401, json!({"message": "input item ID does not belong to this connection"}));
    let script = [Reply { thinks: true, ..list() }, stale, say("done")];
    let api = api(json!({"supported_endpoints": ["/responses"]}), script);
    let exchange = exchange(&mut b, &api, 1500);
    b.rune(&[]).exits(0);
    assert!(exchange.requests().len() == 1 && !api.last().body.contains(SIGNATURE));
}

#[test]
fn claude_goes_to_messages_with_its_listed_output_limit() {
    let mut b = Bench::new();
    let entry = json!({
        "vendor": "Anthropic",
        "supported_endpoints": ["/chat/completions", "/v1/messages"],
        "capabilities": {"limits": {"max_output_tokens": 16_000}},
    });
    let api = api(entry, [say("done")]);
    let _exchange = exchange(&mut b, &api, 1500);
    for (flags, limit) in [(&[][..], 16_000), (&["--max-tokens", "500"], 500)] {
        b.rune(flags).exits(0);
        assert_eq!(
            (&*api.last().path, &api.last().json()["max_tokens"]),
            ("/v1/messages", &json!(limit))
        );
    }
}
