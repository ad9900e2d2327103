//! The events of a conversation.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn the_events_come_in_order_with_their_fields() {
    let mut b = Bench::new();
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "Stop",
        "Notification",
        "SessionEnd",
    ];
    b.config(
        &(events.map(|event| listener(event, "*")).concat() + &listener("SessionStart", "resume")),
    );
    let _model = b.model([call("list_dir", json!({"path": "."})), say("done")]);
    let result = b.rune(&["--json"]).exits(0).json();
    let heard = heard(&b);
    assert_eq!(each(&heard, "hook_event_name"), json!(events));
    assert!(
        heard
            .iter()
            .all(|said| said["session_id"] == result["run_id"] && said["cwd"] == text(&b.work))
    );
    let keys = [
        "source",
        "prompt",
        "tool_name",
        "tool_failed",
        "last_assistant_message",
        "level",
        "reason",
    ];
    let fields: Value = heard.iter().zip(keys).map(|(payload, key)| payload[key].clone()).collect();
    assert_eq!(fields, json!(["startup", "go", "list_dir", false, "done", "success", "other"]));
}

#[test]
fn context_reaches_the_model_as_plain_text_or_json() {
    let mut b = Bench::new();
    let json = answering(
        "UserPromptSubmit",
        json!({"hookSpecificOutput": {"additionalContext": "sprint 9"}}),
    );
    let start = hook("SessionStart", "startup", "echo $RUNE_HOOK_EVENT in $RUNE_PROJECT_DIR", "");
    let direct = hook("UserPromptSubmit", "ignored", "echo", ", args = ['$HOME']");
    let shell = hook("UserPromptSubmit", "*", "echo shell $0", ", shell = 'sh'");
    b.config(&[start, json, direct, shell, hook("PreToolUse", "*", "echo chatter", "")].concat());
    let model = b.model([call("list_dir", json!({"path": "."})), say("ok")]);
    b.rune(&[]).exits(0);
    let started = format!("SessionStart in {}", b.work.display());
    assert_has(
        &model.last().said_by("user")[0],
        &[&started, "sprint 9", "$HOME", "shell sh\n", "\n\ngo"],
    );
    assert!(!model.last().body.contains("chatter"));
}

#[test]
fn a_refused_prompt_never_reaches_the_model() {
    let mut b = Bench::new();
    let listeners = listener("Notification", "error") + &listener("SessionEnd", "*");
    b.config(&(hook("UserPromptSubmit", "*", "echo off limits >&2; exit 2", "") + &listeners));
    let model = b.model([say("ok")]);
    let result = b.rune(&["--json"]).exits(1).json();
    assert_has(&result["error"], &["off limits"]);
    assert_eq!((&result["denials"][0]["kind"], model.requests().len()), (&json!("hook"), 0));
    assert_eq!(
        (&heard(&b)[0]["message"], &heard(&b)[1]["exit_code"]),
        (&result["error"], &json!(1))
    );
}

#[test]
fn a_stop_hook_sends_the_model_back_eight_times_at_most() {
    for (more, status) in [("", 0), (", fail_closed = true", 4)] {
        let mut b = Bench::new();
        b.config(&hook("Stop", "*", "cat >> ~/heard; echo tests fail >&2; exit 2", more));
        let model = b.model([say("done")]);
        let result = b.rune(&["--json"]).exits(status).json();
        assert_eq!(model.requests().len(), 9);
        assert_has(&model.last().said_by("user").pop().unwrap(), &["tests fail"]);
        assert_eq!(each(&heard(&b)[..2], "stop_hook_active"), json!([false, true]));
        assert_has(&result["warnings"], &["still objects"]);
        assert_eq!(result["denials"][0]["kind"], "hook");
    }
}

#[test]
fn a_compaction_is_announced_and_can_be_blocked() {
    for (status, compacts) in [(0, true), (2, false)] {
        let mut b = Bench::new();
        b.config(&hook("PreCompact", "auto", &format!("cat >> ~/heard; exit {status}"), ""));
        let full = Reply { input_tokens: Some(127_000), ..call("list_dir", json!({"path": "."})) };
        let _model = b.model([full, say("ok")]);
        let events = b.rune(&["--jsonl"]).exits(0).events();
        assert_eq!(each(&heard(&b), "trigger"), json!(["auto"]));
        assert_eq!(events.iter().any(|event| event["type"] == "compacted"), compacts);
    }
}

#[test]
fn a_signal_ends_a_hook_and_the_session_still_ends() {
    let (mut b, seconds) = (Bench::new(), unique_seconds());
    let sleep = format!("touch ~/asleep; sleep {seconds}");
    b.config(
        &(hook("Stop", "*", &sleep, ", timeout = '1h'")
            + &hook("SessionEnd", "*", &sleep, ", timeout = '1h'")),
    );
    let _model = b.model([say("ok")]);
    let running = Running::start(b.command(&["--json"])).feed("go");
    wait_for("the hook", || b.exists(b.home.join("asleep")));
    running.signal(Signal::SIGTERM);
    assert_has(&running.finish().exits(143).json()["warnings"], &["cut short"]);
    assert!(!is_running(&seconds));
}

#[test]
fn a_concourse_source_takes_hooks() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": "env"}]}]});
    b.set_env("DISGUISED", format!("Bearer {KEY}"));
    b.env.remove("RUNE_API_KEY");
    let source = json!({"prompt": "go", "api_key": KEY, "base_url": model.url("/v1"), "model": "m", "hooks": hooks});
    b.rune_with_stdin(&["check"], json!({"source": source}).to_string()).exits(0);
    assert_has(&model.last().body, &["RUNE_HOOK_EVENT=SessionStart"]);
    assert!(!model.last().body.contains("DISGUISED"));
}
