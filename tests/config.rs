//! Where settings come from, and what a mistake in them looks like.

use crate::support::*;

#[test]
fn each_source_beats_those_below_it() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    let chosen = |b: &Bench, flags: &[&str]| {
        b.rune(flags).exits(0);
        model.last().json()["model"].as_str().unwrap().to_owned()
    };
    b.set_env("RUNE_MODEL", "");
    b.config("model = 'home'");
    assert_eq!(chosen(&b, &[]), "home");
    b.write(".rune/rune.toml", "model = 'dot'");
    assert_eq!(chosen(&b, &[]), "dot");
    b.write("rune.toml", "model = 'top'");
    assert_eq!(chosen(&b, &[]), "top");
    b.write("named.toml", "model = 'named'");
    assert_eq!(chosen(&b, &["-c", "named.toml"]), "named");
    b.set_env("RUNE_CONFIG", "named.toml");
    assert_eq!(chosen(&b, &[]), "named");
    b.set_env("RUNE_MODEL", "variable");
    assert_eq!(chosen(&b, &[]), "variable");
    assert_eq!(chosen(&b, &["--model", "flag"]), "flag");
}

#[test]
fn query_and_dream_are_aliases_that_serve_where_they_are_named() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    b.set_env("RUNE_MODEL", "");
    b.config("[models]\ndefault = 'usual'\nquery = 'quick'\ndream = 'query, slow'");
    for (flags, sent) in
        [(&[][..], "usual"), (&["--model", "query"], "quick"), (&["--model", "dream"], "quick")]
    {
        b.rune(flags).exits(0);
        assert_eq!(model.last().json()["model"], sent);
    }
}

#[test]
fn a_named_file_replaces_the_search() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    b.config("[policy]\nallowed_commands = ['ls']");
    b.write("rune.toml", "not even TOML");
    b.write("named.toml", "");
    b.rune(&["--config", "named.toml"]).exits(0);
    assert!(!model.last().tools().contains(&"execute_cmd".into()));
    assert!(
        b.rune(&["--json", "--config", "absent.toml"]).exits(2).error().contains("absent.toml")
    );
}

#[test]
fn list_flags_add_to_the_lists_of_a_file() {
    let mut b = Bench::new();
    let _model = b.model([sh("ls | wc -l"), say("ok")]);
    b.config("[policy]\nallowed_commands = ['ls']");
    assert_eq!(b.rune(&["--json", "--allow-command", "wc"]).exits(0).json()["denials"], json!([]));
}

#[test]
fn every_key_has_a_variable() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    b.set_env("RUNE_JSON_OUTPUT", "on");
    b.set_env("RUNE_POLICY_ALLOWED_TOOLS", "read_file, give_up");
    b.set_env("RUNE_SOMETHING_ELSE", "x");
    assert_eq!(b.rune(&[]).exits(0).json()["answer"], "ok");
    assert_eq!(model.last().tools(), ["read_file", "give_up"]);

    b.set_env("RUNE_MAX_STEPS", "many");
    assert_eq!(
        b.rune(&[]).exits(2).error(),
        "RUNE_MAX_STEPS: `max_steps`: expected a whole number, 0 or more, found text"
    );
}

#[test]
fn a_mistake_names_its_place_and_the_nearest_word() {
    let cases = [
        (
            "[policy]\nallowed_comands = ['ls']",
            "unknown key `policy.allowed_comands`; the nearest valid one is `allowed_commands`",
        ),
        ("modle = 'x'", "unknown key `modle`; the nearest valid one is `model`"),
        ("[polcy]\nmode = 'confirm'", "the nearest valid one is `policy`"),
        ("allowed_commands = ['ls']", "the nearest valid one is `policy.allowed_commands`"),
        ("allow_command = ['ls']", "the nearest valid one is `policy.allowed_commands`"),
        ("allow_domain = ['a.example']", "the nearest valid one is `policy.allowed_domains`"),
        ("deny_path = ['a']", "the nearest valid one is `policy.denied_paths`"),
        ("[policy]\nmax_steps = 3", "the nearest valid one is `max_steps`, at the top level"),
        ("[policy]\nmode = 'alowlist'", "`policy.mode`: `alowlist` is not one of"),
        (
            "[policy]\nallowed_commands = 'ls'",
            "`policy.allowed_commands`: expected a list, found text",
        ),
        (
            "[policy]\nallowed_commands = ['ls', 3]",
            "`policy.allowed_commands[1]`: expected text, found a number",
        ),
        ("policy = ['allowlist']", "`policy`: expected a table, found a list"),
        ("max_steps = -1", "`max_steps`: expected a whole number, 0 or more"),
        ("timeout_secs = 0", "`timeout_secs` is 0"),
        ("compact_threshold = 85", "at most 1"),
        ("compact_threshold = 0.5\nauto_compact_ratio = 0.6", "the same setting"),
        ("\n\napi_key = sk-unquoted-0123456789", "line 3 is not valid TOML"),
    ];
    for (toml, message) in cases {
        let mut b = Bench::new();
        let model = b.model([say("ok")]);
        b.config(toml);
        let error = b.rune(&["--json"]).exits(2).error();
        assert!(error.contains(".rune/rune.toml: ") && error.contains(message), "{error}");
        assert!(!error.contains("sk-unquoted") && model.requests().is_empty());
    }
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    let mut b = Bench::new();
    let model = b.model([call("list_dir", json!({}))]);
    b.config(
        "\u{feff}max_steps = \"2\"\r\n\r\n[policy]\r\nmount_pwd = \"true\"\r\n\r\n[notes]\r\nport = 1\r\n",
    );
    assert_eq!(b.rune(&["--json"]).exits(3).json()["steps"], 2);
    assert!(model.last().tools().contains(&"write_file".into()));

    b.write(b.home.join(".rune/rune.toml"), b"\xff\xfem\0o\0");
    assert!(b.rune(&["--json"]).exits(2).error().contains("UTF-8"));
}

