//! The ways in which servers that speak chat completions differ.

use super::*;

fn piece(index: Value, id: &str, name: &str, arguments: &str) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

#[test]
fn calls_are_told_apart_however_they_are_numbered() {
    let (a, b_) = (r#"{"path":"a"}"#, r#"{"path":"b"}"#);
    let whole = |index: Value, id, arguments| piece(index, id, "read_file", arguments);
    let streams = [
        vec![whole(json!(0), "x", a), whole(json!(0), "y", b_)],
        vec![whole(json!(null), "", a), whole(json!(null), "", b_)],
        vec![whole(json!(0), "same", a), whole(json!(0), "same", b_)],
        vec![
            whole(json!(1), "x", ""),
            whole(json!(2), "y", ""),
            piece(json!(2), "", "", b_),
            piece(json!(1), "", "", a),
        ],
    ];
    for events in streams {
        let mut b = Bench::new();
        b.write("a", "AAA");
        b.write("b", "BBB");
        let model = b.model([sse(events.iter().cloned().chain([stop()])), say("done")]);
        b.rune(&[]).exits(0);
        let results = model.results();
        assert!(
            results.len() == 2 && results[0].contains("AAA") && results[1].contains("BBB"),
            "{events:?}"
        );
        assert_ne!(
            sent(&model, "/messages/3/tool_call_id"),
            sent(&model, "/messages/4/tool_call_id")
        );
    }
}

#[test]
fn arguments_that_broke_off_are_not_run_and_do_not_spoil_the_history() {
    let mut b = Bench::new();
    let model =
        b.model([call("write_file", json!(r#"{"path": "a", "content": "hal"#)), say("done")]);
    b.rune(&["-M"]).exits(0);
    assert!(!b.exists("a"));
    assert_eq!(sent(&model, "/messages/2/tool_calls/0/function/arguments")[1], "{}");
}

#[test]
fn a_reply_that_is_not_streamed_and_has_several_choices_is_merged() {
    let mut b = Bench::new();
    let made = json!([{"id": "x", "function": {"name": "list_dir", "arguments": {"path": "."}}}]);
    let choices = json!([{"message": {"content": "Looking."}}, {"message": {"tool_calls": made}, "finish_reason": "tool_calls"}]);
    let model = b.model([document(json!({"choices": choices})), say("done")]);
    assert_eq!(b.rune(&["--json"]).exits(0).json()["tools_used"], json!(["list_dir"]));
    assert_eq!(model.last().said_by("assistant"), ["Looking."]);
}

#[test]
fn deepseek_gets_its_reasoning_back_even_when_there_was_none() {
    let mut b = Bench::new();
    let thought = delta(json!({"reasoning_content": "hm"}));
    let model = b.model([
        sse([thought, piece(json!(0), "x", "list_dir", ""), stop()]),
        list(),
        say("done"),
    ]);
    b.rune(&["--model", "deepseek-reasoner"]).exits(0);
    let messages = &model.last().json()["messages"];
    assert_eq!([&messages[2]["reasoning_content"], &messages[4]["reasoning_content"]], ["hm", ""]);
}

#[test]
fn azure_has_its_own_header_query_and_empty_chunks() {
    let mut b = Bench::new();
    let filtered = json!({"choices": [{"index": 0, "content_filter_results": {}}]});
    let model = b.model([sse([
        json!({"choices": []}),
        delta(json!({"content": "done"})),
        filtered,
        stop(),
    ])]);
    let base = model.url("/openai/deployments/mine?api-version=2024-10-21");
    assert_eq!(b.rune(&["--base-url", &base, "--max-tokens", "50"]).exits(0).out, "done\n");
    let request = model.last();
    assert_eq!(request.path, "/openai/deployments/mine/chat/completions?api-version=2024-10-21");
    assert_eq!(
        (request.headers["api-key"].as_str(), request.headers.get("authorization")),
        (KEY, None)
    );
    assert_eq!(request.json()["max_completion_tokens"], 50);
}

#[test]
fn what_a_server_objects_to_is_changed_for_the_rest_of_the_run() {
    let mut b = Bench::new();
    let objections =
        ["unknown field stream_options", "use max_completion_tokens instead"].map(objection);
    let model = b.model(objections.into_iter().chain([list(), say("done")]));
    b.rune(&["--max-tokens", "50", "--max-retries", "0"]).exits(0);
    let body = model.last().json();
    assert!(body.get("stream_options").is_none() && body.get("max_tokens").is_none());
    assert_eq!(body["max_completion_tokens"], 50);
}

#[test]
fn a_prompt_that_ollama_cut_is_noticed() {
    let mut b = Bench::new();
    let _model = b.model([Reply { input_tokens: Some(2048), ..say("done") }]);
    let result = b
        .rune_with_stdin(&["--json", "--provider", "ollama"], "word ".repeat(8000))
        .exits(0)
        .json();
    assert_has(&result["warnings"].to_string(), &["OLLAMA_CONTEXT_LENGTH"]);
}

#[test]
fn openrouter_gets_the_chain_and_zdr_and_names_the_model_that_answered() {
    let mut b = Bench::new();
    let mut first = delta(json!({"content": "done"}));
    first["model"] = "b/two".into();
    let model = b.model([sse([first, stop()])]);
    let run = b.rune(&[
        "--json",
        "--provider",
        "openrouter",
        "--openrouter-zdr",
        "--model",
        "a/claude,b/two",
    ]);
    assert_eq!(run.exits(0).json()["model"], "b/two");
    let body = model.last().json();
    assert_eq!(
        (&body["models"], &body["provider"]),
        (&json!(["a/claude", "b/two"]), &json!({"zdr": true}))
    );
    assert_eq!(body["messages"][1]["content"][0]["cache_control"]["type"], "ephemeral");
}

#[test]
fn openrouters_errors_inside_a_200_are_failures() {
    let error = json!({"code": 502, "message": "Provider returned error", "metadata": {"raw": "upstream fell"}});
    let half = delta(json!({"content": "Half"}));
    for reply in [
        document(json!({"error": error})),
        sse([half.clone(), json!({"error": error, "choices": [{"finish_reason": "error"}]})]),
        sse([half, json!({"choices": [{"error": error, "finish_reason": "error"}]})]),
    ] {
        let mut b = Bench::new();
        let _model = b.model([reply]);
        assert_has(
            &b.rune(&["--json", "--provider", "openrouter", "--max-retries", "0"]).exits(1).error(),
            &["upstream fell"],
        );
    }
}

#[test]
fn openrouters_pieces_of_reasoning_go_back_as_one() {
    let mut b = Bench::new();
    let detail = |text, signature| json!([{"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1", "text": text, "signature": signature}]);
    let pieces = [("One, ", ""), ("two.", ""), ("", SIGNATURE)];
    let pieces = pieces
        .map(|(text, signature)| delta(json!({"reasoning_details": detail(text, signature)})));
    let first = sse(pieces.into_iter().chain([piece(json!(0), "x", "list_dir", "{}"), stop()]));
    let model = b.model([first, say("done")]);
    b.rune(&["--provider", "openrouter", "--thinking", "high"]).exits(0);
    assert_eq!(sent(&model, "/messages/2/reasoning_details")[1], detail("One, two.", SIGNATURE));
    assert_eq!(sent(&model, "/reasoning/effort")[1], "high");
}

#[test]
fn a_model_that_needs_responses_gets_them_for_the_rest_of_the_run() {
    for (base, path, name) in [
        ("/v1", "/v1/responses", "scripted"),
        ("/openai/deployments/mine?api-version=2024-10-21", "/openai/v1/responses", "mine"),
    ] {
        let mut b = Bench::new();
        let refusal =
            objection("Function tools with reasoning_effort are not supported. Use /v1/responses");
        let model = b.model([refusal, Reply { thinks: true, ..list() }, say("done")]);
        let result = b
            .rune(&["--json", "--base-url", &model.url(base), "--thinking", "high"])
            .exits(0)
            .json();
        assert_eq!((&result["model"], &result["warnings"]), (&json!("scripted"), &json!([])));
        assert_eq!(
            model.requests().iter().map(|request| &request.path).skip(1).collect::<Vec<_>>(),
            [path; 2]
        );
        assert_eq!(sent(&model, "/model")[2], name);
        assert_eq!(sent(&model, "/reasoning/effort")[2], "high");
        assert_has(&model.last().body, &[SIGNATURE]);
    }
}

#[test]
fn a_gateway_without_responses_shows_both_refusals() {
    let mut b = Bench::new();
    let _model =
        b.model([objection("use /v1/responses"), fail(404, json!({"message": "no such route"}))]);
    let error = b.rune(&["--json"]).exits(1).error();
    assert!(error.contains("no such route") && error.contains("use /v1/responses"), "{error}");
}

#[test]
fn a_refused_signature_in_a_thinking_block_leaves_thinking_on() {
    let mut b = Bench::new();
    let refusal = objection("Invalid `signature` in `thinking` block");
    let model = b.model([Reply { thinks: true, ..list() }, refusal, say("done")]);
    b.rune(&["--provider", "openrouter", "--thinking", "high"]).exits(0);
    assert_eq!(sent(&model, "/reasoning/effort"), ["high"; 3]);
    assert!(!model.last().body.contains(SIGNATURE));
}

#[test]
fn of_several_opaque_signatures_the_last_goes_back() {
    let mut b = Bench::new();
    let signatures =
        ["one", "two", ""].map(|signature| delta(json!({"reasoning_opaque": signature})));
    let first = sse(signatures.into_iter().chain([piece(json!(0), "x", "list_dir", "{}"), stop()]));
    let model = b.model([first, say("done")]);
    b.rune(&[]).exits(0);
    assert_eq!(sent(&model, "/messages/2/reasoning_opaque")[1], "two");
}

#[test]
fn gemini_behind_chat_completions_gets_a_stand_in_for_a_missing_signature() {
    let mut b = Bench::new();
    let model =
        b.model([list(), objection("Function call is missing a thought_signature"), say("done")]);
    b.rune(&[]).exits(0);
    let signatures =
        sent(&model, "/messages/2/tool_calls/0/extra_content/google/thought_signature");
    assert_eq!(signatures[1..], [Value::Null, json!("skip_thought_signature_validator")]);
}
