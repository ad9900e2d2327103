//! `.Image` in the bar. The emulator draws no picture, so the tests answer for the terminal and
//! read the commands that it gets.

use base64::prelude::*;

use super::*;

const QUESTION: &str = "\x1b_Ga=q";
const YES: &str = "\x1b_Gi=1;OK\x1b\\";
const RED: [u8; 4] = [255, 0, 0, 255];
const BLUE: [u8; 4] = [0, 0, 255, 255];

/// One row, red on the left and blue on the right.
fn flag(width: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, 1);
    encoder.set_color(png::ColorType::Rgb);
    let row = [&RED[..3], &BLUE[..3]].map(|colour| colour.repeat(width as usize / 2)).concat();
    encoder.write_header().unwrap().write_image_data(&row).unwrap();
    bytes
}

fn layout(source: &str, directives: &str) -> String {
    format!(
        "status_bar.layout = '{{{{ .Status }}}}  {{{{ .Image | src \"{source}\" | alt \"ok\" {directives} }}}}.'"
    )
}

fn file(b: &Bench, name: &str, bytes: Vec<u8>) -> String {
    format!("file://{}", b.write(name, bytes).display())
}

/// 40 by 12 cells, each taken as 8 by 16 pixels.
fn drawing_terminal(b: &Bench) -> Terminal {
    let t = Terminal::sized(b, &[], 40, 12);
    t.until("the question", || t.bytes().contains(QUESTION)).press(YES);
    t
}

/// Where the cursor was last put, and the command.
fn last_command(t: &Terminal, action: &str) -> (String, String) {
    let start = format!("\x1b_Ga={action},");
    t.until(&start, || {
        t.bytes().rsplit_once(&start).is_some_and(|(_, rest)| rest.contains("\x1b\\"))
    });
    let bytes = t.bytes();
    let (before, rest) = bytes.rsplit_once(&start).unwrap();
    (before.rsplit("\x1b[").next().unwrap().into(), rest.split('\x1b').next().unwrap().into())
}

#[test]
fn a_picture_takes_the_place_of_its_alt_text_and_is_gone_at_the_end() {
    let mut b = Bench::new();
    let _model = b.model([say(&"line\n".repeat(30))]);
    b.config(&layout(&file(&b, "a.png", flag(2)), ""));
    let mut t = drawing_terminal(&b);
    t.until("the alt text to go", || t.bar() == "IDLE    .");
    let (_, sent) = last_command(&t, "t");
    let (keys, pixels) = sent.split_once(';').unwrap();
    assert_has(keys, &["f=32,s=16,v=8,", "q=2"]);
    let row = [RED.repeat(8), BLUE.repeat(8)].concat();
    assert_eq!(BASE64_STANDARD.decode(pixels).unwrap(), row.repeat(8));
    let id = keys.split(',').find(|key| key.starts_with("i=")).unwrap();
    assert_eq!(last_command(&t, "p"), ("12;7H".into(), format!("{id},p=1,q=2,X=0,Y=4,z=0,C=1;")));

    t.enter("go").ends_with("line").shows("> go");
    t.leave();
    let bytes = t.bytes();
    assert_eq!(bytes.matches("\x1b_Ga=t").count(), 1);
    assert!(bytes.rsplit("\x1b_G").next().unwrap().starts_with(&format!("a=d,{id},q=2,d=I;")));
}

#[test]
fn the_directives_size_and_move_a_fetched_picture() {
    let server = Server::start(|request| match request.path.as_str() {
        "/moved" => Reply { status: 302, ..page("text/plain", "").header("Location", "/a.png") },
        _ => page("image/png", flag(2)),
    });
    for (directives, size, cell, place) in [
        ("| fit fill | y_pixel_offset -3 | z_index -1", "s=16,v=16", "11;7H", "X=0,Y=13,z=-1"),
        ("| width 3 | x_offset 2 | x_pixel_offset 5", "s=24,v=12", "12;8H", "X=5,Y=2"),
        ("| width 9 | height 2 | y_offset -1", "s=64,v=32", "10;3H", "X=4,Y=0"),
        (r#"| width "100%" | x_offset "50%" | fit fill"#, "s=320,v=16", "12;1H", "X=0,Y=0"),
        ("| height 99 | fit fill | y_offset 5 | overflow", "s=16,v=192", "1;7H", "X=0,Y=0"),
    ] {
        let mut b = Bench::new();
        let _model = b.model([say("ok")]);
        b.config(&layout(&server.url("/moved"), directives));
        let t = drawing_terminal(&b);
        let (cursor, placed) = last_command(&t, "p");
        assert_has(&format!("[{cursor} {placed}"), &[&format!("[{cell}"), place]);
        assert_has(&last_command(&t, "t").1, &[size]);
    }
}

#[test]
fn a_bad_picture_leaves_its_alt_text_and_a_warning() {
    let mut b = Bench::new();
    let _model = b.model([say("ok")]);
    let server = Server::start(|request| match request.path.as_str() {
        "/large.png" => page("image/png", vec![0; 3 << 20]),
        _ => fail(404, json!("no")),
    });
    for (source, problem) in [
        (file(&b, "text.png", b"no picture".into()), "not a whole PNG"),
        (file(&b, "cut.png", flag(2)[..45].into()), "not a whole PNG"),
        (file(&b, "wide.png", flag(2050)), "2048 pixels"),
        (file(&b, "large.png", vec![0; 3 << 20]), "2 MiB"),
        (format!("file://{}/none.png", b.work.display()), "No such file"),
        (format!("file://{}", b.work.display()), "not a regular file"),
        (server.url("/large.png"), "2 MiB"),
        (server.url("/a.png?key=hidden"), "`a.png`: the server answered 404"),
    ] {
        b.config(&layout(&source, ""));
        let t = Terminal::open(&b, &[]);
        t.press(YES).shows("warning: can't show the picture").shows(problem);
        assert_eq!(t.bar(), "IDLE  ok.");
    }
}

#[test]
fn nothing_is_fetched_for_a_terminal_that_cannot_draw_or_for_a_workspaces_file() {
    let server = Server::scripted([page("image/png", flag(2))]);
    for is_users in [true, false] {
        let mut b = Bench::new();
        let _model = b.model([say("done")]);
        let settings = layout(&server.url("/a.png"), "");
        b.write(if is_users { &b.home } else { &b.work }.join(".rune/rune.toml"), settings);
        let mut t = Terminal::open(&b, &[]);
        t.press(if is_users { "\x1b_Gi=1;ENOTSUP\x1b\\" } else { YES });
        t.enter("go").ends_with("done").shows("> go");
        assert_eq!(t.bar() == "IDLE  ok.", is_users);
        t.leave();
        assert_eq!(t.bytes().matches("\x1b_G").count(), usize::from(is_users));
    }
    assert!(server.requests().is_empty());
}
