//! The tools that read and write files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use nix::sys::stat::Mode;

use crate::support::*;

/// What the model is told after these calls, made in one reply.
fn results<const N: usize>(b: &mut Bench, flags: &[&str], list: [(&str, Value); N]) -> [String; N] {
    let model = b.model([calls(list), say("ok")]);
    b.rune(flags).exits(0);
    model.results().try_into().unwrap()
}

fn patch(search: &str, replace: &str) -> (&'static str, Value) {
    ("apply_patch", json!({"path": "f", "search": search, "replace": replace}))
}

#[test]
fn mistakes_go_back_to_the_model() {
    let mut b = Bench::new();
    let [unknown, broken, missing, mistyped, absent, folder] = results(
        &mut b,
        &[],
        [
            ("no_such_tool", json!({})),
            ("read_file", json!("{not json")),
            ("read_file", json!({"file": "a"})),
            ("read_file", json!({"path": "a", "limit": "all"})),
            ("read_file", json!({"path": "absent"})),
            ("read_file", json!({"path": "."})),
        ],
    );
    assert!(unknown.contains("read_file, list_dir") && broken.contains("JSON object"));
    assert!(missing.contains("missing field `path`") && mistyped.contains("`limit`"));
    assert!(absent.contains("absent: No such file") && folder.starts_with("Error"));
}

#[test]
fn a_file_is_read_in_pages_that_add_up_to_it() {
    let mut b = Bench::new();
    let content: String = (1..=9000).map(|number| format!("línea {number}\n")).collect();
    b.write("f", &content);
    let model = b.model_with(|request| {
        match request.said_by("tool").last().map(|page| page.rsplit_once("offset=")) {
            None => call("read_file", json!({"path": "f"})),
            Some(Some((_, offset))) => {
                call("read_file", json!({"path": "f", "offset": offset.trim_end_matches(']')}))
            }
            Some(None) => say("ok"),
        }
    });
    b.rune(&[]).exits(0);
    assert!(model.results().iter().all(|page| page.len() <= 32 * 1024));
    assert_eq!(
        model.results().iter().map(|page| page.split('[').next().unwrap()).collect::<String>(),
        content
    );
}

#[test]
fn offset_and_limit_pick_lines() {
    let mut b = Bench::new();
    b.write("f", "a\nb\nc\nd");
    let read = |offset: i64, limit: u64| {
        ("read_file", json!({"path": "f", "offset": offset, "limit": limit}))
    };
    let pages = results(
        &mut b,
        &[],
        [read(2, 1), read(-2, 9), read(i64::MIN, 9), read(5, 1), read(i64::MAX, 1)],
    );
    let end = "[the file ends at line 4]";
    assert_eq!(pages, ["b\n[lines 2-2; read on with offset=3]", "c\nd", "a\nb\nc\nd", end, end]);
}

#[test]
fn long_lines_are_cut_between_characters() {
    let mut b = Bench::new();
    b.write("f", ["世".repeat(3_000_000).as_bytes(), b"\nnext \xff\n"].concat());
    b.config("max_line_bytes = 10");
    let [page] = results(&mut b, &[], [("read_file", json!({"path": "f"}))]);
    let cut = "世世世 [line cut; it has 9000001 bytes. For the rest: offset=1 column=10]";
    assert!(page.starts_with(&format!("{cut}\nnext \u{fffd}\n[not the exact text")), "{page}");
}

#[test]
fn pipes_and_devices_are_refused_without_blocking() {
    let mut b = Bench::new();
    nix::unistd::mkfifo(&b.work.join("pipe"), Mode::S_IRWXU).unwrap();
    symlink("/dev/zero", b.work.join(".gitignore")).unwrap();
    let [pipe, device, patched, search] = results(
        &mut b,
        &["-M"],
        [
            ("read_file", json!({"path": "pipe"})),
            ("read_file", json!({"path": "/dev/zero"})),
            ("apply_patch", json!({"path": "pipe", "search": "a", "replace": "b"})),
            ("search_files", json!({"pattern": "x"})),
        ],
    );
    assert!(
        [pipe, device, patched]
            .iter()
            .all(|result| result.starts_with("Error") || result.starts_with("DENIED"))
    );
    assert_eq!(search, "[no matches]");
}

#[test]
fn nothing_outside_the_grants_is_read_or_written() {
    let mut b = Bench::new();
    symlink(&b.secret, b.work.join("link")).unwrap();
    symlink(&b.outside, b.work.join("door")).unwrap();
    let model = b.model([
        calls([
            ("read_file", json!({"path": "link"})),
            ("read_file", json!({"path": "../outside/secret.txt"})),
            ("list_dir", json!({"path": "door"})),
            ("search_files", json!({"pattern": "canary", "path": "door"})),
            ("write_file", json!({"path": "door/new", "content": "x"})),
            ("apply_patch", json!({"path": "link", "search": "canary", "replace": "x"})),
            ("search_files", json!({"pattern": "canary"})),
        ]),
        say("ok"),
    ]);
    let denials = b.rune(&["--json", "-M"]).exits(0).json()["denials"].clone();
    assert_eq!(
        denials.as_array().unwrap().iter().filter(|denial| denial["kind"] == "path").count(),
        6,
        "{denials}"
    );
    assert!(
        !model.last().body.contains(CANARY) && !b.exists("door/new") && b.read("link") == CANARY
    );
}

#[test]
fn the_advice_for_a_new_file_lets_it_be_written() {
    for path in ["new.txt", "new/folder/file.txt"] {
        let mut b = Bench::new();
        let write = || [call("write_file", json!({"path": path, "content": "x"})), say("ok")];
        let _model = b.model(write());
        let denied = b.rune(&["--json"]).exits(0).json();
        let advice: Vec<&str> = denied["denials"][0]["fix"].as_str().unwrap().split(' ').collect();
        let _model = b.model(write());
        b.rune(&advice).exits(0);
        assert_eq!(b.read(path), "x");
    }
}