#[test]
fn start_up_errors_still_give_the_result_object() {
    let b = Bench::new();
    let cases: [(&[&str], _); 5] = [
        (&["--no-such-flag"], "--no-such-flag"),
        (&["--max-steps", "x"], "max_steps"),
        (&["-C", "absent"], "workspace"),
        (&["--model", "m"], "RUNE_API_KEY"),
        (&["--provider", "ollama", "--max-cost-usd", "1"], "--model"),
    ];
    for (flags, message) in cases {
        let run = b.rune(&[&["--json"], flags].concat()).exits(2);
        assert!(run.error().contains(message), "{}", run.error());
        assert_eq!(
            (&run.json()["stop_reason"], &run.json()["exit_code"]),
            (&json!("Error"), &json!(2))
        );
        assert_eq!(b.rune(&[&["--jsonl"], flags].concat()).exits(2).json()["type"], "result");
        let plain = b.rune(flags).exits(2);
        assert!(plain.out.is_empty() && plain.err.contains(message));
    }
}

#[test]
fn tools_are_offered_as_the_policy_gives_them_work() {
    let read = "read_file list_dir search_files";
    let cases: [(&[&str], _); 7] = [
        (&[], format!("{read} give_up")),
        (&["--yes"], format!("{read} give_up")),
        (&["--mount-pwd"], format!("{read} write_file apply_patch give_up")),
        (&["--allow-command", "ls"], format!("{read} execute_cmd wait_job stop_job give_up")),
        (&["--allow-domain", "example.com"], format!("{read} fetch_url give_up")),
        (&["-M", "--allow-tool", "list_dir"], "list_dir".into()),
        (
            &["--unrestricted"],
            format!(
                "{read} write_file apply_patch execute_cmd wait_job stop_job fetch_url give_up"
            ),
        ),
    ];
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    for (flags, tools) in cases {
        b.rune(flags).exits(0);
        assert_eq!(model.last().tools().join(" "), tools);
    }
    b.config("[policy]\nallowed_tools = []");
    b.rune(&[]).exits(0);
    assert!(model.last().json().get("tools").is_none());
    let warnings =
        b.rune(&["--json", "--allow-tool", "read_fil"]).exits(0).json()["warnings"].to_string();
    assert!(warnings.contains("the nearest is `read_file`"), "{warnings}");
}

#[test]
fn a_tool_that_is_not_offered_is_a_denial_with_its_fix() {
    let mut b = Bench::new();
    let _model =
        b.model_with(|request| if request.number % 2 == 0 { sh("touch made") } else { say("ok") });
    let denial = |flags: &[&str]| {
        b.rune(&[&["--json", "-M"], flags].concat()).exits(0).json()["denials"][0].clone()
    };
    assert_eq!(
        denial(&[]),
        json!({"tool": "execute_cmd", "kind": "tool", "target": "execute_cmd", "fix": "--allow-command touch"})
    );
    assert_eq!(
        denial(&["--allow-command", "*", "--allow-tool", "read_file"])["fix"],
        "--allow-tool execute_cmd"
    );
    assert!(!b.exists("made"));
}

#[test]
fn confirm_mode_with_nobody_to_ask_says_no_even_with_yes() {
    let mut b = Bench::new();
    let _model = b.model([sh("touch listed"), sh("mkdir unlisted"), say("ok")]);
    b.set_env("RUNE_POLICY_MODE", "confirm");
    b.rune(&["--yes", "-M", "--allow-command", "touch"]).exits(0);
    assert!(b.exists("listed") && !b.exists("unlisted"));
}

#[test]
fn the_workspace_flag_moves_tools_paths_and_the_search_for_config() {
    let mut b = Bench::new();
    b.write("repo/rune.toml", "max_steps = 1");
    let _model = b.model([call("write_file", json!({"path": "out/made", "content": "x"}))]);
    b.write("repo/out/keep", "");
    assert_eq!(
        b.rune(&["--json", "-C", "repo", "-M", "out"]).exits(3).json()["changed_files"],
        json!(["out/made"])
    );
    assert!(b.exists("repo/out/made"));
}
