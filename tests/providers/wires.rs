//! What all four wire formats must do.

use super::*;

fn two_reads(b: &Bench) -> Reply {
    b.write("a", "AAA");
    let reads = calls(["a", "absent"].map(|path| ("read_file", json!({"path": path}))));
    Reply { thinks: true, cached_tokens: 60, ..reads }
}

#[test]
fn parallel_calls_come_back_with_their_results_and_signed_reasoning() {
    on_each_wire(|b, wire| {
        let model = b.model([two_reads(b), say("done")]);
        let result = b.rune(&["--json"]).exits(0).json();
        assert_eq!(result["answer"], "done");
        let usage = json!({"input_tokens": 200, "output_tokens": 20, "cached_tokens": 60, "cost_usd": null});
        assert_eq!(result["usage"], usage);
        let expected = match wire {
            Wire::Chat => json!({
                "/messages/2/reasoning_details/0/data": SIGNATURE,
                "/messages/2/tool_calls/1/function/arguments": r#"{"path":"absent"}"#,
                "/messages/4/tool_call_id": "call_0_1",
                "/stream_options/include_usage": true,
            }),
            Wire::Responses => json!({
                "/input/1": {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE},
                "/input/3/arguments": r#"{"path":"absent"}"#,
                "/input/5/call_id": "call_0_1",
                "/input/5/type": "function_call_output",
                "/tools/0/strict": false,
                "/store": false,
            }),
            Wire::Messages => json!({
                "/messages/1/content/0": {"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE},
                "/messages/1/content/2/input": {"path": "absent"},
                "/messages/2/content/1/tool_use_id": "call_0_1",
                "/messages/2/content/1/is_error": true,
            }),
            Wire::Gemini => json!({
                "/contents/1/parts/0/thoughtSignature": SIGNATURE,
                "/contents/1/parts/1": {"functionCall": {"name": "read_file", "args": {"path": "absent"}}},
                "/contents/2/parts/1/functionResponse/name": "read_file",
                "/tools/0/functionDeclarations/0/parametersJsonSchema/type": "object",
            }),
        };
        assert_sent(&model, &expected);
        assert_has(&model.last().body, &["AAA"]);
    });
}

#[track_caller]
fn assert_sent(model: &Server, by_pointer: &Value) {
    let body = model.last().json();
    for (pointer, value) in by_pointer.as_object().unwrap() {
        assert_eq!(body.pointer(pointer), Some(value), "at {pointer} of {body}");
    }
}

#[test]
fn the_key_goes_in_the_providers_own_header_and_nowhere_else() {
    on_each_wire(|b, wire| {
        let model = b.model([say("done")]);
        b.rune(&[]).exits(0);
        let (path, header) = match wire {
            Wire::Chat => ("/v1/chat/completions", "authorization"),
            Wire::Responses => ("/v1/responses", "authorization"),
            Wire::Messages => ("/v1/messages", "x-api-key"),
            Wire::Gemini => ("/v1/models/scripted:streamGenerateContent?alt=sse", "x-goog-api-key"),
        };
        let request = model.last();
        assert_eq!(request.path, path);
        let holders = request.headers.iter().filter(|(_, value)| value.contains(KEY));
        assert_eq!(holders.map(|(name, _)| name).collect::<Vec<_>>(), [header]);
    });
}

#[test]
fn images_thinking_and_the_token_limit_are_in_each_formats_words() {
    on_each_wire(|b, wire| {
        let model = b.model([Reply { thinks: true, ..say("done") }]);
        b.write("shot.png", b"\x89PNG");
        let run = b.rune(&[
            "--jsonl",
            "--image",
            "shot.png",
            "--thinking",
            "low",
            "--max-tokens",
            "9000",
        ]);
        let events = run.exits(0).events();
        let thoughts = events.iter().filter(|event| event["type"] == "thinking_delta");
        assert_eq!(
            thoughts.map(|event| event["text"].as_str().unwrap()).collect::<String>(),
            "Let me see."
        );
        assert_eq!(events.last().unwrap()["answer"], "done");
        let url = "data:image/png;base64,iVBORw==";
        let expected = match wire {
            Wire::Chat => {
                json!({"/messages/1/content/1/image_url/url": url, "/reasoning_effort": "low", "/max_tokens": 9000})
            }
            Wire::Responses => {
                json!({"/input/0/content/1/image_url": url, "/reasoning/effort": "low", "/max_output_tokens": 9000})
            }
            Wire::Messages => json!({
                "/messages/0/content/0/source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="},
                "/thinking/type": "adaptive", "/output_config/effort": "low", "/max_tokens": 9000,
            }),
            Wire::Gemini => json!({
                "/contents/0/parts/0/inlineData": {"mimeType": "image/png", "data": "iVBORw=="},
                "/generationConfig/thinkingConfig/thinkingLevel": "LOW", "/generationConfig/maxOutputTokens": 9000,
            }),
        };
        assert_sent(&model, &expected);
    });
}