#[test]
fn a_listing_is_sorted_and_marks_kinds() {
    let mut b = Bench::new();
    b.write("b/inner", "");
    b.write("a", "");
    symlink("a", b.work.join("c")).unwrap();
    assert_eq!(results(&mut b, &[], [("list_dir", json!(""))]), ["a\nb/\nc@\n"]);
}

#[test]
fn a_search_sees_what_git_sees() {
    let mut b = Bench::new();
    for path in [
        ".ci/run",
        ".git/HEAD",
        "src/a.rs",
        "src/b.py",
        "src/gen/c.rs",
        "src/keep.log",
        "src/x.log",
        "target/d.rs",
    ] {
        b.write(path, "first\r\nthe needle\r\n");
    }
    b.write("blob", b"needle\0");
    b.write(".gitignore", "\u{feff}target/\r\n*.log\r\n");
    b.write("src/.gitignore", "/gen\n!keep.log\n");
    let [all, below, globbed, one, bad] = results(
        &mut b,
        &[],
        [
            ("search_files", json!({"pattern": "ne+dle$"})),
            ("search_files", json!({"pattern": "needle", "path": "src"})),
            ("search_files", json!({"pattern": "needle", "path": "src", "glob": "src/**/*.rs"})),
            ("search_files", json!({"pattern": "(?i)FIRST", "path": "./src/x.log"})),
            ("search_files", json!({"pattern": "("})),
        ],
    );
    assert_eq!(below, "src/a.rs:2:the needle\nsrc/b.py:2:the needle\nsrc/keep.log:2:the needle\n");
    assert_eq!(all, format!(".ci/run:2:the needle\n{below}"));
    assert_eq!(
        (globbed.as_str(), one.as_str()),
        ("src/a.rs:2:the needle\n", "src/x.log:1:first\n")
    );
    assert!(bad.contains("bad pattern"));
}

#[test]
fn a_search_stays_within_the_output_limit() {
    let mut b = Bench::new();
    b.write("many", "hit\n".repeat(10_000));
    b.write("long", format!("{0}needle{0}", "x".repeat(100_000)));
    b.config("max_tool_output_bytes = 1000");
    let [many, long] = results(
        &mut b,
        &[],
        [
            ("search_files", json!({"pattern": "hit"})),
            ("search_files", json!({"pattern": "needle"})),
        ],
    );
    assert!(
        many.len() <= 1000 && many.starts_with("many:1:hit\n") && many.contains("more matches")
    );
    assert!(long.len() < 600 && long.contains("xneedlex"));
}

#[test]
fn edits_keep_mode_line_endings_and_stray_bytes() {
    let mut b = Bench::new();
    let path = b.write("f", b"caf\xe9\r\none\r\ntwo\r\nlast\n");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    results(&mut b, &["-M"], [patch("one\ntwo", "1\n2\n3")]);
    assert_eq!(fs::read(&path).unwrap(), b"caf\xe9\r\n1\r\n2\r\n3\r\nlast\n");
    results(&mut b, &["-M"], [("write_file", json!({"path": "f", "content": "a\nb\n"}))]);
    assert_eq!(b.read("f"), "a\r\nb\r\n");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(b.work.read_dir().unwrap().count(), 1);
}

#[test]
fn a_failed_edit_says_what_is_there() {
    let mut b = Bench::new();
    let content =
        format!("{}def add(a, b):\n\treturn a - b\nx = 0\nother\nx = 0\n", "# filler\n".repeat(50));
    b.write("f", &content);
    let [indented, similar, twice, empty] = results(
        &mut b,
        &["-M"],
        [
            patch("def add(a, b):\n    return a - b", ""),
            patch("return a-b;", ""),
            patch("x = 0", ""),
            patch("", "x"),
        ],
    );
    assert!(
        indented.contains("52: \treturn a - b") && similar.contains("52: \treturn a - b"),
        "{indented}{similar}"
    );
    assert!(
        twice.contains("2 times") && twice.contains("53: x = 0") && twice.contains("55: x = 0")
    );
    assert!(empty.contains("write_file") && b.read("f") == content);
}

#[test]
fn calls_in_one_reply_keep_their_order() {
    let mut b = Bench::new();
    let read = || ("read_file", json!({"path": "d/f"}));
    let [_, first, _, second, _, third] = results(
        &mut b,
        &["-M", "--allow-command", "sleep"],
        [
            ("write_file", json!({"path": "d/f", "content": "1"})),
            read(),
            ("execute_cmd", json!({"cmd": "sleep 0.1; echo -n 2 >> d/f"})),
            read(),
            ("apply_patch", json!({"path": "d/f", "search": "12", "replace": "3"})),
            read(),
        ],
    );
    assert_eq!([first, second, third], ["1", "12", "3"]);
}

#[test]
fn a_megabyte_of_arguments_is_written_whole_and_logged_short() {
    let mut b = Bench::new();
    let content = "é".repeat(600_000);
    let _model = b.model([
        calls([
            ("write_file", json!({"path": "f", "content": content})),
            ("read_file", json!({"path": content})),
        ]),
        say("ok"),
    ]);
    let run = b.rune(&["--json", "-M"]).exits(0);
    assert!(
        b.read("f") == content
            && run.err.len() < 5000
            && run.out.len() < 20_000
            && run.peak_mb < 60
    );
    assert_eq!(run.json()["changed_files"], json!(["f"]));
}
