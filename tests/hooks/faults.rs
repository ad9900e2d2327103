//! Hooks that break, and what no hook may see.

use super::*;

#[test]
fn a_broken_hook_is_named_and_blocks_only_if_it_fails_closed() {
    let seconds = unique_seconds();
    let hang = format!("setsid sleep {seconds} & sleep {seconds}");
    for (command, timeout, problem) in [
        ("echo oops >&2; exit 1", "1h", "exit status 1: oops"),
        ("./missing.sh", "1h", "exit status 127"),
        ("echo {broken", "1h", "not a valid answer"),
        ("echo '{\"decision\": \"blok\"}'", "1h", "the nearest valid one is `block`"),
        ("kill -9 $$", "1h", "signal 9"),
        ("yes", "1h", "more than 4 MiB"),
        (&hang, "200ms", "timed out after 200ms"),
    ] {
        for fail_closed in [false, true] {
            let mut b = Bench::new();
            b.config(&hook(
                "PreToolUse",
                "*",
                command,
                &format!(", timeout = '{timeout}', fail_closed = {fail_closed}"),
            ));
            let _model =
                b.model([call("write_file", json!({"path": "a", "content": ""})), say("ok")]);
            let result = b.rune(&["--json", "-M"]).exits(0).json();
            assert_has(&result["warnings"][0].as_str().unwrap(), &["PreToolUse", command, problem]);
            assert_eq!(b.exists("a"), !fail_closed, "{command}");
        }
    }
    assert!(!is_running(&seconds));
}

#[test]
fn a_broken_hook_that_fails_closed_fails_the_run_at_the_other_events() {
    for (event, status, requests) in
        [("SessionStart", 1, 0), ("UserPromptSubmit", 1, 0), ("Stop", 4, 1)]
    {
        let mut b = Bench::new();
        b.config(&hook(event, "*", "exit 7", ", fail_closed = true"));
        let model = b.model([say("ok")]);
        assert_has(&b.rune(&["--json"]).exits(status).error(), &[event, "exit status 7"]);
        assert_eq!(model.requests().len(), requests);
    }
}

#[test]
fn a_wordy_hook_that_never_reads_its_input_still_blocks() {
    let mut b = Bench::new();
    b.config(&hook("PreToolUse", "*", "set -e; seq 1000000; seq 1000000 >&2; exit 2", ""));
    let model = b.model([
        call("write_file", json!({"path": "a", "content": "x".repeat(300_000)})),
        say("ok"),
    ]);
    b.rune(&["-M"]).exits(0);
    assert!(!b.exists("a") && model.results()[0].len() < 11_000);
}

#[test]
fn a_hook_gets_the_environment_without_the_providers_key() {
    for flags in [&[][..], &["--unrestricted"]] {
        let mut b = Bench::new();
        let dump = "env >> ~/env; cat >> ~/env; cat /proc/$PPID/environ >> ~/env";
        b.config(&(hook("UserPromptSubmit", "*", dump, "")));
        let _model = b.model([say("ok")]);
        for (name, value) in [
            ("COPY", KEY),
            ("GEMINI_API_KEY", CANARY),
            ("ANTHROPIC_AUTH_TOKEN", "a-gateways-token"),
            ("CI_JOB", "17"),
        ] {
            b.set_env(name, value);
        }
        b.rune_with_stdin(flags, format!("use {KEY}")).exits(0);
        let seen = b.read(b.home.join("env"));
        assert_has(
            &seen,
            &["CI_JOB=17", "RUNE_DIALOGUE_ID=", "CLAUDE_PROJECT_DIR=", "use [redacted]"],
        );
        assert!([KEY, CANARY, "a-gateways-token"].iter().all(|key| !seen.contains(key)), "{seen}");
    }
}
