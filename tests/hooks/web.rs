//! HTTP hooks. They need no process, so they also show what an `Agent` does over several turns.

use rune_agent::{Agent, Config, Ending, Frontend, Input, Interrupt, Layer, Task};

use super::*;

fn web_hook(service: &Server, more: &str) -> String {
    format!(
        "[[hooks.PreToolUse]]\nhooks = [{{ type = 'http', url = '{}'{more} }}]",
        service.url("/path-token")
    )
}

#[test]
fn a_service_gets_the_payload_and_only_the_allowed_variables_and_can_block() {
    let mut b = Bench::new();
    let service = Server::scripted([page(
        "application/json",
        r#"{"decision": "block", "reason": "no way"}"#,
    )]);
    let headers = "Authorization = 'Bearer ${TOKEN}', X-Other = 'a${OTHER}b', X-Provider = 'a${RUNE_API_KEY}b'";
    b.config(&web_hook(
        &service,
        &format!(", headers = {{ {headers} }}, allowed_env_vars = ['TOKEN', 'RUNE_API_KEY']"),
    ));
    b.set_env("TOKEN", "t0");
    b.set_env("OTHER", CANARY);
    let model = b.model([call("list_dir", json!({"path": "."})), say("ok")]);
    assert_has(&b.rune(&["--json"]).exits(0).json()["warnings"], &["OTHER", "RUNE_API_KEY"]);
    let request = service.last();
    let headers = ["authorization", "x-other", "x-provider", "content-type"]
        .map(|name| &request.headers[name]);
    assert_eq!(headers, ["Bearer t0", "ab", "ab", "application/json"]);
    assert_eq!(request.json()["tool_name"], "list_dir");
    assert_has(&model.results()[0], &["no way"]);
}

#[test]
fn a_failing_service_is_named_without_its_path() {
    for (reply, timeout, problem) in [
        (fail(500, json!("down")), "1h", "500"),
        (
            Reply { status: 307, ..page("text/plain", "").header("Location", "/elsewhere") },
            "1h",
            "307",
        ),
        (page("text/plain", vec![b'x'; 5 << 20]), "1h", "4 MiB"),
        (Reply { stalls: true, ..say("") }, "200ms", "timed out"),
    ] {
        let (mut b, service) = (Bench::new(), Server::scripted([reply]));
        b.config(&web_hook(&service, &format!(", timeout = '{timeout}', fail_closed = true")));
        let model = b.model([call("list_dir", json!({"path": "."})), say("ok")]);
        let run = b.rune(&["--json"]).exits(0);
        assert_has(&model.results()[0], &["DENIED", &service.url(""), problem]);
        assert!(!(run.out + &run.err).contains("path-token"));
    }
}

#[tokio::test]
async fn session_events_fire_once_a_conversation() {
    let (b, model) = (Bench::new(), Server::scripted([say("ok")]));
    let service = Server::scripted([page(
        "application/json",
        r#"{"hookSpecificOutput": {"additionalContext": "hi"}}"#,
    )]);
    let group = json!([{"hooks": [{"type": "http", "url": service.url("/")}]}]);
    let hooks = json!({"SessionStart": group, "Stop": group, "SessionEnd": group});
    let settings =
        json!({"workspace": b.work, "base_url": model.url("/v1"), "model": "m", "hooks": hooks});
    let config = Config::from_layers([&Layer::new("test", settings).unwrap()]).unwrap();
    let fresh = || Agent::new(config.clone(), Frontend::unattended(|_| {})).unwrap();
    let interrupt = Interrupt::default();
    let turn = async |mut agent: Agent, prompt: &str| {
        assert_eq!(
            agent.run(Task::new(Input::text("prompt", prompt)), &interrupt).await.exit_code,
            0
        );
        agent
    };
    let first = turn(turn(fresh(), "one").await, "two").await;
    let stored = serde_json::to_value(first.history()).unwrap();
    let second = turn(fresh().with_history(serde_json::from_value(stored).unwrap()), "three").await;
    assert_eq!(
        model.last().said_by("user"),
        ["<hook event=\"SessionStart\">\nhi\n</hook>\n\none", "two", "three"]
    );
    let history = second.history().clone();
    second.close(Ending::Clear, &interrupt).await;
    turn(fresh().with_history(history.resumed()), "four").await;

    let heard: Vec<_> = service.requests().iter().map(Request::json).collect();
    let events =
        json!(["SessionStart", "Stop", "Stop", "Stop", "SessionEnd", "SessionStart", "Stop"]);
    assert_eq!(each(&heard, "hook_event_name"), events);
    assert_eq!((&heard[4]["reason"], &heard[5]["source"]), (&json!("clear"), &json!("resume")));
    assert_eq!(heard[4]["session_id"], heard[0]["session_id"]);
}