#[test]
fn a_cut_filtered_refused_or_empty_reply_fails_and_runs_no_tool() {
    on_each_wire(|b, _| {
        for (finish, requests) in [("length", 3), ("content_filter", 1), ("refusal", 1)] {
            let model =
                b.model([Reply { finish: Some(finish), text: "Half an ans".into(), ..list() }]);
            let result = b.rune(&["--json"]).exits(1).json();
            assert_eq!(
                (&result["tools_used"], &result["tokens"]),
                (&json!([]), &json!(110 * requests)),
                "{finish}"
            );
            assert_eq!(model.requests().len(), requests);
        }
        let _model = b.model([Reply { thinks: true, ..say(" ") }]);
        assert_has(&b.rune(&["--json"]).exits(1).error(), &["empty"]);
    });
}

#[test]
fn a_fallback_model_gets_the_calls_without_the_other_models_signature() {
    on_each_wire(|b, wire| {
        let model = b.model([two_reads(b), fail(404, json!({"message": "gone"})), say("done")]);
        assert_eq!(b.rune(&["--json", "--model", "one,two"]).exits(0).json()["model"], "two");
        let body = model.last().body;
        assert!(
            body.contains("AAA") && body.contains("absent") && !body.contains(SIGNATURE),
            "{body}"
        );
        assert_eq!(body.contains("skip_thought_signature_validator"), wire == Wire::Gemini);
    });
}

#[test]
fn reasoning_that_is_refused_is_left_out() {
    on_each_wire(|b, _| {
        let model =
            b.model([two_reads(b), objection("the encrypted signature is not valid"), say("done")]);
        b.rune(&[]).exits(0);
        let has_signature =
            model.requests().into_iter().map(|request| request.body.contains(SIGNATURE));
        assert_eq!(has_signature.collect::<Vec<_>>(), [false, true, false]);
    });
}

#[test]
fn a_model_that_cannot_think_runs_without_and_says_so() {
    on_each_wire(|b, _| {
        let _model = b.model_with(|request| {
            let asks = ["\"reasoning\"", "reasoning_effort", "\"thinking"]
                .iter()
                .any(|key| request.body.contains(key));
            if asks { objection("no reasoning or thinking here") } else { say("done") }
        });
        let result = b.rune(&["--json", "--thinking", "high"]).exits(0).json();
        assert_has(&result["warnings"].to_string(), &["runs without `thinking`"]);
    });
}

#[test]
fn an_overflow_compacts_and_drops_signed_reasoning() {
    on_each_wire(|b, wire| {
        let overflow = objection(match wire {
            Wire::Chat => "This model's maximum context length is 8 tokens",
            Wire::Responses => "Your input exceeds the context window of this model",
            Wire::Messages => "prompt is too long: 9 tokens > 8 maximum",
            Wire::Gemini => {
                "The input token count (9) exceeds the maximum number of tokens allowed (8)"
            }
        });
        let model = b.model([two_reads(b), two_reads(b), overflow, say("notes 77"), say("done")]);
        assert_eq!(b.rune_with_stdin(&[], "task 41").exits(0).out, "done\n");
        assert!(sent(&model, "/tools")[3].is_null());
        let body = model.last().body;
        assert!(
            body.contains("task 41") && body.contains("notes 77") && !body.contains(SIGNATURE),
            "{body}"
        );
    });
}

#[test]
fn anthropics_cache_markers_follow_the_end_and_stay_within_four() {
    let mut b = Bench::new();
    let model = b.model([list(), list(), list(), list(), list(), say("done")]);
    b.rune(&["--provider", "anthropic"]).exits(0);
    let marker = json!({"type": "ephemeral"});
    assert_sent(
        &model,
        &json!({"/system/0/cache_control": marker, "/messages/10/content/0/cache_control": marker}),
    );
    assert_eq!(model.last().body.matches("cache_control").count(), 3);
    assert_eq!(model.last().headers["anthropic-version"], "2023-06-01");
}

