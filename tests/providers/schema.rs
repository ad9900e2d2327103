//! `--output-schema` as the provider's own structured output.

use super::*;

const SCHEMA: &str = r#"{"type":"object","properties":{"ok":{"type":"boolean"}},"required":["ok"],"additionalProperties":false}"#;
const ANSWER: &str = r#"{"ok":true}"#;

/// Which requests asked the server to enforce the schema.
fn enforced(model: &Server) -> Vec<bool> {
    let pointer = match Wire::of(&model.last()) {
        Wire::Chat => "/response_format/json_schema/schema",
        Wire::Responses => "/text/format/schema",
        Wire::Messages => "/output_config/format/schema",
        Wire::Gemini => "/generationConfig/responseJsonSchema",
    };
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    sent(model, pointer).iter().map(|found| *found == schema).collect()
}

fn run(b: &Bench, model: &str) -> Run {
    b.rune(&["--json", "--output-schema", SCHEMA, "--model", model])
}

#[test]
fn every_wire_carries_the_schema() {
    on_each_wire(|b, _| {
        let model = b.model([list(), say(ANSWER)]);
        assert_eq!(run(b, "gpt-5").exits(0).json()["output"], json!({"ok": true}));
        assert_eq!(enforced(&model), [true, true]);
    });
}

#[test]
fn a_server_that_rejects_it_is_asked_without_and_the_answer_is_still_checked() {
    on_each_wire(|b, _| {
        for rejection in [objection("unknown field"), fail(500, json!("can't build a grammar"))] {
            let model = b.model([rejection, say(r#"{"ok":1}"#), say(ANSWER)]);
            assert_eq!(run(b, "gpt-5").exits(0).json()["output"], json!({"ok": true}));
            assert_eq!(enforced(&model), [true, false, false]);
        }
    });
}

#[test]
fn where_it_would_keep_the_model_from_its_tools_it_waits_for_a_repair() {
    let mut b = Bench::new();
    let model = b.model([list(), say("All fine."), say(ANSWER)]);
    run(&b, "qwen").exits(0);
    assert_eq!(enforced(&model), [false, false, true]);

    b.config("[policy]\nallowed_tools = []");
    let model = b.model([say(ANSWER)]);
    run(&b, "qwen").exits(0);
    assert_eq!(sent(&model, "/response_format/json_schema/strict"), [true]);
}

#[test]
fn a_request_that_had_no_schema_is_not_repeated_without_it() {
    let mut b = Bench::new();
    b.set_env("RUNE_PROVIDER", "gemini");
    let model = b.model([objection("no such model")]);
    run(&b, "gemini-2.5-pro").exits(1);
    assert_eq!(enforced(&model), [false]);
}
