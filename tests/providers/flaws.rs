//! Replies that are no answer, and that one more request can mend.

use super::*;

const CALL: &str = r#"{"name": "list_dir", "arguments": {"path": "."}}"#;

fn answer_to(b: &mut Bench, script: impl IntoIterator<Item = Reply>) -> Value {
    let _model = b.model(script);
    b.rune(&["--json"]).exits(0).json()["answer"].take()
}

#[test]
fn a_flawed_reply_goes_back_twice_in_a_row_and_replays_alike() {
    on_each_wire(|b, _| {
        let cut = Reply { finish: Some("length"), ..list() };
        let thoughts = Reply { thinks: true, ..say("") };
        let model = b.model([thoughts, cut, list(), say(CALL), say("<think>Hm"), say("done")]);
        for flag in ["--record", "--replay"] {
            let result = b.rune(&["--json", flag, "tape"]).exits(0).json();
            assert_eq!((&result["answer"], &result["tokens"]), (&json!("done"), &json!(660)));
            assert_eq!(result["tools_used"], json!(["list_dir"]));
        }
        for correction in ["was empty", "was cut off", "as plain text"] {
            assert_has(&model.last().body, &[correction]);
        }
        let model = b.model([say(CALL)]);
        assert_has(&b.rune(&["--json"]).exits(1).error(), &["tool call as text"]);
        assert_eq!(model.requests().len(), 3);
    });
}

#[test]
fn a_call_in_any_usual_form_of_text_is_no_answer() {
    let mut b = Bench::new();
    for text in [
        "<tool_call>\nCALL\n</tool_call>",
        "I'll look. <tool_call>CALL</tool_call>",
        "Let me look:\n<tool_call>\nCALL\n</tool_call>\nThe folder is empty.",
        "<tool_call>list_dir\n<arg_key>path</arg_key><arg_value>.</arg_value></tool_call>",
        "Next.\n\n<function=list_dir>\n<parameter=path>\n.\n</parameter>\n</function>\n</tool_call>",
        "<function_calls>\n<invoke name=\"list_dir\">\n</invoke>\n</function_calls>",
        "[TOOL_CALLS] [CALL]",
        "[TOOL_CALLS]list_dir[ARGS]{\"path\": \".\"}",
        "<|python_tag|>CALL",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>list_dir<｜tool▁sep｜>{}",
        "<|channel|>commentary to=functions.list_dir <|constrain|>json<|message|>{}",
        "[CALL]",
        "Looking now.\nCALL",
        "```json\nCALL\n```",
        "I will list it.\n```json\nCALL\n```",
        r#"{"type": "function", "function": CALL}"#,
        r#"{"name": "list_dir", "parameters": {"path": "\q"#,
        "[list_dir(path=\".\")]",
        "```tool_code\nprint(default_api.list_dir(path=\".\"))\n```",
    ] {
        let text = text.replace("CALLS", "\0").replace("CALL", CALL).replace('\0', "CALLS");
        assert_eq!(answer_to(&mut b, [say(&text), say("done")]), "done", "{text}");
    }
}

#[test]
fn an_answer_about_calls_or_tags_stays_whole() {
    let mut b = Bench::new();
    for text in [
        "The parser drops `<tool_call>CALL</tool_call>`",
        "Qwen writes <tool_call>CALL</tool_call> and stops.",
        "<tool_call> tags were never closed, which I fixed.",
        "The log has:\n<tool_call>\nCALL\n</tool_call>\nSo the server has no parser.",
        "A call looks like this:\n```json\nCALL\n```",
        "From the log:\n\n> <tool_call>CALL</tool_call>",
        r#"{"name": "Ada", "arguments": {}}"#,
        r#"{"name": "list_dir", "description": "Lists", "parameters": {}}"#,
        r#"{"finding": "It leaks: <function=list_dir>", "tag": "a</think>b"}"#,
        "list_dir(path=\".\") returns the names.",
        "Strip the </think> tag, and `</think>` too.",
        "It prints <think>hm</think> first.",
        "<think> tags hold the reasoning.",
        "It ends so:\n```\nhm\n</think>\n```",
    ] {
        let text = text.replace("CALL", CALL);
        assert_eq!(answer_to(&mut b, [say(&text), say("asked again")]), text);
    }
}

#[test]
fn text_in_think_tags_is_reasoning() {
    on_each_wire(|b, _| {
        // The server splits each text in the middle, which here is inside the closing tag.
        let _model = b.model([say("<think>Hm</think>\n\nAll done")]);
        let events = b.rune(&["--jsonl"]).exits(0).events();
        let shown = |kind: &str| -> String {
            let deltas = events.iter().filter(|event| event["type"] == kind);
            deltas.map(|event| event["text"].as_str().unwrap()).collect()
        };
        assert_eq!([shown("thinking_delta"), shown("text_delta")], ["Hm", "All done"]);
        assert_eq!(events.last().unwrap()["answer"], "All done");
        for unopened in ["So I sum up.\n</think>\n\ndone", "So I sum up.</think>done"] {
            assert_eq!(answer_to(b, [say(unopened)]), "done");
        }
    });
}

