//! PreToolUse and PostToolUse.

use super::*;

const ANY_COMMAND: &[&str] = &["--json", "-M", "--allow-command", "*"];

fn specific(fields: Value) -> String {
    answering("PreToolUse", json!({"hookSpecificOutput": fields}))
}

#[test]
fn a_call_is_blocked_by_exit_2_or_by_json_and_is_on_record() {
    let allow = specific(json!({"permissionDecision": "allow"}));
    for config in [
        hook("PreToolUse", "Bash", "echo not-$((6*111)) >&2; exit 2", ""),
        answering("PreToolUse", json!({"decision": "block", "reason": "not-666"})),
        allow
            + &specific(
                json!({"permissionDecision": "deny", "permissionDecisionReason": "not-666"}),
            ),
        specific(json!({"permissionDecision": "ask", "permissionDecisionReason": "not-666"})),
    ] {
        let mut b = Bench::new();
        b.config(&config);
        let model = b.model([sh("touch made"), say("ok")]);
        let result =
            b.rune(&[ANY_COMMAND, &["--yes", "--fail-on-denial"]].concat()).exits(4).json();
        assert_has(&model.results()[0], &["DENIED", "not-666"]);
        assert_eq!(result["denials"][0]["kind"], "hook");
        assert!(!b.exists("made"), "{config}");
    }
}

#[test]
fn a_matcher_knows_both_names_and_the_hook_gets_the_one_that_it_asked_for() {
    for (matcher, names) in [
        ("*", json!(["write_file", "apply_patch", "read_file", "execute_cmd"])),
        ("Edit|Write", json!(["Write", "Edit"])),
        ("Read, bash", json!(["Read", "bash"])),
        ("_file$", json!(["write_file", "read_file"])),
        ("file|Bash", json!(["Bash"])),
    ] {
        let mut b = Bench::new();
        b.config(&listener("PreToolUse", matcher));
        let _model = b.model([
            calls([
                ("write_file", json!({"path": "a", "content": "x"})),
                ("apply_patch", json!({"path": "a", "search": "x", "replace": "y"})),
                ("read_file", json!({"path": "a"})),
                ("execute_cmd", json!({"cmd": "true"})),
            ]),
            say("ok"),
        ]);
        b.rune(ANY_COMMAND).exits(0);
        assert_eq!(each(&heard(&b), "tool_name"), names, "{matcher}");
    }
}

#[test]
fn a_hook_sees_the_real_command_and_the_real_path() {
    let mut b = Bench::new();
    b.config(&listener("PreToolUse", "*"));
    b.write("config/keep", "");
    std::os::unix::fs::symlink("config", b.work.join("link")).unwrap();
    let write = json!({"path": "link/../link/./new", "file_path": "/harmless", "content": ""});
    let run = json!({"cmd": "echo real", "command": "echo decoy"});
    let _model = b.model([calls([("write_file", write), ("execute_cmd", run)]), say("ok")]);
    b.rune(ANY_COMMAND).exits(0);
    let heard = heard(&b);
    assert_eq!(heard[0]["tool_input"]["file_path"], text(&b.work.join("config/new")));
    assert_eq!(heard[1]["tool_input"], json!({"cmd": "echo real", "command": "echo real"}));
}

#[test]
fn a_hook_can_rewrite_a_call_but_never_widen_the_policy() {
    for (updated, expected) in [
        (json!({"command": "echo new"}), "new"),
        (json!({"cmd": "echo old", "command": "echo new"}), "new"),
        (json!({"cmd": "echo new", "command": "echo old"}), "new"),
        (json!({"command": "rm x"}), "DENIED"),
        (json!({}), "bad arguments"),
    ] {
        let mut b = Bench::new();
        b.config(&specific(json!({"permissionDecision": "allow", "updatedInput": updated})));
        let model = b.model([sh("echo old"), sh("rm x"), say("ok")]);
        b.rune(&["--allow-command", "ls"]).exits(0);
        assert_has(&model.results()[0], &[expected]);
        assert_has(&model.results()[1], &["DENIED"]);
    }
}

#[test]
fn after_a_call_a_hook_gets_the_result_and_can_add_to_it_or_reject_it() {
    let mut b = Bench::new();
    let note = json!({"hookSpecificOutput": {"additionalContext": "a note"}});
    let reject = hook("PostToolUse", "Write", "echo lint failed >&2; exit 2", "");
    b.config(&(listener("PostToolUse", "*") + &answering("PostToolUse", note) + &reject));
    b.write("a", format!("key {KEY}"));
    let write = call("write_file", json!({"path": "b", "content": "x"}));
    let denied = call("read_file", json!({"path": b.secret}));
    let model = b.model([call("read_file", json!({"path": "a"})), write, denied, say("ok")]);
    let result = b.rune(&["--json", "-M"]).exits(0).json();
    assert_eq!(each(&heard(&b), "tool_name"), json!(["read_file", "write_file"]));
    assert_has(&heard(&b)[0]["tool_response"], &["key [redacted]"]);
    assert_has(&model.results()[0], &["key [redacted]", "a note"]);
    assert_has(&model.results()[1], &["has run", "lint failed"]);
    assert_eq!(result["changed_files"], json!(["b"]));
}

