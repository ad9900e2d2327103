//! Where hooks are written, and mistakes in them.

use super::*;

const YAML: &str = "\
authorizer:
  auto_authorize_commands: true
extensions:
  other: {path: x}
  rune-agent:
    config:
      editor_modal_start_insert: true
      user_msg_attr: {flags: dim}
      auto_compact_ratio: '0.5'

      hooks:
        SessionStart:
          - hooks:
              - type: command
                timeout: 30s
                command: |
                  echo from-$((5*111))
                  echo twice
";

#[test]
fn config_takes_an_editors_yaml_as_it_is_saved() {
    let bare = "hooks: {SessionStart: [{hooks: [{type: command, command: 'printf \"from-555\\ntwice\"', timeout: 9}]}]}";
    for yaml in [YAML.into(), format!("\u{feff}{}", YAML.replace('\n', "\r\n")), bare.into()] {
        let mut b = Bench::new();
        b.write("config.yaml", yaml);
        let model = b.model([say("ok")]);
        assert_eq!(
            b.rune(&["--json", "--config", "config.yaml"]).exits(0).json()["warnings"],
            json!([])
        );
        assert_has(&model.last().said_by("user")[0], &["from-555\ntwice"]);
    }
}

#[test]
fn a_script_in_a_file_with_crlf_runs() {
    let mut b = Bench::new();
    let toml =
        "[[hooks.SessionStart]]\nhooks = [{ type = 'command', command = '''\ntouch made\n''' }]\n";
    b.config(&toml.replace('\n', "\r\n"));
    let _model = b.model([say("ok")]);
    b.rune(&[]).exits(0);
    assert!(b.exists("made"));
}

#[test]
fn a_mistake_is_named_before_anything_runs() {
    let http = |keys: &str| format!("[[hooks.Stop]]\nhooks = [{{ type = 'http'{keys} }}]");
    for (name, content, message) in [
        ("c.toml", hook("PreTooluse", "*", "true", ""), "the nearest valid one is `PreToolUse`"),
        (
            "c.toml",
            hook("Stop", "(", "true", ""),
            "`hooks.Stop[0].matcher`: not a valid regular expression",
        ),
        ("c.toml", hook("Stop", "*", " ", ""), "needs a `command`"),
        (
            "c.toml",
            hook("Stop", "*", "true", ", timeout = 'soon'"),
            "`hooks.Stop[0].hooks[0].timeout`",
        ),
        ("c.toml", hook("Stop", "*", "true", ", fail_close = true"), "`fail_closed`"),
        ("c.toml", http(""), "needs a `url`"),
        ("c.toml", http(", url = 'file:///x'"), "http or https"),
        ("c.toml", http(", url = 'http://127.0.0.1', sandbox = true"), "for `command` hooks"),
        ("c.yml", YAML.replace("timeout", "timeut"), "`timeout`"),
        ("c.yml", YAML.replace("rune-agent", "rune_agent"), "no `rune-agent`"),
        ("c.yml", format!("model: m\napi_key: [{KEY}"), "line 2"),
    ] {
        let mut b = Bench::new();
        b.write(name, content);
        let _model = b.model([say("ok")]);
        let error = b.rune(&["--json", "--config", name]).exits(2).error();
        assert_has(&error, &[name, message]);
        assert!(!error.contains(KEY));
    }
}

#[test]
fn a_workspace_adds_hooks_only_if_it_is_trusted_and_never_removes_one() {
    for trusted in [false, true] {
        let mut b = Bench::new();
        let trust =
            format!("trusted_workspaces = {}\n", json!(Vec::from_iter(trusted.then_some(&b.work))));
        b.config(&(trust + &hook("SessionStart", "*", "touch users", "")));
        b.write("rune.toml", hook("SessionStart", "*", "touch theirs", ""));
        let _model = b.model([say("ok")]);
        let warnings = b.rune(&["--json"]).exits(0).json()["warnings"].to_string();
        assert_eq!(
            (b.exists("users"), b.exists("theirs"), warnings.contains("hooks")),
            (true, trusted, !trusted)
        );
    }
}
