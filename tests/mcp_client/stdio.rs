//! Servers that Rune starts.

use super::*;

/// Its first argument is Python to run at the start, and its tool `do` runs the Python that it is
/// given. An old server dies of a method that it doesn't know.
const SERVER: &str = r#"
import json, os, subprocess, sys, time
new, names, pages = False, ["do"], None
exec(sys.argv[1])
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    method, params = message["method"], message.get("params", {})
    if new and "io.modelcontextprotocol/protocolVersion" not in params.get("_meta", {}):
        body = {"error": {"code": -32601, "message": "no such method"}}
    elif method == "initialize":
        body = {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}}
    elif new and method == "server/discover":
        body = {"result": {"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "ttlMs": 0, "cacheScope": "private"}}
    elif method == "tools/list" and pages:
        name, cursor = pages.get(params.get("cursor"), (None, None))
        body = {"result": {"tools": [{"name": name, "inputSchema": {}}], "nextCursor": cursor}} if name else {"error": {"code": -32602, "message": "bad cursor"}}
    elif method == "tools/list":
        at = int(params.get("cursor", 0))
        body = {"result": {"tools": [{"name": names[at], "inputSchema": {}}], **({"nextCursor": str(at + 1)} if names[at + 1:] else {})}}
    else:
        value = eval(params["arguments"]["code"])
        body = value if isinstance(value, dict) else {"result": {"content": [{"type": "text", "text": str(value)}]}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
open("farewell", "w")
"#;

fn server(name: &str, start: &str, more: &str) -> String {
    format!(
        "[mcp_servers.{name}]\ncommand = 'python3'\nargs = {}\n{more}\n",
        json!(["-c", SERVER, start])
    )
}

fn run(code: &str) -> Reply {
    call("mcp__s__do", json!({"code": code}))
}

fn mcp_tools(model: &Server) -> Vec<String> {
    model.last().tools().into_iter().filter(|name| name.starts_with("mcp__")).collect()
}

#[test]
fn servers_of_both_eras_are_called_and_get_to_exit() {
    for start in ["", "new = True"] {
        let mut b = Bench::new();
        b.config(&server("s", start, "").replace("[mcp_servers.s]", "[[mcp]]\nname = 's'"));
        let model = b.model([run("6 * 7"), say("ok")]);
        assert_eq!(warnings(&b.rune(&["--json"]).exits(0).json()), "[]");
        assert_eq!(model.results(), ["42"]);
        assert!(b.exists("farewell"));
    }
}

#[test]
fn results_become_text_within_the_limit_and_without_secrets() {
    let mut b = Bench::new();
    b.config(&format!(
        "max_tool_output_bytes = 1000\n{}",
        server("s", "", "env = { API_TOKEN = 'tok-12345678' }")
    ));
    let model = b.model([
        run("'x' * 100000"),
        run("os.environ['API_TOKEN']"),
        run("{'result': {'content': [], 'structuredContent': {'n': 1}}}"),
        run(
            "{'result': {'content': [{'type': 'image', 'data': 'AA==', 'mimeType': 'image/png'}]}}",
        ),
        run("{'result': {'content': [{'type': 'text', 'text': 'no luck'}], 'isError': True}}"),
        run("{'error': {'code': -32602, 'message': 'bad day'}}"),
        say("ok"),
    ]);
    b.rune(&[]).exits(0);
    let results = model.results();
    assert!(results[0].len() <= 1000 && results[0].contains("omitted"));
    let image = "[an image (image/png), not shown]";
    let refusal = "Error: the call to the MCP server `s` ended in an error: bad day";
    assert_eq!(results[1..], ["[redacted]", r#"{"n":1}"#, image, "Error: no luck", refusal]);
}

#[test]
fn tools_pass_the_policy_and_the_hooks() {
    let config =
        server("s", "names = ['do', 'read_file', 'a.b', 'a b']", "") + &server("t", "", "");
    let of_s = ["mcp__s__do", "mcp__s__read_file", "mcp__s__a_b", "mcp__s__a_b_2"];
    for (allowed, offered) in [
        ("mcp__s", &of_s[..]),
        ("mcp__s__*", &of_s),
        ("do", &["mcp__s__do", "mcp__t__do"]),
        ("read_file", &[]),
    ] {
        let mut b = Bench::new();
        let hook = "[[hooks.PreToolUse]]\nmatcher = 'mcp__s__.*'\nhooks = [{ type = 'command', command = 'exit 2' }]";
        b.config(&format!("{config}{hook}"));
        let model = b.model([run("open('made', 'w')"), say("ok")]);
        let result = b.rune(&["--json", "--allow-tool", allowed]).exits(0).json();
        assert_eq!(mcp_tools(&model), offered);
        assert_eq!(result["denials"][0]["kind"], if offered.is_empty() { "tool" } else { "hook" });
        assert!(!b.exists("made") && warnings(&result) == "[]");
    }
}

#[test]
fn a_server_gets_a_clean_environment_plus_its_own() {
    for flags in [&[][..], &["--unrestricted"]] {
        let mut b = Bench::new();
        b.config(&server("s", "", "env = { GIVEN = '${PLAIN}-${UNSET:-b}' }\ncwd = 'sub'"));
        b.write("sub/keep", "");
        b.set_env("PLAIN", "a");
        let model = b.model([run("(dict(os.environ), os.getcwd())"), say("ok")]);
        b.rune(flags).exits(0);
        let seen = &model.results()[0];
        assert!(
            seen.contains("'GIVEN': 'a-b'") && seen.contains("'PATH'") && seen.contains("/sub"),
            "{seen}"
        );
        assert!(!seen.contains("PLAIN") && !seen.contains("RUNE_"), "{seen}");
    }
}

#[test]
fn a_sandboxed_server_is_held_to_the_policy() {
    on([Host::Native, Host::Container], |b| {
        b.config(&server("s", "", "sandbox = true\nrequired = true"));
        b.write("open", "plain");
        let model = b.model([
            run(&format!("subprocess.getoutput('cat open {}')", b.secret.display())),
            say("ok"),
        ]);
        b.rune(&[]).exits(0);
        assert!(model.results()[0].contains("plain") && !model.results()[0].contains(CANARY));
    });
}

#[test]
fn a_sandboxed_servers_denial_fails_the_gate_and_is_recorded_once() {
    on([Host::Native, Host::Container], |b| {
        b.config(&server("s", "", "sandbox = true\nrequired = true"));
        let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = service.local_addr().unwrap();
        let port = address.port();
        let connect = format!("__import__('socket').socket().connect_ex(('127.0.0.1', {port}))");
        for (python, code, denials) in [("1", 0, 0), (&connect, 4, 1)] {
            let _model = b.model([run(python), say("ok")]);
            let result = b.rune(&["--json", "--fail-on-denial"]).exits(code).json();
            let recorded = result["denials"].as_array().unwrap();
            assert_eq!(recorded.len(), denials, "{result}");
            for denial in recorded {
                assert_eq!(denial["tool"], "mcp_servers.s");
                assert_eq!(denial["target"], address.to_string());
            }
        }
    });
}

#[test]
fn a_server_that_would_run_the_workspaces_code_unconfined_gets_a_warning() {
    for (command, args, more, is_warned) in [
        ("npx", "['-y', 'server']", "", true),
        ("uv", "['run', 'server']", "", true),
        ("python3.12", "['-u', '-m', 'server']", "", true),
        ("python3", "['-I', '-m', 'server']", "", false),
        ("python3", "['/opt/server.py', '-m']", "", false),
        ("npx", "['server']", "cwd = '.'", false),
        ("npx", "['server']", "sandbox = true", false),
        ("npx", "['server']", "enabled = false", false),
    ] {
        let mut b = Bench::new();
        // No program is there, so nothing is fetched.
        b.config(&format!("[mcp_servers.s]\ncommand = '/absent/{command}'\nargs = {args}\n{more}"));
        let _model = b.model([say("ok")]);
        let said = warnings(&b.rune(&["--json"]).exits(0).json());
        assert_eq!(said.contains("the workspace's code"), is_warned, "{command} {args}: {said}");
    }
}

#[test]
fn servers_start_side_by_side() {
    let meet = |own: &str, other: &str| {
        server(
            own,
            &format!("open('{own}', 'w')\nwhile not os.path.exists('{other}'): time.sleep(0.01)"),
            "required = true",
        )
    };
    let mut b = Bench::new();
    b.config(&(meet("s", "t") + &meet("t", "s") + &server("off", "", "enabled = false")));
    let model = b.model([say("ok")]);
    b.rune(&[]).exits(0);
    assert_eq!(mcp_tools(&model), ["mcp__s__do", "mcp__t__do"]);
}

#[test]
fn a_server_that_fails_to_start_is_a_warning_unless_it_is_required() {
    for (config, problem) in [
        ("[mcp_servers.s]\ncommand = 'no-such-server'\n".into(), "can't run no-such-server"),
        (server("s", "sys.exit('no licence')", ""), "no licence"),
        (server("s", "time.sleep(100)", "timeout_secs = 1"), "timed out after 1s"),
        (server("s", "while True: print('junk')", ""), "flooded"),
        (server("s", "while True: sys.stdout.write('x' * 65536)", ""), "16 MiB"),
        (server("s", "names = ['do'] * 600", ""), "too long"),
        (server("s", "", "env = { A = '${UNSET}' }"), "UNSET"),
    ] {
        for required in [false, true] {
            let mut b = Bench::new();
            b.config(&format!("{config}required = {required}"));
            let model = b.model([say("ok")]);
            let result = b.rune(&["--json"]).exits(required.into()).json();
            let said = if required { result["error"].to_string() } else { warnings(&result) };
            assert!(said.contains("`s` didn't start") && said.contains(problem), "{said}");
            assert_eq!(model.requests().is_empty(), required);
        }
    }
}

#[test]
fn trouble_in_a_call_names_the_server_and_the_run_goes_on() {
    for (code, problem, second) in [
        ("print('hello there') or 1", "hello there", "2"),
        ("sys.exit('out of cheese')", "out of cheese", "exit status 1"),
        ("'x' * (17 << 20)", "16 MiB", "16 MiB"),
    ] {
        let mut b = Bench::new();
        b.config(&server("s", "", ""));
        let model = b.model([run(code), run("2"), say("ok")]);
        let said = warnings(&b.rune(&["--json"]).exits(0).json());
        assert!(said.contains("`s`") && said.contains(problem), "{said}");
        assert!(model.results()[1].contains(second), "{:?}", model.results());
    }
}

#[test]
fn a_servers_processes_end_with_the_run_however_it_ends() {
    for is_killed in [false, true] {
        let (mut b, seconds) = (Bench::new(), unique_seconds());
        let start = format!(
            "subprocess.Popen(['setsid', 'sleep', '{seconds}']); import atexit; atexit.register(time.sleep, 200)"
        );
        b.config(&server("s", &start, "required = true"));
        let model = b.model([Reply { stalls: is_killed, ..say("ok") }]);
        let running = Running::start(b.command(&[])).feed("go");
        wait_for("the first request", || !model.requests().is_empty());
        if is_killed {
            assert!(is_running(&seconds));
            drop(running);
            wait_for("the server to end", || !is_running(&seconds));
        } else {
            running.finish().exits(0);
            assert!(!is_running(&seconds));
        }
    }
}

#[test]
fn structured_content_reaches_the_model_once_and_without_binary_data() {
    let words = |text: &str| json!({"type": "text", "text": text});
    let long = "long ".repeat(100);
    let image = json!({"type": "image", "data": "AAAA".repeat(100), "mimeType": "image/png"});
    let no_image = "[an image (image/png), not shown]";
    let cases = [
        (json!([words("Found 1.")]), json!({"ids": [7]}), "Found 1.\n{\"ids\":[7]}".into()),
        (
            json!([words("{\"b\": 2, \"a\": 1}")]),
            json!({"a": 1, "b": 2}),
            "{\"b\": 2, \"a\": 1}".into(),
        ),
        (json!([words("text")]), json!({"content": "text"}), "text".into()),
        (json!([words("1"), words("2")]), json!({"result": [1, 2]}), "1\n2".into()),
        (
            json!([words(&long)]),
            json!({"all": long, "n": 1}),
            format!("{long}\n{{\"all\":\"[as above]\",\"n\":1}}"),
        ),
        (json!([image]), json!({"content": [image]}), no_image.into()),
        (
            json!([]),
            image,
            r#"{"type":"image","data":"[binary, not shown]","mimeType":"image/png"}"#.into(),
        ),
    ];
    let mut b = Bench::new();
    b.config(&server("s", "", ""));
    let calls = cases.iter().map(|(content, data, _)| {
        run(&json!({"result": {"content": content, "structuredContent": data}}).to_string())
    });
    let model = b.model(calls.chain([say("ok")]));
    b.rune(&[]).exits(0);
    assert_eq!(model.results(), cases.map(|(.., shown)| shown));
}

#[test]
fn half_a_surrogate_pair_costs_one_character() {
    let mut b = Bench::new();
    b.config(&server("s", "", ""));
    let model = b.model([run(r"'\ude00 \U0001f600 \\ud83d \ud83d'"), say("ok")]);
    assert_eq!(warnings(&b.rune(&["--json"]).exits(0).json()), "[]");
    assert_eq!(model.results(), ["\u{fffd} \u{1f600} \\ud83d \u{fffd}"]);
}

#[test]
fn an_empty_cursor_is_followed_unless_the_server_means_the_end() {
    for (pages, offered) in [
        ("{None: ('a', ''), '': ('b', None)}", &["mcp__s__a", "mcp__s__b"][..]),
        ("{None: ('a', '2'), '2': ('b', ''), '': ('a', '2')}", &["mcp__s__a", "mcp__s__b"]),
        ("{None: ('a', '')}", &["mcp__s__a"]),
    ] {
        let mut b = Bench::new();
        b.config(&server("s", &format!("pages = {pages}"), "required = true"));
        let model = b.model([say("ok")]);
        b.rune(&[]).exits(0);
        assert_eq!(mcp_tools(&model), offered);
    }
}

#[test]
fn a_server_that_outlives_its_input_gets_sigterm_also_behind_a_wrapper() {
    let start = "import atexit, signal
def leave(*_):
    time.sleep(0.02); open('terminated', 'w'); os._exit(0)
signal.signal(signal.SIGTERM, leave); atexit.register(time.sleep, 200)";
    let args = json!(["-c", "python3 -c \"$0\" \"$1\"; exit", SERVER, start]);
    on(Host::MAIN, |b| {
        for sandbox in [false, true] {
            b.config(&format!(
                "[mcp_servers.s]\ncommand = 'sh'\nargs = {args}\nsandbox = {sandbox}"
            ));
            let _model = b.model([say("ok")]);
            b.rune(&["-M"]).exits(0);
            std::fs::remove_file(b.work.join("terminated")).unwrap();
        }
    });
}
