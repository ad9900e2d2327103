//! Where requests go, and in which header their key.

use super::*;

#[test]
fn a_makers_variables_lead_to_the_gateway() {
    for (key, url, suffix, path, header) in [
        ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1", "/v1/chat/completions", "authorization"),
        ("RUNE_API_KEY", "OPENAI_BASE_URL", "/", "/chat/completions", "authorization"),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/team", "/team/v1/messages", "x-api-key"),
        ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "/v1/", "/v1/messages", "authorization"),
        (
            "GEMINI_API_KEY",
            "GOOGLE_GEMINI_BASE_URL",
            "",
            "/v1beta/models/m:streamGenerateContent?alt=sse",
            "x-goog-api-key",
        ),
    ] {
        let mut b = Bench::new();
        let gateway = Server::scripted([say(KEY)]);
        b.set_env(key, KEY);
        b.set_env(url, gateway.url(suffix));
        assert_eq!(b.rune(&["--model", "m"]).exits(0).out, "[redacted]\n");
        let request = gateway.last();
        let holders = request.headers.iter().filter(|(_, value)| value.ends_with(KEY));
        assert_eq!(Vec::from_iter(holders.map(|(name, _)| name)), [header]);
        assert_eq!(request.path, path);
        b.set_env(url, "gateway");
        assert_has(&b.rune(&["--json"]).exits(2).error(), &[url]);
    }
}

#[test]
fn embeddings_go_to_the_gateway_too() {
    let mut b = Bench::new();
    let gateway = Server::start(|request| match request.path.as_str() {
        "/v1/embeddings" => objection("none here"),
        _ => say("done"),
    });
    b.set_env("OPENAI_API_KEY", KEY);
    b.set_env("OPENAI_BASE_URL", gateway.url("/v1"));
    b.config("model = 'm'\n[embedding]\nenabled = true");
    b.write("skills/sql/SKILL.md", "---\nname: sql\ndescription: Tune it\n---\nSteps.");
    b.rune(&[]).exits(0);
    let first = &gateway.requests()[0];
    assert_eq!(
        (&*first.path, &first.headers["authorization"]),
        ("/v1/embeddings", &format!("Bearer {KEY}"))
    );
}

#[test]
fn concourse_takes_no_key_from_a_variable() {
    let mut b = Bench::new();
    let model = Server::scripted([say("done")]);
    b.set_env("OPENAI_API_KEY", KEY);
    let source = json!({"base_url": model.url("/v1"), "model": "m", "prompt": "go"});
    b.rune_with_stdin(&["check"], json!({"source": source}).to_string()).exits(0);
    assert!(!model.last().headers.contains_key("authorization"));
}

#[test]
fn an_access_token_goes_in_authorization() {
    on_each_wire(|b, _| {
        let model = b.model([say("done")]);
        for token in ["eyJhbGciOiJub25lIn0.e30.", "sk-ant-oat01-0123456789", "ya29.0123456789"] {
            b.rune(&["--api-key", token]).exits(0);
            assert_eq!(model.last().headers["authorization"], format!("Bearer {token}"));
        }
    });
}

#[test]
fn an_address_pasted_with_its_route_picks_the_wire_and_keeps_its_query() {
    for path in [
        "/openai/responses?api-version=2025-04-01-preview",
        "/openai/deployments/d/chat/completions?api-version=2024-10-21",
        "/anthropic/v1/messages",
        "/v1beta/models/scripted:streamGenerateContent?alt=sse",
    ] {
        let mut b = Bench::new();
        let model = b.model([say("done")]);
        assert_eq!(b.rune(&["--base-url", &model.url(path)]).exits(0).out, "done\n");
        assert_eq!(model.last().path, path);
    }
}
