//! The catalog of models, and whose word counts on a window or a price.

use super::*;

/// Whether a run of `model` compacts once a prompt has this many tokens.
fn compacts_at(b: &mut Bench, model: &str, tokens: u64, listing: Value) -> bool {
    b.write("long.txt", "some words\n".repeat(50));
    let _server = b.model_with(move |request| match request.number {
        _ if request.path.ends_with("/models") => document(listing.clone()),
        0 => Reply { input_tokens: Some(tokens), ..call("read_file", json!({"path": "long.txt"})) },
        _ => say("done"),
    });
    let events = b.rune(&["--jsonl", "--model", model]).exits(0).events();
    events.iter().any(|event| event["type"] == "compacting")
}

fn cost(b: &mut Bench, model: &str, tokens: u64) -> Option<f64> {
    let _server = b.model([Reply { input_tokens: Some(tokens), ..say("done") }]);
    let usd = b.rune(&["--json", "--model", model]).exits(0).json()["usage"]["cost_usd"].as_f64();
    usd.map(|usd| (usd * 1e6).round() / 1e6)
}

fn row(b: &Bench, id: &str) -> Value {
    let all = b.rune(&["models", "--json"]).exits(0).json();
    all.as_array().unwrap().iter().find(|model| model["id"] == id).cloned().unwrap_or_default()
}

#[test]
fn a_model_has_its_price_under_every_hosts_name() {
    let mut b = Bench::new();
    for name in [
        "claude-haiku-4-5",
        "claude-haiku-4-5-20251001",
        "claude-haiku-4-5@20251001",
        "claude-haiku-4-5@default",
        "anthropic/claude-haiku-4.5:nitro",
        "us-gov.anthropic.claude-haiku-4-5-20251001-v1:0",
        "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ] {
        assert_eq!(cost(&mut b, name, 1000), Some(0.00105), "{name}");
    }
    assert_eq!(cost(&mut b, "openai/gpt-4.1-2025-04-14", 1000), Some(0.00208));
    assert_eq!(cost(&mut b, "gpt-4o-2024-05-13", 1000), Some(0.00515), "its own price");
    for stranger in ["claude-haiku-4-5-tuned", "mistral-small:24b", "gpt-4", "é.-v1", "/"] {
        assert_eq!(cost(&mut b, stranger, 1000), None, "{stranger}");
    }
}

#[test]
fn a_long_prompt_has_the_higher_rate_and_the_users_price_wins() {
    let mut b = Bench::new();
    assert_eq!(cost(&mut b, "gemini-2.5-pro", 200_000), Some(0.2501));
    assert_eq!(cost(&mut b, "gemini-2.5-pro", 400_000), Some(1.00015));
    b.config("[prices.'gemini-2.5-pro']\ninput = 1\noutput = 0");
    assert_eq!(cost(&mut b, "google/gemini-2.5-pro", 400_000), Some(0.4));
}

#[test]
fn a_known_model_compacts_at_its_own_window_unless_the_user_set_one() {
    let mut b = Bench::new();
    assert!(compacts_at(&mut b, "unknown", 150_000, Value::Null));
    assert!(!compacts_at(&mut b, "gpt-4.1", 150_000, Value::Null));
    assert!(compacts_at(&mut b, "gpt-4.1", 1_000_000, Value::Null));
    assert!(compacts_at(&mut b, "gpt-4.1,gpt-4o", 150_000, Value::Null));
    b.config("context_window = 128000");
    assert!(compacts_at(&mut b, "gpt-4.1", 150_000, Value::Null));
    b.config("context_window = 500000");
    assert!(!compacts_at(&mut b, "gpt-4o", 150_000, Value::Null));
}

#[test]
fn the_providers_list_is_asked_before_a_compaction() {
    let mut b = Bench::new();
    b.set_env("RUNE_PROVIDER", "anthropic");
    let listing = json!({"data": [{"id": "claude-haiku-4-5", "max_input_tokens": 1_000_000}]});
    assert!(!compacts_at(&mut b, "claude-haiku-4-5", 190_000, listing));
    assert!(compacts_at(&mut b, "claude-haiku-4-5", 190_000, Value::Null));
}

#[test]
fn a_workspace_can_only_narrow_the_window() {
    let mut b = Bench::new();
    b.write("rune.toml", "context_window = 160000");
    assert!(compacts_at(&mut b, "gpt-4.1", 150_000, Value::Null));
    b.write("rune.toml", "context_window = 900000");
    assert!(compacts_at(&mut b, "gpt-4o", 150_000, Value::Null));
    let _model = b.model([say("done")]);
    assert_has(&b.rune(&["--json"]).exits(0).json()["warnings"].to_string(), &["context_window"]);
}

#[test]
fn a_large_window_takes_a_large_input_whole() {
    let mut b = Bench::new();
    let model = b.model([say("done")]);
    let input = "a line of a log\n".repeat(30_000);
    for (name, is_whole) in [("unknown", false), ("gpt-4.1", true)] {
        b.rune_with_stdin(&["--model", name], &*input).exits(0);
        assert_eq!(model.last().body.len() > input.len(), is_whole, "{name}");
    }
}

#[test]
fn claude_is_offered_no_more_than_it_can_write() {
    let mut b = Bench::new();
    let model = b.model([say("done")]);
    b.rune(&["--provider", "anthropic", "--model", "claude-3-5-haiku-latest"]).exits(0);
    assert_eq!(sent(&model, "/max_tokens"), [8192]);
}

#[test]
fn the_command_lists_the_catalog_under_the_provider_under_the_settings() {
    let mut b = Bench::new();
    let table = include_str!("../../agent/src/model/provider/known/models.tsv");
    let for_chat =
        table.lines().filter(|line| !line.starts_with('#') && !line.contains("embedding"));
    let run = b.rune(&["models", "--json"]).exits(0);
    assert_eq!((run.json().as_array().unwrap().len(), &*run.err), (for_chat.count(), ""));
    assert_eq!(row(&b, "gpt-4o")["context_window"], 128_000);
    assert_has(&b.rune(&["models"]).exits(0).out, &["LiteLLM"]);

    let pricing = json!({"prompt": "0.0000007", "completion": "0.000002"});
    let entry = json!({"id": "gpt-4o", "context_length": 64_000, "pricing": pricing});
    let _model = b.model([document(json!({"data": [entry]}))]);
    let listed = row(&b, "gpt-4o");
    assert_eq!(
        (&listed["context_window"], &listed["prices"]["input"]),
        (&json!(64_000), &json!(0.7))
    );

    b.config("context_window = 9000\n[prices.gpt-4o]\ninput = 7\noutput = 8");
    let own = row(&b, "gpt-4o");
    assert_eq!((&own["context_window"], &own["prices"]["input"]), (&json!(9000), &json!(7.0)));

    let _model = b.model([fail(401, json!({"message": KEY}))]);
    let run = b.rune(&["models", "--json"]).exits(0);
    assert!(run.err.contains("401") && !run.err.contains(KEY), "{}", run.err);
}