#[test]
fn an_older_claude_gets_a_budget_for_thinking() {
    let mut b = Bench::new();
    let model = b.model([
        objection("adaptive thinking is not supported on this model"),
        list(),
        say("done"),
    ]);
    b.rune(&["--provider", "anthropic", "--thinking", "medium"]).exits(0);
    assert_eq!(sent(&model, "/thinking/budget_tokens"), [Value::Null, json!(8192), json!(8192)]);
}

#[test]
fn a_model_without_encrypted_reasoning_is_asked_for_it_once() {
    let mut b = Bench::new();
    let model = b.model([
        objection("Encrypted content is not supported with this model."),
        list(),
        say("done"),
    ]);
    b.rune(&["--provider", "openai-responses"]).exits(0);
    assert_eq!(
        sent(&model, "/include/0"),
        [json!("reasoning.encrypted_content"), Value::Null, Value::Null]
    );
}

#[test]
fn a_prompt_that_gemini_blocks_fails() {
    let mut b = Bench::new();
    let _model = b.model([sse([json!({"promptFeedback": {"blockReason": "SAFETY"}})])]);
    assert_has(&b.rune(&["--json", "--provider", "gemini"]).exits(1).error(), &["filter"]);
}

#[test]
fn a_response_that_used_every_token_is_cut_whatever_its_status() {
    let mut b = Bench::new();
    b.set_env("RUNE_PROVIDER", "openai-responses");
    let _model = b.model([say("ten tokens")]);
    assert_has(&b.rune(&["--json", "--max-tokens", "10"]).exits(1).error(), &["cut off"]);
    b.rune(&["--max-tokens", "11"]).exits(0);
}

#[test]
fn a_level_that_the_model_lacks_gives_way_to_the_nearest() {
    on_each_wire(|b, wire| {
        let unsupported = "Unsupported value: 'max' is not supported with the 'm' model. Supported values are: 'low'";
        let (asked, refusal, pointer, level) = match wire {
            Wire::Chat => (
                "off",
                "Reasoning is mandatory and cannot be disabled.",
                "/reasoning_effort",
                "low",
            ),
            Wire::Responses => ("max", unsupported, "/reasoning/effort", "high"),
            Wire::Messages => (
                "xhigh",
                "This model does not support effort level 'xhigh'.",
                "/output_config/effort",
                "high",
            ),
            Wire::Gemini => (
                "off",
                "Thinking level MINIMAL is not supported for this model.",
                "/generationConfig/thinkingConfig/thinkingLevel",
                "LOW",
            ),
        };
        let model = b.model([objection(refusal), list(), say("done")]);
        let result = b.rune(&["--json", "--thinking", asked]).exits(0).json();
        assert_eq!(sent(&model, pointer)[1..], [level; 2]);
        assert_has(
            &result["warnings"].to_string(),
            &[&format!("`thinking` at {}", level.to_lowercase())],
        );
    });
}

#[test]
fn a_claude_with_another_word_for_no_thinking_gets_it() {
    let mut b = Bench::new();
    let refusal =
        objection("thinking.type.disabled is not supported. Use thinking.type.between_tools");
    let model = b.model([refusal, say("done")]);
    b.rune(&["--provider", "anthropic", "--thinking", "off"]).exits(0);
    assert_eq!(sent(&model, "/thinking/type"), ["disabled", "between_tools"]);
}

#[test]
fn an_anthropic_key_for_several_workspaces_can_name_one() {
    let mut b = Bench::new();
    let _model = b.model_with(|request| match request.headers.get("anthropic-workspace-id") {
        Some(id) => say(id),
        None => objection(
            "anthropic-workspace-id is required when authenticating with an identity-linked API key",
        ),
    });
    b.set_env("RUNE_PROVIDER", "anthropic");
    assert_has(&b.rune(&["--json"]).exits(1).error(), &["`anthropic_workspace_id`"]);
    b.set_env("RUNE_ANTHROPIC_WORKSPACE_ID", "wrkspc_01");
    assert_eq!(b.rune(&[]).exits(0).out, "wrkspc_01\n");
}
