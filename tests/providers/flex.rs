//! `--service-tier flex`.

use std::time::Duration;

use super::*;

const FLEX: [&str; 3] = ["--json", "--service-tier", "flex"];

/// A reply of a million tokens in, from this tier, in the format that the provider speaks.
fn served_in(provider: &str, tier: &str) -> Reply {
    let event = match provider {
        "openai" => json!({
            "service_tier": tier,
            "choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 0},
        }),
        "gemini" => json!({
            "candidates": [{"content": {"parts": [{"text": "ok"}]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1_000_000, "serviceTier": tier},
        }),
        _ => json!({"type": "response.completed", "response": {
            "status": "completed",
            "service_tier": tier,
            "output": [{"type": "message", "content": [{"type": "output_text", "text": "ok"}]}],
            "usage": {"input_tokens": 1_000_000, "output_tokens": 0},
        }}),
    };
    page("text/event-stream", format!("data: {event}\n\n"))
}

#[test]
fn the_tier_is_asked_for_and_the_reply_decides_the_price() {
    let fields = ["/service_tier", "/service_tier", "/serviceTier"];
    for (provider, field) in ["openai", "openai-responses", "gemini"].into_iter().zip(fields) {
        let mut b = Bench::new();
        b.config("[prices.scripted]\ninput = 4\noutput = 8");
        b.set_env("RUNE_PROVIDER", provider);
        let model = b.model([served_in(provider, "flex"), served_in(provider, "default")]);
        let cheap = b.rune(&FLEX).exits(0).json();
        assert_eq!((&cheap["usage"]["cost_usd"], &cheap["warnings"]), (&json!(2.0), &json!([])));
        let usual = b.rune(&FLEX).exits(0).json();
        assert_eq!(usual["usage"]["cost_usd"], 4.0);
        assert_has(&usual["warnings"].to_string(), &["the usual price"]);
        b.rune(&[]).exits(0);
        assert_eq!(json!(sent(&model, field)), json!(["flex", "flex", null]));
    }
}

#[test]
fn a_full_tier_is_tried_past_the_usual_retries_unless_they_were_lowered() {
    let mut b = Bench::new();
    let full = || (0..8).map(|number| hiccup([429, 503][number % 2]));
    let model = b.model(full().chain([hiccup(500), say("ok")]));
    b.rune(&FLEX).exits(0);
    assert_eq!(model.requests().len(), 10);

    let model = b.model(full());
    b.rune(&[&FLEX[..], &["--max-retries", "1"]].concat()).exits(1);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn waiting_in_the_queue_is_no_stall() {
    let mut b = Bench::new();
    let _model = b.model_with(|_| {
        std::thread::sleep(Duration::from_millis(1500));
        say("ok")
    });
    b.rune(&[&FLEX[..], &["--idle-timeout-secs", "1", "--max-retries", "0"]].concat()).exits(0);
}

#[test]
fn a_provider_with_no_such_tier_is_refused() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    b.config("service_tier = 'flex'\nprovider = 'anthropic'");
    assert_has(&b.rune(&["--json"]).exits(2).error(), &["flex tier"]);
    assert!(model.requests().is_empty());
}
