//! The user's hooks and MCP servers work the same behind every front end.

use crate::support::*;

const SERVER: &str = r#"
import json, sys
results = {
    "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
    "tools/list": {"tools": [{"name": name, "inputSchema": {}} for name in ("time", "launch")]},
    "tools/call": {"content": [{"type": "text", "text": "noon"}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}), flush=True)
"#;

fn server() -> Value {
    json!({"command": "python3", "args": ["-c", SERVER]})
}

fn guard() -> Value {
    json!({"type": "command", "command": "echo not today >&2; exit 2"})
}

fn config() -> String {
    let (args, command) = (&server()["args"], &guard()["command"]);
    format!(
        "[policy]\nallowed_tools = ['*']\n[mcp_servers.s]\ncommand = 'python3'\nargs = {args}\n\
         [[hooks.PreToolUse]]\nmatcher = 'mcp__s__launch'\nhooks = [{{ type = 'command', command = {command} }}]\n"
    )
}

fn model(b: &mut Bench) -> Server {
    b.model([call("mcp__s__time", json!({})), call("mcp__s__launch", json!({})), say("ok")])
}

#[track_caller]
fn assert_served_and_guarded(model: &Server) {
    let results = model.results();
    assert!(results[0] == "noon" && results[1].contains("not today"), "{results:?}");
}

#[test]
fn in_a_batch() {
    let mut b = Bench::new();
    let model = model(&mut b);
    b.config(&config());
    b.write("items.jsonl", "{}\n");
    b.rune_with_stdin(&["batch", "items.jsonl", "-p", "go", "--output", "out.jsonl"], "").exits(0);
    assert_served_and_guarded(&model);
}

#[test]
fn in_a_concourse_put() {
    let mut b = Bench::new();
    let model = model(&mut b);
    let source = json!({
        "base_url": model.url("/v1"), "model": "scripted", "mcp_servers": {"s": server()},
        "hooks": {"PreToolUse": [{"matcher": "mcp__s__launch", "hooks": [guard()]}]},
    });
    let request = json!({"source": source, "params": {"prompt": "go"}});
    b.rune_with_stdin(&["out", text(&b.work)], request.to_string()).exits(0);
    assert_served_and_guarded(&model);
}

#[cfg(feature = "notes")]
#[test]
fn in_notes() {
    let mut b = Bench::new();
    let model = model(&mut b);
    let site = crate::notes::Site::start(&b, &config());
    let admin = site.team("");
    let mut stream = admin.follow("team");
    crate::notes::chat(&admin, "go");
    stream.until("chat_done");
    assert_served_and_guarded(&model);
}
