//! `--config config.star`.

use rune_agent::{Config, Layer};

use super::*;

const STAR: &str = r#"# An editor's file.
"extensions": {
    "rune-agent": {
        "config": {
            "auto_compact_ratio": 0.5, "audit_enabled": False,  # and a comment
            "user_msg_attr": {"flags": "dim"},
            "hooks": {
                "SessionStart": [
                    {"hooks": [
                        {"type": "command", "timeout": "30s", "command": '\n'.join([
                            'echo "from-$((5*111))" \'#1\'',
                            r'printf "%s\n" twice',
                        ])},
                    ]},
                ],
                "PostToolUse": [
                    {"matcher": "apply_patch", "hooks": [{"type": "command", "command": """\
make fmt
make "lint\u00e9\""""}]},
                ],
                "SubagentStop": [
                    {"hooks": [
                        {"type": "http", "url": "http://127.0.0.1/done", "timeout": 9,
                         "headers": {"Authorization": "Bearer ${TOKEN}"},
                         "allowed_env_vars": ["TOKEN"]},
                    ]},
                ],
            },
        },
    },
},
"#;

const TWIN: &str = r#"
auto_compact_ratio: 0.5
audit_enabled: false
hooks:
  SessionStart:
    - hooks:
        - type: command
          timeout: 30s
          command: |-
            echo "from-$((5*111))" '#1'
            printf "%s\n" twice
  PostToolUse:
    - {matcher: apply_patch, hooks: [{type: command, command: "make fmt\nmake \"linté\""}]}
  SubagentStop:
    - hooks:
        - {type: http, url: "http://127.0.0.1/done", timeout: 9, allowed_env_vars: [TOKEN],
           headers: {Authorization: "Bearer ${TOKEN}"}}
"#;

#[test]
fn each_form_gives_the_settings_of_its_yaml_twin() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    let load = |path: &std::path::Path| {
        json!(Config::load(Layer::new("flags", json!({})).unwrap(), Some(path)).unwrap())
    };
    let twin = load(&b.write("config.yaml", TWIN));
    for star in [
        STAR.into(),
        format!("{{{STAR}}}"),
        format!("config = {{\n{STAR}}}\n"),
        format!("\u{feff}{}", STAR.replace('\n', "\r\n")),
    ] {
        assert_eq!(load(&b.write("config.star", star)), twin);
        let result = b.rune(&["--json", "--config", "config.star"]).exits(0).json();
        assert_eq!(result["warnings"], json!([]));
        assert_has(&model.last().said_by("user")[0], &["from-555 #1\ntwice"]);
    }
}

#[test]
fn what_is_computed_or_broken_is_refused_with_its_line() {
    let computed = "Rune doesn't run Starlark";
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    for (second_line, problem) in [
        (r#""model": "a" + "b","#, computed),
        (r#""model": name,"#, computed),
        (r#""model": "{}".format(1),"#, computed),
        (r#""model": "a" if True else "b","#, computed),
        (r#""model": ",".join(["a", name]),"#, computed),
        (r#""skills": ["a" for _ in [1]],"#, computed),
        (r#""max_steps": 2*3,"#, computed),
        (r#"load("other.star", "name")"#, computed),
        ("def settings():", computed),
        ("\"model\": \"a\n\"", "not closed"),
        (r#""model": "\q""#, "escape"),
        (r#""model": "a" "max_steps": 1"#, "expected `,`"),
        (r#""api_key": "a""#, "already in its dictionary"),
        (r#""skills": ["a","#, "the file ends"),
        (&format!("'skills': {}", "[".repeat(100_000)), "32 levels"),
    ] {
        b.write("config.star", format!("'api_key': '{KEY}',\n{second_line}"));
        let error = b.rune(&["--json", "--config", "config.star"]).exits(2).error();
        assert_has(&error, &["config.star: line 2: ", problem]);
        assert!(!error.contains(KEY));
    }
    b.write("config.star", " ".repeat(2 << 20));
    assert_has(&b.rune(&["--json", "--config", "config.star"]).exits(2).error(), &["1 MiB"]);
    assert!(model.requests().is_empty());
}
