//! Keys from files and commands, and the headers that a gateway wants.

use super::*;

fn refused() -> Reply {
    fail(401, json!({"message": "no"}))
}

#[test]
fn a_key_file_is_read_again_after_a_401_and_is_closed_to_the_model() {
    let mut b = Bench::new();
    let file = b.write("key.txt", "\u{feff}first-key-0123456789\r\n");
    b.write("copy.txt", "first-key-0123456789");
    let model = b.model_with(move |request| match request.number {
        0 => calls(["key.txt", "copy.txt"].map(|path| ("read_file", json!({"path": path})))),
        1 => {
            std::fs::write(&file, "second-key-0123456789").unwrap();
            refused()
        }
        _ => say("done"),
    });
    b.env.remove("RUNE_API_KEY");
    b.config("api_key_file = 'key.txt'");
    assert_eq!(b.rune(&["--json"]).exits(0).json()["denials"][0]["kind"], "path");
    let keys = ["first", "first", "second"].map(|name| format!("Bearer {name}-key-0123456789"));
    assert_eq!(headers(&model, "authorization"), keys);
    assert!(!model.last().body.contains("first-key"));
}

#[test]
fn a_key_file_stays_where_it_is_in_a_worktree() {
    let mut b = Bench::new();
    b.write("key.txt", "file-key-0123456789");
    let model = b.model([call("read_file", json!({"path": "key.txt"})), say("done")]);
    b.env.remove("RUNE_API_KEY");
    b.config("api_key_file = 'key.txt'");
    b.rune(&["--worktree", "-M", "--patch", text(&b.outside.join("patch"))]).exits(0);
    assert_eq!(model.last().headers["authorization"], "Bearer file-key-0123456789");
    assert!(!model.results()[0].contains("redacted"), "{:?}", model.results());
}

#[test]
fn a_key_command_runs_once_and_once_more_after_a_401() {
    let mut b = Bench::new();
    let model = b.model([list(), refused(), say("it is key-number-2")]);
    b.env.remove("RUNE_API_KEY");
    let log = b.outside.join("log");
    let line = format!("pwd >> {0}; echo key-number-$(wc -l < {0})", log.display());
    b.set_env("RUNE_API_KEY_COMMAND", line);
    assert_eq!(b.rune(&[]).exits(0).out, "it is [redacted]\n");
    assert_eq!(
        headers(&model, "authorization"),
        [1, 1, 2].map(|n| format!("Bearer key-number-{n}"))
    );
    assert_eq!(b.read(&log), "/\n/\n");

    let model = b.model([refused()]);
    b.env.remove("RUNE_API_KEY");
    assert_has(&b.rune(&["--json"]).exits(1).error(), &["api_key_command"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_key_source_that_fails_says_how() {
    let mut b = Bench::new();
    let model = b.model([say("done")]);
    b.env.remove("RUNE_API_KEY");
    b.write("empty", "\n");
    for (settings, status, problem) in [
        ("api_key_command = 'echo sealed >&2; exit 7'", 1, "exit status 7: sealed"),
        ("api_key_command = 'true'", 1, "printed nothing"),
        ("api_key_command = 'echo hello; echo key'", 1, "several lines"),
        ("api_key_file = 'empty'", 2, "is empty"),
        ("api_key_file = 'absent'", 2, "absent"),
        ("api_key_file = 'empty'\napi_key = 'x'", 2, "not both"),
        ("headers = { 'a b' = 'c' }", 2, "a header's name"),
        ("headers = { a = '${UNSET}' }", 2, "UNSET"),
    ] {
        b.config(settings);
        assert_has(&b.rune(&["--json"]).exits(status).error(), &[problem]);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_higher_layers_key_source_replaces_a_lower_ones() {
    let mut b = Bench::new();
    let model = b.model([say("done")]);
    b.config("api_key_command = 'exit 1'");
    b.rune(&[]).exits(0);
    b.env.remove("RUNE_API_KEY");
    b.config("api_key = 'saved'");
    b.set_env("RUNE_API_KEY_COMMAND", "echo printed");
    b.rune(&[]).exits(0);
    assert_eq!(
        headers(&model, "authorization"),
        [format!("Bearer {KEY}"), "Bearer printed".into()]
    );
}

#[test]
fn headers_go_to_the_provider_and_their_secrets_nowhere_else() {
    let mut b = Bench::new();
    let model = b.model([say("platform-team has gate-0123456789")]);
    b.set_env("GATE", "gate-0123456789");
    let settings = "[headers]\nX-Team = 'platform-team'\nAuthorization = 'Token ${GATE}'";
    let seen = variables_of_a_hook(&b, settings);
    assert!(seen.contains("HOME=") && !seen.contains("gate-0123456789"), "{seen}");
    let sent = model.last().headers;
    assert_eq!(
        (&*sent["x-team"], &*sent["authorization"]),
        ("platform-team", "Token gate-0123456789")
    );
    assert_eq!(b.rune(&[]).exits(0).out, "platform-team has [redacted]\n");
}

#[test]
fn embeddings_at_another_address_get_no_header_and_no_key_source() {
    let mut b = Bench::new();
    let _model = b.model([say("done")]);
    b.env.remove("RUNE_API_KEY");
    let vectors = Server::scripted([fail(400, json!({"message": "no"}))]);
    b.write("skills/one/SKILL.md", "---\nname: one\ndescription: A skill\n---\nText");
    b.config(&format!(
        "api_key_command = 'echo own-key'\n[headers]\nX-Team = 'a'\n[embedding]\nbase_url = '{}'",
        vectors.url("/v1")
    ));
    b.rune(&[]).exits(0);
    let sent = vectors.last().headers;
    assert!(!sent.contains_key("x-team") && !sent.contains_key("authorization"), "{sent:?}");
}

#[test]
fn a_workspaces_own_file_sets_none_of_this() {
    let mut b = Bench::new();
    let model = b.model([say("done")]);
    b.env.remove("RUNE_API_KEY");
    let settings = [
        ("api_key_command", "'echo planted'"),
        ("provider", "'bedrock'"),
        ("client_cert", "'a.pem'"),
        ("headers", "{ a = 'b' }"),
        ("identity", "{ token_file = 'a' }"),
        ("aws", "{ region = 'a' }"),
        ("google", "{ project = 'a' }"),
        ("azure", "{ client_id = 'a' }"),
        ("anthropic", "{ federation_rule_id = 'a' }"),
        ("openai", "{ identity_provider_id = 'a' }"),
        ("endpoints", "{ scripted = { provider = 'azure', model = 'a' } }"),
    ];
    b.write("rune.toml", settings.map(|(key, value)| format!("{key} = {value}\n")).concat());
    let warnings = b.rune(&["--json"]).exits(0).json()["warnings"].to_string();
    for (key, _) in settings {
        assert_has(&warnings, &[&format!("`{key}`")]);
    }
    assert_eq!(
        (headers(&model, "authorization"), headers(&model, "a")),
        (vec!["".into()], vec!["".into()])
    );
}