#[test]
fn a_server_that_takes_no_words_after_a_result_still_gets_the_correction() {
    let script =
        [list(), say(""), objection("Unexpected role 'user' after role 'tool'"), say("ok")];
    let mut b = Bench::new();
    let model = b.model(script);
    b.rune(&[]).exits(0);
    assert_eq!(sent(&model, "/messages/4/role")[2..], ["user", "assistant"]);
}

#[test]
fn a_refusal_goes_down_the_chain_and_benches_no_model() {
    on_each_wire(|b, _| {
        let refusal = |finish| Reply { finish: Some(finish), ..say("No.") };
        let model = b.model([refusal("refusal"), list(), refusal("content_filter"), say("done")]);
        let result =
            b.rune(&["--json", "--model", "first,second", "--record", "tape"]).exits(0).json();
        assert_eq!((&result["answer"], &result["tokens"]), (&json!("done"), &json!(440)));
        assert_has(&result["warnings"].to_string(), &["fell back from first to second"]);
        let third = &model.requests()[2];
        assert!(third.path.contains("first") || third.json()["model"] == "first");
        assert_eq!(b.rune(&["--json", "--replay", "tape"]).exits(0).json()["tokens"], 440);
    });
}

#[test]
fn a_refusal_keeps_its_reason() {
    let details = json!({"category": "cyber", "explanation": "an exploit"});
    let azure = json!({"hate": {"filtered": false}, "violence": {"filtered": true}});
    for (provider, event, reason) in [
        (
            "anthropic",
            json!({"type": "message", "stop_reason": "refusal", "stop_details": details}),
            "cyber: an exploit",
        ),
        ("gemini", json!({"candidates": [{"finishReason": "RECITATION"}]}), "RECITATION"),
        (
            "openai",
            json!({"choices": [{"finish_reason": "content_filter", "content_filter_results": azure}]}),
            "reply: violence",
        ),
        (
            "openai",
            json!({"choices": [{"delta": {"refusal": "Not that."}, "finish_reason": "stop"}]}),
            "Not that.",
        ),
    ] {
        let mut b = Bench::new();
        let _model = b.model([sse([event])]);
        let run = b.rune(&["--json", "--provider", provider, "--model", "a,b"]).exits(1);
        assert_has(&run.error(), &[reason]);
        assert_has(&run.json()["warnings"].to_string(), &[reason]);
    }
}

#[test]
fn a_reply_that_runs_out_of_context_compacts_and_an_empty_summary_is_asked_for_again() {
    let reason = "model_context_window_exceeded";
    for (provider, event) in [
        ("anthropic", json!({"type": "message_delta", "delta": {"stop_reason": reason}})),
        ("openai", json!({"choices": [{"finish_reason": reason}]})),
    ] {
        let mut b = Bench::new();
        let summary = say("<think>musing</think>notes 77");
        let model = b.model([list(), sse([event]), say(""), summary, say("done")]);
        assert_eq!(b.rune(&["--provider", provider]).exits(0).out, "done\n");
        assert!(model.last().body.contains("notes 77") && !model.last().body.contains("musing"));
    }
}

#[test]
fn the_tokens_of_a_broken_try_count() {
    let error = json!({"code": 503, "message": "overloaded, try again in 1ms"});
    let usage = json!({"input_tokens": 5000, "output_tokens": 900});
    on_each_wire(|b, wire| {
        let counted = match wire {
            Wire::Chat => {
                json!({"usage": {"prompt_tokens": 5000, "completion_tokens": 900}, "error": error})
            }
            Wire::Responses => {
                json!({"type": "response.failed", "response": {"usage": usage, "error": error}})
            }
            Wire::Messages => json!({"type": "message_start", "message": {"usage": usage}}),
            Wire::Gemini => {
                json!({"usageMetadata": {"promptTokenCount": 5000, "candidatesTokenCount": 900}})
            }
        };
        let broken = sse([counted, json!({"error": error})]);
        let _model = b.model([broken.clone(), say("done")]);
        assert_eq!(b.rune(&["--json"]).exits(0).json()["tokens"], 6010);
        let model = b.model([broken]);
        assert_eq!(b.rune(&["--json", "--token-budget", "9000"]).exits(3).json()["tokens"], 11_800);
        assert_eq!(model.requests().len(), 2);
    });
    let mut b = Bench::new();
    let uncounted = sse([delta(json!({"content": "x".repeat(40_000)})), json!({"error": error})]);
    let _model = b.model([uncounted, say("done")]);
    let tokens = b.rune(&["--json"]).exits(0).json()["usage"]["output_tokens"].take();
    assert_eq!(tokens, 10_010);
}
