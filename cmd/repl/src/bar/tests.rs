use proptest::prelude::*;
use rune_text::Colour;
use serde_json::{Value, json};

use super::*;

fn bar(settings: Value) -> BarSettings {
    serde_json::from_value(settings).unwrap()
}

fn busy() -> Readings {
    let usage =
        Usage { input_tokens: 2000, output_tokens: 50, cached_tokens: 1740, cost_usd: None };
    Readings {
        state: State::Receiving,
        task: None,
        conversation: "fix 日本".into(),
        elapsed: Some(Duration::from_millis(75_050)),
        model: "gpt-5".into(),
        provider: "openai".into(),
        effort: "high".into(),
        max_tokens: Some(8192),
        turn: usage,
        total: usage,
        context_tokens: 64_000,
        context_window: 128_000,
        pictures: Vec::new(),
    }
}

fn styles(line: &Line) -> Vec<Style> {
    line.cells().map(|cell| cell.style).collect()
}

#[test]
fn the_default_layout_at_each_width() {
    let drawn =
        |readings: &Readings, width| BarSettings::default().draw(readings, width).to_string();
    assert_eq!(
        [84, 72, 60, 50, 30, 20, 12].map(|width| drawn(&busy(), width)),
        [
            " ⢡ RECEIVING █▓▒░  gpt-5  high       cache 87%  1m15s  fix 日本      64.0k/128k     ",
            " ⢡ RECEIVING █▓▒░  gpt-5  high     cache 87%  1m15s      64.0k/128k     ",
            " ⢡ RECEIVING █▓▒░  gpt-5  high    1m15s      64.0k/128k     ",
            " ⢡ RECEIVING █▓▒░       1m15s      64.0k/128k     ",
            " ⢡ RECEIVING █▓▒░        1m15s",
            " ⢡ RECEIVING █▓▒░   ",
            " ⢡ REC… █▓▒░",
        ]
    );
    let fresh = Readings { model: "m".into(), context_window: 1000, ..Readings::default() };
    assert_eq!(drawn(&fresh, 40), "   IDLE █▓▒░  m            0/1.0k       ");
}

#[test]
fn elements_drop_in_the_fixed_order() {
    let names = "MaxTokens Conversation CacheGauge CachePct Provider Effort TokensSent ContextPct Model \
                 ContextGauge Elapsed Status";
    let marked =
        names.split(' ').zip('a'..).map(|(name, mark)| format!("  <{mark}{{{{ .{name} }}}}"));
    let bar = bar(json!({"layout": marked.collect::<String>()}));
    let marks = |width| -> String {
        bar.draw(&busy(), width)
            .to_string()
            .split('<')
            .skip(1)
            .filter_map(|part| part.chars().next())
            .collect()
    };
    let mut seen: Vec<_> = (8..200).rev().map(marks).collect();
    seen.dedup();
    assert_eq!(seen, (0..12).map(|gone| &"abcdefghijkl"[gone..]).collect::<Vec<_>>());
}

#[test]
fn a_task_stands_in_for_every_state_but_asking() {
    let bar = bar(json!({"layout": "{{ .Status }}"}));
    let drawn = |state| {
        bar.draw(&Readings { state, task: Some("round 2".into()), ..busy() }, 7).to_string()
    };
    assert_eq!([State::Executing, State::Asking].map(drawn), ["round 2", "ASKING "]);
}

#[test]
fn a_block_wears_its_states_colour_and_fades_into_the_bar() {
    let own = json!({"RECEIVING": {"attr": {"bg": "#102030"}, "animation": {"ch": "x", "attr": {"fg": "red"}}}});
    let layout =
        r#"{{ .Spinner }} {{ .Status | bg "lime" | italic }} █░  ░█ {{ .Model | bg "navy" }}"#;
    let line = bar(json!({"layout": layout, "status": own})).draw(&busy(), 25);
    assert_eq!(line.to_string(), "x RECEIVING █░  ░█ gpt-5 ");
    let (styles, block) = (styles(&line), Colour::Rgb([16, 32, 48]));
    assert_eq!(styles[0], Style::fg(Colour::RED).on(block));
    assert_eq!(styles[2], Style::fg(Colour::BLACK).on(block).with(anstyle::Effects::ITALIC));
    assert_eq!(
        [styles[1].bg, styles[11].bg, styles[14].bg],
        [block, block, Colour::GRAY].map(Some)
    );
    assert_eq!(
        [styles[12], styles[16]],
        [block, Colour::NAVY].map(|fg| Style::fg(fg).on(Colour::GRAY))
    );
    assert_eq!(styles[18].bg, Some(Colour::NAVY));
}

#[test]
fn a_gauge_fills_along_a_ramp_that_stands_still() {
    let bar = bar(
        json!({"layout": "{{ .ContextGauge }}", "gauge_width": 15, "gauge_start_rune": "[",
        "gauge_end_rune": "]", "context_gauge_fill_attrs": [{"bg": "#000000"}, {"bg": "#0000f0"}]}),
    );
    let half = bar.draw(&busy(), 15);
    let full = styles(&bar.draw(&Readings { context_tokens: 200_000, ..busy() }, 15));
    assert_eq!(half.to_string(), "[ 64.0k/128k  ]");
    assert_eq!(styles(&half)[..8], full[..8]);
    assert_eq!(
        [full[1].bg, full[7].bg, full[13].bg],
        [0, 120, 240].map(|blue| Some(Colour::Rgb([0, 0, blue])))
    );
    assert_eq!(styles(&half)[8].bg, Some(Colour::GRAY));
}

#[test]
fn a_picture_is_its_alt_text_and_never_drops() {
    let layout = r#"{{ .Model }}  {{ .Image | src "file:///a}}.png" | alt "ok" | width 3 | y_pixel_offset -3 }}|
{{ .Image | src "https://a.example/b" }}"#;
    assert_eq!(bar(json!({"layout": layout})).draw(&busy(), 9).to_string(), "  ok | × ");
}

#[test]
fn shaders_move_only_in_a_turn_and_spare_the_shades() {
    let still = BarSettings::default().draw(&busy(), 80);
    for name in ["blaze", "burn", "inferno", "shine", "pulse"] {
        let bar = bar(json!({"shader": name, "shader_loop": "1.5s"}));
        let at = |ms: u64| {
            bar.draw(&Readings { elapsed: Some(Duration::from_millis(ms)), ..busy() }, 80)
        };
        assert_ne!(styles(&at(75_050)), styles(&at(75_900)), "{name}");
        assert_eq!(at(75_050).to_string(), still.to_string());
        let kept = |line: &Line| -> Vec<_> {
            line.cells()
                .map(|cell| (cell.style.bg, cell.style.fg.filter(|_| cell.text == "▓")))
                .collect()
        };
        assert_eq!(kept(&at(75_050)) == kept(&still), name != "pulse", "{name}");
        assert_eq!(
            bar.draw(&Readings::default(), 80),
            BarSettings::default().draw(&Readings::default(), 80)
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_layout_is_refused_with_its_place_or_fills_the_row(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "{{", "}}", "|", "\"", " ", "  ", "日", "\u{3000}", "█░", "\t", "{{.Status}}", "{{ .Cache | bg red }}",
            "{{ .ShiftRight }}", "{{ .CacheGauge }}", "{{ .Spinner }}",
        ]), 0..10),
        width in 0usize..90,
    ) {
        match serde_json::from_value::<BarSettings>(json!({"layout": pieces.concat()})) {
            Ok(bar) => prop_assert_eq!(bar.draw(&busy(), width).width(), width),
            Err(error) => prop_assert!(error.to_string().starts_with("at column ")),
        }
    }
}
