//! What a run costs, and the cap on it.

use super::*;

/// With these, a scripted reply that has nothing cached costs two dollars.
const PRICES: &str = "[prices.scripted]\ninput = 10000\noutput = 100000\ncached_input = 5000";

#[test]
fn prices_give_the_cost_and_the_cap_stops_the_run() {
    on_each_wire(|b, _| {
        b.config(PRICES);
        let _model = b.model([Reply { cached_tokens: 50, ..list() }]);
        let result = b.rune(&["--json", "--max-cost-usd", "3"]).exits(3).json();
        assert_eq!(
            (&result["stop_reason"], &result["usage"]["cost_usd"]),
            (&json!("CostLimit"), &json!(3.5))
        );
    });
}

#[test]
fn a_cap_without_a_price_for_every_model_calls_none() {
    let mut b = Bench::new();
    let model = b.model([say("done")]);
    b.config(PRICES);
    assert_has(
        &b.rune(&["--json", "--max-cost-usd", "1", "--model", "scripted,other"]).exits(2).error(),
        &["other"],
    );
    b.config(&format!("{PRICES}\n[models]\ncompact = 'small'"));
    assert_has(&b.rune(&["--json", "--max-cost-usd", "1"]).exits(2).error(), &["small"]);
    assert!(model.requests().is_empty());
}

#[test]
fn openrouter_reports_the_cost_itself() {
    let mut b = Bench::new();
    let made = delta(
        json!({"tool_calls": [{"id": "x", "function": {"name": "list_dir", "arguments": "{}"}}]}),
    );
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25});
    let model = b.model([sse([made, stop(), json!({"usage": usage})])]);
    let result =
        b.rune(&["--json", "--provider", "openrouter", "--max-cost-usd", "0.6"]).exits(3).json();
    assert_eq!((&result["usage"]["cost_usd"], model.requests().len()), (&json!(0.75), 3));
}

#[test]
fn a_reply_that_cannot_be_priced_stops_a_capped_run() {
    let mut b = Bench::new();
    let model = b.model([list()]);
    let run = b.rune(&["--json", "--provider", "openrouter", "--max-cost-usd", "1"]).exits(1);
    assert_has(&run.error(), &["max_cost_usd"]);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn writing_to_the_cache_has_its_own_price() {
    let mut b = Bench::new();
    b.config(&format!("{PRICES}\ncache_write = 20000"));
    let usage = json!({"prompt_tokens": 100, "prompt_tokens_details": {"cache_write_tokens": 50}});
    let _model =
        b.model([sse([delta(json!({"content": "done"})), stop(), json!({"usage": usage})])]);
    assert_eq!(b.rune(&["--json"]).exits(0).json()["usage"]["cost_usd"], 1.5);
}