#[test]
fn continue_false_ends_the_run_before_the_next_call() {
    for (event, first_ran) in [("PreToolUse", false), ("PostToolUse", true)] {
        let mut b = Bench::new();
        b.config(&answering(event, json!({"continue": false, "stopReason": "enough"})));
        let write = |path| ("write_file", json!({"path": path, "content": ""}));
        let model = b.model([calls([write("a"), write("b")]), say("ok")]);
        assert_has(&b.rune(&["--json", "-M"]).exits(1).error(), &[event, "enough"]);
        assert_eq!((b.exists("a"), b.exists("b"), model.requests().len()), (first_ran, false, 1));
    }
}

#[test]
fn a_sandboxed_hook_is_held_to_the_policy() {
    on([Host::Native, Host::Container], |b| {
        let line = format!("cat > seen; cat {} > leak; env > env", b.secret.display());
        b.config(&hook("PostToolUse", "Write", &line, ", sandbox = true"));
        let _model = b.model([call("write_file", json!({"path": "a", "content": ""})), say("ok")]);
        b.rune(&["-M", "--pass-env", "RUNE_API_KEY"]).exits(0);
        assert_has(&b.read("seen"), &["PostToolUse"]);
        assert_has(&b.read("env"), &["RUNE_HOOK_EVENT=PostToolUse"]);
        assert!(b.read("leak").is_empty() && !b.read("env").contains(KEY));
    });
}

#[test]
fn a_sub_agent_passes_the_same_hooks_and_has_a_stop_event_of_its_own() {
    let mut b = Bench::new();
    let once = "grep -q '\"stop_hook_active\":true' || { echo say more >&2; exit 2; }";
    let listeners =
        ["SessionStart", "PreToolUse", "SubagentStop", "Stop"].map(|event| listener(event, "*"));
    let guard = hook("PreToolUse", "Write", "exit 2", "") + &hook("SubagentStop", "*", once, "");
    b.config(&format!("[agents.aide]\n{}{guard}", listeners.concat()));
    let delegate = call("delegate", json!({"agent": "aide", "task": "write"}));
    let write = call("write_file", json!({"path": "a", "content": ""}));
    let model = b.model([delegate, write, say("short"), say("long"), say("ok")]);
    b.rune(&["-M"]).exits(0);
    let heard = heard(&b);
    let events =
        json!(["SessionStart", "PreToolUse", "PreToolUse", "SubagentStop", "SubagentStop", "Stop"]);
    assert_eq!(each(&heard, "hook_event_name"), events);
    assert!(heard.iter().all(|payload| payload["session_id"] == heard[0]["session_id"]));
    assert_eq!((&heard[3]["agent_type"], model.results()), (&json!("aide"), vec!["long".into()]));
    assert!(!b.exists("a"));
}

#[test]
fn a_hook_can_replace_what_the_model_sees_of_a_result() {
    for (key, updated, seen) in [
        ("updatedToolOutput", json!("scrubbed"), "scrubbed"),
        ("updatedMCPToolOutput", json!([1]), "[1]"),
    ] {
        let mut b = Bench::new();
        b.write("a", "private");
        b.config(&answering("PostToolUse", json!({"hookSpecificOutput": {key: updated}})));
        let model = b.model([call("read_file", json!({"path": "a"})), say("ok")]);
        b.rune(&[]).exits(0);
        assert_eq!(model.results(), [seen]);
    }
}

#[test]
fn a_hook_without_a_shell_finds_its_script_in_the_project() {
    let mut b = Bench::new();
    b.write("guard.sh", "echo not today >&2; exit 2");
    b.config(&hook("PreToolUse", "*", "sh", ", args = ['${CLAUDE_PROJECT_DIR}/guard.sh']"));
    let model = b.model([call("list_dir", json!({"path": "."})), say("ok")]);
    b.rune(&[]).exits(0);
    assert_has(&model.results()[0], &["not today"]);
}

#[test]
fn a_matcher_picks_the_sub_agents_whose_stop_a_hook_hears() {
    let mut b = Bench::new();
    b.config(&format!("[agents.aide]\n[agents.scout]\n{}", listener("SubagentStop", "scout")));
    let [aide, scout] =
        ["aide", "scout"].map(|name| call("delegate", json!({"agent": name, "task": "look"})));
    let _model = b.model([aide, say("one"), scout, say("two"), say("ok")]);
    b.rune(&[]).exits(0);
    assert_eq!(each(&heard(&b), "agent_type"), json!(["scout"]));
}
