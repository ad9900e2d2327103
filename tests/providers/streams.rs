//! Streams that are split, torn, stalled, endless or no streams at all.

use super::*;

const NO_RETRY: [&str; 3] = ["--json", "--max-retries", "0"];

fn endless(start: &str, filler: String) -> Reply {
    Reply { delivery: Delivery::Endless(filler), ..page("text/event-stream", start) }
}

#[test]
fn a_reply_split_at_every_byte_gives_the_exact_text() {
    on_each_wire(|b, _| {
        let text = "é 語\r\n🦀 data: \"x\"";
        let _model = b.model([Reply { delivery: Delivery::Bytewise, ..say(text) }]);
        assert_eq!(b.rune(&NO_RETRY).exits(0).json()["answer"], text);
    });
}

#[test]
fn a_torn_stream_is_tried_again_and_leaves_no_trace() {
    on_each_wire(|b, _| {
        let torn = Reply { delivery: Delivery::Torn, text: "first try, lost".into(), ..list() };
        let model = b.model([torn, say("whole")]);
        assert_eq!(b.rune(&[]).exits(0).out, "whole\n");
        assert_eq!(model.requests()[0].body, model.last().body);
    });
}

#[test]
fn a_kept_connection_that_closes_costs_no_retry() {
    let mut b = Bench::new();
    let dropped = || Reply { delivery: Delivery::Dropped, ..say("") };
    let _model = b.model([list(), dropped(), say("done")]);
    b.rune(&NO_RETRY).exits(0);
    let model = b.model([list(), dropped()]);
    assert_has(&b.rune(&NO_RETRY).exits(1).error(), &["broke"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn an_error_in_the_stream_is_classed_like_any_other() {
    on_each_wire(|b, wire| {
        let event = |code: &str| {
            let error = json!({"code": code, "message": "it went wrong"});
            sse([match wire {
                Wire::Responses => json!({"type": "response.failed", "response": {"error": error}}),
                Wire::Messages => json!({"type": "error", "error": error}),
                Wire::Chat | Wire::Gemini => json!({"error": error}),
            }])
        };
        let model =
            b.model([event("overloaded_error"), event("insufficient_quota"), say("too late")]);
        assert_has(&b.rune(&["--json"]).exits(1).error(), &["it went wrong"]);
        assert_eq!(model.requests().len(), 2);
    });
}

#[test]
fn keep_alives_are_no_progress() {
    on_each_wire(|b, wire| {
        let idle = match wire {
            Wire::Chat => delta(json!({"content": ""})),
            Wire::Responses => json!({"type": "response.in_progress"}),
            Wire::Messages => json!({"type": "ping"}),
            Wire::Gemini => json!({"candidates": [{"content": {"parts": [{"text": ""}]}}]}),
        };
        let _model = b.model([endless("", format!(": PROCESSING\n\ndata: {idle}\n\n"))]);
        b.set_env("RUNE_IDLE_TIMEOUT_SECS", 1);
        assert_has(&b.rune(&NO_RETRY).exits(1).error(), &["stalled"]);
    });
}

#[test]
fn a_web_page_is_a_clear_error() {
    on_each_wire(|b, _| {
        let html = "<!DOCTYPE html>\n<html>\n\n<title>Sign in</title>\n::error::forged</html>";
        for (status, advice) in [(200, "check `base_url`"), (502, "HTTP 502")] {
            let _model = b.model([Reply { status, ..page("text/html", html) }]);
            let error = b.rune(&NO_RETRY).exits(1).error();
            assert!(
                error.contains(advice) && error.contains("Sign in") && !error.contains('\n'),
                "{error}"
            );
        }
    });
}

#[test]
fn a_damaged_event_is_never_passed_over() {
    let mut b = Bench::new();
    let _model = b.model([page(
        "text/event-stream",
        format!("data: {{\"choices\": [\n\ndata: {}\n\n", stop()),
    )]);
    assert_has(&b.rune(&NO_RETRY).exits(1).error(), &["not JSON"]);
}

#[test]
fn endless_input_is_refused_in_bounded_memory() {
    let text = "x".repeat(1 << 18);
    for (reply, complaint) in [
        (endless("data: ", text.clone()), "8 MiB"),
        (endless("", format!("data: {text}\n")), "8 MiB"),
        (endless("", format!("data: {}\n\n", delta(json!({"content": text})))), "8 MiB"),
        (Reply { status: 500, ..endless("", text.clone()) }, "HTTP 500"),
    ] {
        let mut b = Bench::new();
        let _model = b.model([reply]);
        let run = b.rune(&NO_RETRY).exits(1);
        assert_has(&run.error(), &[complaint]);
        assert!(run.peak_mb < 100 && run.out.len() < 2000, "{} MB", run.peak_mb);
    }
}

#[test]
fn an_open_block_may_be_silent_for_longer_and_not_for_ever() {
    on_each_wire(|b, wire| {
        let opening = match wire {
            Wire::Chat => {
                delta(json!({"tool_calls": [{"id": "a", "function": {"name": "list_dir"}}]}))
            }
            Wire::Responses => {
                json!({"type": "response.output_item.added", "item": {"type": "reasoning"}})
            }
            Wire::Messages => {
                json!({"type": "content_block_start", "content_block": {"type": "thinking"}})
            }
            // It announces no block.
            Wire::Gemini => return,
        };
        let _model = b.model([endless(&format!("data: {opening}\n\n"), ": alive\n\n".into())]);
        b.set_env("RUNE_IDLE_TIMEOUT_SECS", 1);
        let run = b.rune(&NO_RETRY).exits(1);
        assert_has(&run.error(), &["stalled for 6 s"]);
        assert!(run.json()["duration_ms"].as_u64().unwrap() >= 6000);
    });
}
