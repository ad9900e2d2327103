//! A fallback on another provider.

use super::*;

fn backup(server: &Server, more: &str) -> String {
    format!("[endpoints.backup]\nbase_url = '{}'\n{more}\n", server.url("/v1"))
}

#[test]
fn an_endpoint_takes_over_in_mid_run_with_its_own_credentials_alone() {
    on_each_wire(|b, _| {
        b.write("note", "content-5512");
        let read = Reply { thinks: true, ..call("read_file", json!({"path": "note"})) };
        let first = b.model([read, hiccup(529)]);
        let second = Server::scripted([list(), say("done")]);
        b.set_env("OPENAI_API_KEY", "ambient-0123456789");
        b.set_env("SPARE", "spare-0123456789");
        let own =
            "provider = 'openai'\nmodel = 'other'\napi_key_env = 'SPARE'\nheaders = { b = '2' }";
        b.config(&format!("[headers]\na = '1'\n{}", backup(&second, own)));
        let result = b.rune(&["--json", "--model", "scripted, backup"]).exits(0).json();
        assert_eq!((&result["provider"], &result["model"]), (&json!("openai"), &json!("other")));
        assert_has(&result["warnings"].to_string(), &["from scripted to backup"]);
        assert_has(&second.results()[0], &["content-5512"]);
        assert_eq!(headers(&second, "authorization"), ["Bearer spare-0123456789"; 2]);
        let (to_first, to_second) =
            (format!("{:?}", first.requests()), format!("{:?}", second.requests()));
        assert!(
            !to_second.contains(KEY)
                && !to_second.contains(SIGNATURE)
                && !to_first.contains("spare-")
        );
        assert_eq!(
            (headers(&second, "a"), headers(&second, "b")),
            (vec!["".into(); 2], vec!["2".into(); 2])
        );
        assert_eq!(first.requests().len(), 4, "one step, and one step's three tries");
    });
}

#[test]
fn the_same_model_elsewhere_gets_only_the_reasoning_that_it_signed_there() {
    let mut b = Bench::new();
    let thinking = Reply { thinks: true, ..list() };
    let _first = b.model([thinking.clone(), hiccup(529)]);
    let second = Server::scripted([thinking, say("done")]);
    b.config(&backup(&second, "provider = 'anthropic'\nmodel = 'scripted'"));
    b.rune(&["--provider", "anthropic", "--model", "scripted,backup"]).exits(0);
    let signatures = |request: &Request| request.body.matches(SIGNATURE).count();
    assert_eq!(Vec::from_iter(second.requests().iter().map(signatures)), [0, 1]);
}

#[test]
fn a_refused_key_skips_its_other_models_and_no_variable_follows_to_the_endpoint() {
    let mut b = Bench::new();
    let first = b.model([fail(401, json!({"message": "no"}))]);
    let second = Server::scripted([list(), say("done")]);
    b.set_env("OPENAI_API_KEY", "ambient-0123456789");
    b.config(&backup(&second, "provider = 'openai'\nmodel = 'other'"));
    b.rune(&["--model", "one,two,backup"]).exits(0);
    assert_eq!(sent(&first, "/model"), ["one"]);
    assert_eq!(headers(&second, "authorization"), ["", ""]);
}

#[test]
fn openrouter_is_not_told_of_another_providers_model() {
    let mut b = Bench::new();
    let first = b.model([say("done")]);
    b.config(&backup(&Server::scripted([say("")]), "model = 'private'"));
    b.rune(&["--provider", "openrouter", "--model", "a,b,backup"]).exits(0);
    assert!(!first.last().body.contains("private") && !first.last().body.contains("backup"));
}

#[test]
fn only_the_endpoints_of_the_chain_need_to_be_ready() {
    let b = Bench::new();
    let second = Server::scripted([say("done")]);
    let keyless = "[endpoints.spare]\nprovider = 'anthropic'\nmodel = 'm'\n";
    b.config(&(backup(&second, "model = 'other'") + keyless));
    b.rune(&["--model", "backup"]).exits(0);
    let error = b.rune(&["--json", "--model", "backup,spare"]).exits(2).error();
    assert!(error.contains("endpoints.spare") && error.contains("api_key_env"), "{error}");
    assert_has(
        &b.rune(&["--json", "--model", "backup", "--max-cost-usd", "1"]).exits(2).error(),
        &["other"],
    );

    for (own, problem) in [("", "one model"), ("model = 'm'\nbase_uri = ''", "base_url")] {
        b.config(&backup(&second, own));
        assert_has(&b.rune(&["--json"]).exits(2).error(), &[problem]);
    }
}

#[test]
fn the_doctor_asks_each_provider_of_the_chain_once() {
    let mut b = Bench::new();
    let first = b.model([say("OK")]);
    let second = Server::scripted([fail(401, json!({"message": "bad spare-0123456789"}))]);
    b.config(&backup(&second, "model = 'other'\napi_key = 'spare-0123456789'"));
    let found = b.rune(&["doctor", "--json", "--model", "a,b,backup"]).exits(1).json();
    assert_eq!((sent(&first, "/max_tokens"), second.requests().len()), (vec![json!(16)], 1));
    let models = &found["models"];
    assert_eq!((&models[0]["model"], &models[0]["error"]), (&json!("a"), &Value::Null));
    assert_eq!(
        (&models[1]["endpoint"], &models[1]["failed_step"]),
        (&json!(second.url("/v1")), &json!("request"))
    );
    assert_has(&found["error"].to_string(), &["bad [redacted]"]);

    assert_has(&b.rune(&["doctor", "--model"]).exits(0).out, &["The model answered"]);
    b.rune(&["doctor"]).exits(0);
    assert_eq!(first.requests().len(), 2);
    assert_has(&b.rune(&["doctor", "--model", "--provider", "nope"]).exits(2).out, &["bedrock"]);
}
