//! Riding out a flaky API, and failing fast on a hopeless one.

use super::*;

fn waits(events: &[Value]) -> Vec<u64> {
    events.iter().filter_map(|event| event["wait_ms"].as_u64()).collect()
}

#[test]
fn passing_faults_are_retried_and_no_tool_runs_twice() {
    on_each_wire(|b, _| {
        let faults = [408, 409, 429, 500, 529].map(hiccup);
        let model = b.model([list()].into_iter().chain(faults).chain([say("done")]));
        let events = b.rune(&["--jsonl"]).exits(0).events();
        assert_eq!(events.iter().filter(|event| event["type"] == "tool_call").count(), 1);
        assert_eq!((model.requests().len(), &events.last().unwrap()["steps"]), (7, &json!(2)));
    });
}

#[test]
fn the_wait_is_the_servers_own_or_else_doubles() {
    let mut b = Bench::new();
    let busy = || fail(503, json!("busy"));
    let gemini = fail(429, json!({"details": [{"retryDelay": "0.02s"}]}));
    let _model =
        b.model([busy(), busy(), busy().header("Retry-After", "0.05"), gemini, say("done")]);
    let waits = waits(&b.rune(&["--jsonl"]).exits(0).events());
    assert!(matches!(waits[..], [375..=500, 750..=1000, 50, 20]), "{waits:?}");
}

#[test]
fn retries_end() {
    let mut b = Bench::new();
    let model = b.model([hiccup(500)]);
    assert_has(&b.rune(&["--json", "--max-retries", "2"]).exits(1).error(), &["tried 3 times"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_hopeless_error_is_not_retried_and_never_shows_the_key() {
    for (reply, advice) in [
        (fail(401, json!({"message": format!("Incorrect API key: {KEY}")})), "Check the API key"),
        (objection("API key not valid. Please pass a valid API key."), "Check the API key"),
        (fail(429, json!({"type": "insufficient_quota", "message": "pay up"})), "pay up"),
        (fail(402, json!({"message": "no credit"})), "no credit"),
        (fail(404, json!({"message": "no such model"})), "no such model"),
        (fail(429, json!("slow")).header("Retry-After", "3600"), "3600 s"),
        (fail(307, json!("moved")).header("Location", "/elsewhere"), "no redirect"),
    ] {
        let mut b = Bench::new();
        let model = b.model([reply]);
        let run = b.rune(&["--json"]).exits(1);
        assert_has(&run.error(), &[advice]);
        assert!(!run.out.contains(KEY) && !run.err.contains(KEY));
        assert_eq!(model.requests().len(), 1, "{advice}");
    }
}

#[test]
fn no_retry_waits_past_the_deadline() {
    let mut b = Bench::new();
    let model = b.model([fail(429, json!("slow")).header("Retry-After", "100")]);
    let run = b.rune(&["--json", "--deadline-secs", "90"]).exits(3);
    assert_has(&run.error(), &["would start after the deadline"]);
    assert_eq!((&run.json()["stop_reason"], model.requests().len()), (&json!("Deadline"), 1));
}

#[test]
fn a_chain_falls_back_and_stays_with_the_model_that_works() {
    let mut b = Bench::new();
    b.config("[models]\ndefault = 'big, cheap'\ncheap = 'spent, small'");
    let quota = fail(429, json!({"type": "insufficient_quota"}));
    let model = b.model([hiccup(503), hiccup(503), hiccup(503), quota, list(), say("done")]);
    b.env.remove("RUNE_MODEL");
    let result = b.rune(&["--json"]).exits(0).json();
    assert_eq!(sent(&model, "/model"), ["big", "big", "big", "spent", "small", "small"]);
    assert_eq!(result["model"], "small");
    assert_has(&result["warnings"].to_string(), &["fell back from big to spent"]);
}

#[test]
fn a_bad_key_is_not_tried_on_the_next_model() {
    let mut b = Bench::new();
    let model = b.model([fail(401, json!("who?"))]);
    b.rune(&["--model", "one,two"]).exits(1);
    assert_eq!(sent(&model, "/model"), ["one"]);
}

#[test]
fn with_no_model_set_the_servers_first_is_used() {
    let mut b = Bench::new();
    let model =
        b.model([document(json!({"data": [{"id": "text-embed"}, {"id": "local"}]})), say("done")]);
    b.env.remove("RUNE_MODEL");
    assert_has(&b.rune(&[]).exits(0).err, &["no model is set"]);
    assert_eq!(model.last().json()["model"], "local");
}

#[test]
fn a_model_that_is_shut_down_is_never_picked() {
    let gone = [
        json!({"id": "old", "shutdown_date": "2020-01-01"}),
        json!({"id": "older", "lifecycle": "retired", "is_chat_default": true}),
    ];
    let leaving = json!({"id": "leaving", "shutdown_date": "2999-01-01"});
    let mut b = Bench::new();
    let model = b.model([document(json!({"data": [gone[0], gone[1], leaving]})), say("done")]);
    b.env.remove("RUNE_MODEL");
    b.rune(&[]).exits(0);
    assert_eq!(model.last().json()["model"], "leaving");
    let _model = b.model([document(json!({"data": gone})), say("done")]);
    b.env.remove("RUNE_MODEL");
    assert_has(&b.rune(&["--json"]).exits(1).error(), &["shut down"]);
}

#[test]
fn a_wait_that_an_error_names_in_words_is_kept() {
    let mut b = Bench::new();
    let in_stream = sse([
        json!({"error": {"code": "rate_limit_exceeded", "message": "Please try again in 0.03s. Visit us"}}),
    ]);
    let throttle = |message| fail(429, json!({"message": message}));
    let _model = b.model([
        in_stream,
        throttle("Try again in 20ms."),
        throttle("Please retry after 0.01 seconds"),
        throttle("Try again in 9s").header("Retry-After", "0"),
        throttle("Try again in 2m30.5s."),
    ]);
    let events = b.rune(&["--jsonl"]).exits(1).events();
    assert_eq!(waits(&events), [30, 20, 10, 0]);
    assert_has(&events.last().unwrap()["error"].to_string(), &["a wait of 150 s"]);
}
