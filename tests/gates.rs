//! `--output-schema`, `--fail-if`, `--fail-on-denial` and `--verify`.

use crate::support::*;

const SCHEMA: &str = r#"{"type": "object", "required": ["verdict"], "properties": {"verdict": {"enum": ["pass", "fail", null]}}}"#;

fn structured(b: &Bench, more: &[&str]) -> Run {
    b.rune(&[&["--json", "--output-schema", SCHEMA], more].concat())
}

#[test]
fn a_fenced_answer_comes_out_as_bare_json() {
    let mut b = Bench::new();
    let model = b.model([say("Here it is:\n```json\n{\"verdict\": \"pass\"}\n```\nDone.")]);
    b.write("schema.json", format!("\u{feff}{SCHEMA}\r\n"));
    assert_eq!(
        b.rune(&["--output-schema", "schema.json"]).exits(0).out,
        "{\"verdict\": \"pass\"}\n"
    );
    assert_eq!(structured(&b, &[]).exits(0).json()["output"], json!({"verdict": "pass"}));
    assert!(model.last().said_by("system")[0].contains(r#""required":["verdict"]"#));
}

#[test]
fn the_model_hears_what_is_wrong_and_gets_two_repairs() {
    let mut b = Bench::new();
    let model =
        b.model([say("Fine."), say(r#"{"verdict": "maybe"}"#), say(r#"{"verdict": "pass"}"#)]);
    assert_eq!(structured(&b, &[]).exits(0).json()["steps"], 3);
    let heard = model.last().said_by("user");
    assert!(heard[1].contains("not JSON") && heard[2].contains("/verdict"), "{heard:?}");

    let model =
        b.model([say("```\n{\"verdict\": \"pass\"}\n```\n```\n{\"verdict\": \"fail\"}\n```")]);
    let run = structured(&b, &[]).exits(1);
    assert!(run.error().contains("more than one block") && run.json()["output"].is_null());
    assert!(run.err.contains(r#"{"verdict": "fail"}"#), "the answer is in the log: {}", run.err);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_schema_in_a_config_file_is_one_value() {
    let mut b = Bench::new();
    let _model = b.model([say(r#"{"verdict": null}"#)]);
    b.config("[output_schema]\ntype = 'object'\nrequired = ['other']");
    b.rune(&[]).exits(1);
    structured(&b, &[]).exits(0);
}

#[test]
fn fail_if_fails_on_any_true_result_and_on_an_error() {
    let mut b = Bench::new();
    let _model = b.model([say(r#"{"verdict": "fail", "notes": [{"n": 1}, {"n": 5}]}"#)]);
    let cases = [
        (r#".verdict == "fail""#, 4),
        (r#".verdict == "pass""#, 0),
        (r#".verdict | test("^f")"#, 4),
        (".notes[].n > 3", 4),
        (".notes[] | select(.n > 3)", 4),
        (".notes[] | select(.n > 9)", 0),
        (".absent", 0),
        (".verdict.deeper", 4),
        ("halt", 4),
        ("repeat(false)", 4),
    ];
    for (expression, code) in cases {
        let result = structured(&b, &["--fail-if", expression]).json();
        assert_eq!(result["exit_code"], code, "{expression}: {result}");
        assert_eq!(result["stop_reason"], "FinalAnswer");
        assert_eq!(result["output"]["verdict"], "fail");
    }
}

#[test]
fn a_condition_on_a_field_that_the_schema_lacks_gets_a_warning() {
    let mut b = Bench::new();
    let _model = b.model([say(r#"{"verdict": "pass"}"#)]);
    let composed = format!(r#"{{"properties": {{"note": {{}}}}, "allOf": [{SCHEMA}]}}"#);
    for (schema, expression, is_warned) in [
        (SCHEMA, r#".verdcit == "fail""#, true),
        (SCHEMA, "(.verdcit|length) > 9", true),
        (SCHEMA, r#".verdict=="fail""#, false),
        (SCHEMA, ". == 1", false),
        ("{}", ".verdcit", false),
        (&composed, r#".verdict == "fail""#, false),
    ] {
        let run = b.rune(&["--json", "--output-schema", schema, "--fail-if", expression]).exits(0);
        let warnings = run.json()["warnings"].to_string();
        if is_warned {
            assert_has(&warnings, &["`.verdcit`", "the nearest field is `verdict`"]);
        } else {
            assert_eq!(warnings, "[]", "{expression}");
        }
    }
}

#[test]
fn a_bad_schema_or_expression_calls_no_model() {
    let mut b = Bench::new();
    let model = b.model([say("{}")]);
    let other = Server::scripted([page("application/json", "{}")]);
    let remote = json!({"$ref": other.url("/schema.json")}).to_string();
    let local =
        json!({"$ref": format!("file://{}", b.write("other.json", "{}").display())}).to_string();
    let deep = "(".repeat(2000);
    let cases: [(&[&str], &str); 11] = [
        (&["--output-schema", "absent.json"], "absent.json"),
        (&["--output-schema", "{oops"], "not valid JSON"),
        (&["--output-schema", r#"{"type": "text"}"#], "/type"),
        (&["--output-schema", &remote], "$ref"),
        (&["--output-schema", &local], "$ref"),
        (&["--output-schema", "{}", "--fail-if", ".a =="], "not a valid jq expression"),
        (&["--output-schema", "{}", "--fail-if", ""], "not a valid jq expression"),
        (&["--output-schema", "{}", "--fail-if", "env.RUNE_API_KEY"], "`env` is not defined"),
        (&["--output-schema", "{}", "--fail-if", &deep], "levels of brackets"),
        (&["--fail-if", ".a"], "needs `output_schema`"),
        (&["--verify", " "], "could never fail"),
    ];
    for (flags, expected) in cases {
        let error = b.rune(&[&["--json"], flags].concat()).exits(2).error();
        assert!(error.contains(expected), "{error}");
    }
    assert!(model.requests().is_empty() && other.requests().is_empty());
}

#[test]
fn a_denial_fails_the_run_only_when_asked() {
    let mut b = Bench::new();
    let _model =
        b.model_with(|request| if request.number % 2 == 0 { sh("ls") } else { say("LGTM") });
    b.rune(&["--allow-command", "cat"]).exits(0);
    b.rune(&["--allow-command", "ls", "--fail-on-denial"]).exits(0);
    let run = b.rune(&["--json", "--allow-command", "cat", "--fail-on-denial"]).exits(4);
    assert!(run.error().contains("--allow-command ls") && run.json()["answer"] == "LGTM");
}

#[test]
fn verify_sends_the_model_back_with_its_output() {
    let mut b = Bench::new();
    let model = b.model([
        say("done"),
        call("write_file", json!({"path": "made", "content": "x"})),
        say("now"),
    ]);
    let run = b.rune(&["--json", "-M", "--verify", "cat made"]).exits(0);
    assert_eq!(run.json()["answer"], "now");
    assert!(model.requests()[1].said_by("user")[1].contains("No such file"));
}

#[test]
fn the_model_is_told_the_verify_command_and_may_run_just_that() {
    let mut b = Bench::new();
    b.write("state", "good");
    b.write("sub/state", "good");
    let from = |cwd: &str| call("execute_cmd", json!({"cmd": " cat state\n", "cwd": cwd}));
    let model = b.model([from("."), sh("cat state; cat state"), from("sub"), say("done")]);
    let run = b.rune(&["--json", "--verify", "cat state"]).exits(0);
    let system = &model.requests()[0].said_by("system")[0];
    assert!(system.contains("You may run it, exactly as written.\ncat state"), "{system}");
    let results = model.results();
    assert_eq!(results[0], "exit status 0\n[stdout]\ngood");
    assert!(results[1..].iter().all(|result| result.starts_with("DENIED: `cat`")), "{results:?}");
    assert!(run.err.contains("rune: verify starts: cat state\n  $ cat state"), "{}", run.err);

    let model = b.model([say("done")]);
    b.rune(&["--verify", "cat state", "--allow-tool", "read_file"]).exits(0);
    assert!(model.last().said_by("system")[0].contains("must pass.\ncat state"));
    assert_eq!(model.last().tools(), ["read_file"]);
}

#[test]
fn verify_gives_up_after_its_rounds_and_runs_in_the_sandbox() {
    let mut b = Bench::new();
    let line = format!("cat {}", b.secret.display());
    for (flags, requests) in [(&[][..], 4), (&["--verify-rounds", "0"], 1)] {
        let model = b.model([say("done")]);
        let run = b.rune(&[&["--json", "--verify", &line], flags].concat()).exits(4);
        assert!(run.error().contains("exit status 1") && run.json()["answer"] == "done");
        assert_eq!(model.requests().len(), requests);
        assert!(!model.last().body.contains(CANARY));
    }
    let _model = b.model([say("done")]);
    b.rune(&["--verify", &line, "-m", text(&b.outside)]).exits(0);
}

#[test]
fn verify_has_its_own_timeout() {
    let mut b = Bench::new();
    let _model = b.model([say("done")]);
    b.rune(&["--verify", "sleep 1.2", "--timeout-secs", "1"]).exits(0);
    let flags =
        ["--json", "--verify", "sleep 100", "--verify-timeout-secs", "1", "--verify-rounds", "0"];
    assert!(b.rune(&flags).exits(4).error().contains("can raise --verify-timeout-secs"));
}

#[test]
fn a_workspace_file_cannot_loosen_a_gate_or_name_a_command() {
    let mut b = Bench::new();
    let _model = b.model([sh("ls"), say("done")]);
    b.config("fail_on_denial = true");
    b.write("rune.toml", "fail_on_denial = false\nverify = 'touch ran'");
    let run = b.rune(&["--json", "-M"]).exits(4);
    assert!(run.json()["warnings"][0].as_str().unwrap().contains("`fail_on_denial`, `verify`"));
    assert!(!b.exists("ran"));
}

#[test]
fn an_expression_that_runs_away_fails_its_gate() {
    let mut b = Bench::new();
    let _model = b.model([say("{}")]);
    for expression in ["def f: 1 + f; f", "reduce range(40) as $n (\"x\"; . + .)"] {
        let run = b.rune(&["--json", "--output-schema", "{}", "--fail-if", expression]);
        assert!(run.exits(4).error().contains("recurses without end, or needs more than"));
    }
}
