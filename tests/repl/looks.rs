//! The screen: sizes, scrollback, the bar and the settings that style them.

use vt100::Color;

use super::*;

#[test]
fn every_line_reaches_the_scrollback_once_and_the_message_stays_pinned() {
    let mut b = Bench::new();
    let lines: String = (0..200).map(|number| format!("line {number}\n")).collect();
    let _model = b.model([say(&lines)]);
    let t = Terminal::sized(&b, &[], 40, 12);
    t.enter(&"a long question ".repeat(8)).ends_with("line 199");
    let shown: String = t
        .all()
        .lines()
        .filter(|row| row.starts_with("line"))
        .map(|row| format!("{row}\n"))
        .collect();
    assert_eq!(shown, lines);
    assert_eq!(
        t.rows()[..2],
        ["> a long question a long question a", "  long question a long question a long …"]
    );
    assert!(t.bar().contains("IDLE") && t.all().matches("IDLE").count() == 1);
    assert!(!t.screen(|screen| screen.alternate_screen()));
}

#[test]
fn twenty_columns_wide_characters_and_resizing_work() {
    let mut b = Bench::new();
    let _model = b.model([say("日本語のテキストは折り返されます end")]);
    let t = Terminal::sized(&b, &[], 20, 14);
    t.press("こんにちは世界の皆さん").shows("│ こんにちは世界の │\n│ 皆さん           │");
    assert_eq!(t.screen(|screen| screen.cursor_position()), (11, 8));
    t.enter("").ends_with("日本語のテキストは折\nり返されます end");
    assert_eq!(t.bar(), "   IDLE █▓▒░");
    t.resize(90, 20);
    t.shows("日本語のテキストは折り返されます end")
        .until("the bar", || t.bar().contains("110/128k"));
    for (columns, rows) in [(3, 2), (60, 20)] {
        t.resize(columns, rows);
        t.press("x");
    }
    t.shows("│ xx").until("the bar", || t.bar().contains("IDLE"));
}

#[test]
fn the_settings_style_the_chat_and_the_bar() {
    let mut b = Bench::new();
    let _model = b.model([Reply { cached_tokens: 87, ..say("styled") }]);
    b.set_env("COLORTERM", "truecolor");
    b.config(
        "assistant_msg_attr = { fg = '#102030', flags = 'italic' }\nuser_msg_background_attr = { bg = 'navy' }\n\
         input_box_frame_charset = 'ascii'\n[status_bar]\ngauge_width = '10'\nstatus.IDLE.attr.bg = 'tomato'\n\
         layout = '{{ .Status }}  {{ .Provider }}{{ .ShiftRight }}{{ .TokensSent }} hit {{ .Cache }}'",
    );
    let t = Terminal::sized(&b, &[], 40, 12);
    t.enter("go").ends_with("styled").shows("+--------");
    assert_eq!(t.bar(), "IDLE  openai                 100 hit 87%");
    let cell = |start: &str, column| {
        let row = t.rows().iter().position(|row| row.starts_with(start)).unwrap() as u16;
        t.screen(|screen| screen.cell(row, column).unwrap().clone())
    };
    assert!(cell("styled", 0).italic() && cell("styled", 0).fgcolor() == Color::Rgb(16, 32, 48));
    assert_eq!(
        [cell("> go", 39).bgcolor(), cell("IDLE", 0).bgcolor()],
        [Color::Idx(4), Color::Rgb(255, 99, 71)]
    );
}

#[test]
fn an_editors_file_sets_the_bar_too() {
    let mut b = Bench::new();
    let _model = b.model([say("ok")]);
    let settings =
        "extensions: {rune-agent: {config: {status_bar: {layout: 'mine {{ .Status }}'}}}}";
    let file = b.write(b.home.join("config.yaml"), settings);
    let t = Terminal::open(&b, &["--config", text(&file)]);
    assert!(t.enter("go").ends_with("ok").bar().starts_with("mine"));
}

#[test]
fn the_bar_and_the_colours_can_be_switched_off() {
    let mut b = Bench::new();
    let _model = b.model([say("`code`")]);
    b.set_env("NO_COLOR", "1");
    b.config("[status_bar]\nenabled = false");
    let t = Terminal::open(&b, &[]);
    assert!(t.enter("go").ends_with("code").bar().starts_with('╰'));
    assert!(!t.bytes().contains("\x1b[33m"));
}

#[test]
fn a_bad_setting_names_its_key_and_its_place_and_never_stops_pipe_mode() {
    for (setting, message) in [
        (
            "status_bar.layout = 'ab {{ .Modle }}'",
            "`status_bar.layout`: at column 4: `.Modle` is no element; the nearest is `.Model`",
        ),
        (
            "status_bar.layout = '{{ .Model | fg \"rde\" }}'",
            "`status_bar.layout`: at column 1: `rde` is no colour",
        ),
        (
            "status_bar.layout = '{{ .Model '",
            "`status_bar.layout`: at column 1: this `{{` has no `}}`",
        ),
        (
            "status_bar.status.IDLE.attr.bg = 'blurple'",
            "`status_bar.status.IDLE.attr.bg`: `blurple` is no colour",
        ),
        ("status_bar.status.IDEL.attr.bg = 'red'", "`IDEL` is not one of IDLE"),
        ("status_bar.shader_fps = 0", "`status_bar.shader_fps`: it is 0"),
        ("status_bar.shadr = 'pulse'", "the nearest valid one is `shader`"),
        ("user_msg_attr.flags = 'blod'", "`user_msg_attr.flags`: `blod` is not one of"),
    ] {
        let mut b = Bench::new();
        let _model = b.model([say("done")]);
        b.config(setting);
        let mut t = Terminal::start(&b, &[], 250, 10);
        t.exits(2);
        t.shows(".rune/rune.toml: ").shows(message);
        b.rune(&[]).exits(0);
    }
}
