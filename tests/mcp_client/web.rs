//! Servers on streamable HTTP.

use rune_agent::{Agent, Config, Frontend, Input, Interrupt, Layer, McpState, Task};

use super::*;

/// An old server keeps a session and answers in events, and a new one answers in plain JSON.
fn service(is_new: bool, on_call: Option<Reply>) -> Server {
    Server::start(move |request| {
        let status = |status| Reply { status, ..page("text/plain", "") };
        let Ok(message) = serde_json::from_str::<Value>(&request.body) else { return status(405) };
        let capabilities = json!({"tools": {}});
        let result = match message["method"].as_str().unwrap() {
            "server/discover" if is_new => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities,
                "ttlMs": 0, "cacheScope": "private",
            }),
            "initialize" if !is_new => {
                let info = json!({"name": "s", "version": "1"});
                json!({"protocolVersion": "2025-03-26", "capabilities": capabilities, "serverInfo": info})
            }
            _ if !is_new && !request.headers.contains_key("mcp-session-id") => return status(400),
            "tools/list" => json!({"tools": [{"name": "now", "inputSchema": {"type": "object"}}]}),
            "tools/call" if on_call.is_some() => return on_call.clone().unwrap(),
            "tools/call" => {
                json!({"content": [{"type": "text", "text": request.headers.get("authorization").map_or("noon", |text| text)}]})
            }
            _ => return status(202),
        };
        let body = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        let body = body.to_string().replace("HALF", r"\ud83d");
        if is_new {
            page("application/json", body)
        } else {
            page("text/event-stream", format!("data: {body}\n\n")).header("Mcp-Session-Id", "one")
        }
    })
}

fn configure(b: &mut Bench, service: &Server, more: &str) -> Server {
    b.config(&format!("[mcp_servers.s]\nurl = '{}'\n{more}", service.url("/mcp?key=query-token")));
    b.model([call("mcp__s__now", json!({})), say("ok")])
}

#[test]
fn servers_of_both_eras_are_called_with_their_headers() {
    for is_new in [false, true] {
        let (mut b, service) = (Bench::new(), service(is_new, None));
        let model = configure(&mut b, &service, "headers = { Authorization = 'Bearer ${PASS}' }");
        b.set_env("PASS", CANARY);
        assert_eq!(warnings(&b.rune(&["--json"]).exits(0).json()), "[]");
        assert_eq!(model.results(), ["Bearer [redacted]"]);
        assert!(
            service
                .requests()
                .iter()
                .all(|request| request.headers["authorization"].ends_with(CANARY))
        );
    }
}

#[test]
fn a_refusal_at_the_start_is_explained() {
    for (reply, problem) in [
        (fail(401, json!("no")).header("WWW-Authenticate", "Bearer"), "`headers`"),
        (fail(503, json!("no")), "503"),
        (page("text/html", "<html>"), "text/html"),
        (Reply { status: 307, ..page("text/plain", "").header("Location", "/elsewhere") }, "307"),
    ] {
        let (mut b, service) = (Bench::new(), Server::scripted([reply]));
        let _model = configure(&mut b, &service, "required = true");
        let error = b.rune(&["--json"]).exits(1).error();
        assert!(
            error.contains("`s`") && error.contains(problem) && !error.contains("query-token"),
            "{error}"
        );
    }
}

#[test]
fn a_call_is_bounded_in_size_and_in_time() {
    let endless = Delivery::Endless("a".repeat(1 << 20));
    for (reply, seconds, problem) in [
        (page("application/json", vec![b' '; 17 << 20]), 60, "maximum size"),
        (Reply { delivery: endless, ..page("text/event-stream", "data: ") }, 60, "closed"),
        (Reply { stalls: true, ..say("") }, 4, "timed out"),
    ] {
        let (mut b, service) = (Bench::new(), service(true, Some(reply)));
        let model = configure(&mut b, &service, &format!("timeout_secs = {seconds}"));
        b.rune(&[]).exits(0);
        assert!(model.results()[0].contains(problem), "{:?}", model.results());
    }
}

#[tokio::test]
async fn a_conversation_connects_once_and_lists_its_servers() {
    let (b, service, broken) =
        (Bench::new(), service(true, None), Server::scripted([fail(503, json!("no"))]));
    let model = Server::scripted([say("ok"), call("mcp__s__now", json!({})), say("ok")]);
    let servers = json!({"s": {"url": service.url("/")}, "t": {"url": broken.url("/")}});
    let settings = json!({"workspace": b.work, "base_url": model.url("/v1"), "model": "m", "mcp_servers": servers});
    let config = Config::from_layers([&Layer::new("test", settings).unwrap()]).unwrap();
    let mut agent = Agent::new(config, Frontend::unattended(|_| {})).unwrap();
    assert_eq!(agent.mcp_servers()[0].state, McpState::NotStarted);
    agent.start_mcp_servers().await.unwrap();
    for prompt in ["one", "two"] {
        agent.run(Task::new(Input::text("prompt", prompt)), &Interrupt::default()).await;
    }
    let servers = agent.mcp_servers();
    assert_eq!(
        (&servers[0].state, &*servers[0].tools[0].name),
        (&McpState::Running("2026-07-28".into()), "mcp__s__now")
    );
    assert!(matches!(&servers[1].state, McpState::Failed(why) if why.contains("503")));
    assert_eq!(model.last().tools().iter().filter(|name| name.starts_with("mcp__")).count(), 1);
    assert_eq!((model.results(), service.requests().len()), (vec!["noon".into()], 3));
}

#[test]
fn half_a_surrogate_pair_in_an_event_or_in_plain_json_costs_one_character() {
    for is_new in [false, true] {
        let (mut b, service) = (Bench::new(), service(is_new, None));
        let model = configure(&mut b, &service, "headers = { Authorization = 'cut HALF' }");
        b.rune(&[]).exits(0);
        assert_eq!(model.results(), ["cut \u{fffd}"]);
    }
}

#[test]
fn a_session_that_the_server_has_forgotten_is_begun_again() {
    let gone = Reply { status: 404, ..page("text/plain", "") };
    let (mut b, service) = (Bench::new(), service(false, Some(gone)));
    let _model = configure(&mut b, &service, "");
    b.rune(&[]).exits(0);
    let is_greeting = |request: &&Request| request.body.contains(r#""method":"initialize""#);
    assert_eq!(service.requests().iter().filter(is_greeting).count(), 2);
}
