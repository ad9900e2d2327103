//! Going on after a kill, a signal or a failure.

use nix::sys::signal::Signal;

use super::*;

/// Starts a batch of six, and returns once three are done and two wait for a model that never
/// answers.
fn stuck_batch(b: &mut Bench) -> (Running, Server) {
    let model = b.model_with(|request| Reply { stalls: request.number >= 3, ..echo(request) });
    write_items(b, 0..6);
    let running = Running::start(b.command(&args(&["--jobs", "2"])));
    wait_for("five requests", || model.requests().len() == 5);
    (running, model)
}

#[track_caller]
fn assert_resumes_with(b: &mut Bench, requests: usize) {
    let model = b.model_with(echo);
    assert_eq!(batch(b, &["--resume"]).exits(0).json()["succeeded"], 6);
    assert_eq!(column(&rows(b), "id"), json!(["0", "1", "2", "3", "4", "5"]));
    assert_eq!(model.requests().len(), requests);
}

#[test]
fn a_kill_costs_only_the_items_in_flight() {
    let mut b = Bench::new();
    let (running, _model) = stuck_batch(&mut b);
    assert!(batch(&b, &["--resume"]).exits(2).error().contains("another batch"));
    running.signal(Signal::SIGKILL);
    running.finish();
    let before = b.read("out.jsonl");
    assert!(batch(&b, &[]).exits(2).error().contains("--resume"));
    assert_resumes_with(&mut b, 3);
    assert!(b.read("out.jsonl").starts_with(&before));
    assert_resumes_with(&mut b, 0);
}

#[test]
fn a_signal_records_the_items_in_flight_and_starts_no_more() {
    let mut b = Bench::new();
    let (running, _model) = stuck_batch(&mut b);
    running.signal(Signal::SIGTERM);
    let summary = running.finish().exits(143).json();
    assert_eq!((&summary["failed"], &summary["missing"]), (&json!(2), &json!(["5"])));
    assert_resumes_with(&mut b, 3);
}

#[test]
fn a_line_cut_anywhere_is_done_again_unless_it_is_whole() {
    let mut b = Bench::new();
    let _model = b.model([say("é")]);
    write_items(&b, 0..6);
    batch(&b, &["--resume"]).exits(0);
    let whole = b.read("out.jsonl");
    let (last_line, accent) =
        (whole.trim_end().rfind('\n').unwrap() + 1, whole.rfind('é').unwrap());
    for (length, requests) in
        [(whole.len() - 1, 0), (whole.len() - 2, 1), (accent + 1, 1), (last_line + 1, 1), (5, 6)]
    {
        b.write("out.jsonl", &whole.as_bytes()[..length]);
        assert_resumes_with(&mut b, requests);
    }
}

#[test]
fn a_file_that_holds_something_else_is_left_alone() {
    let b = Bench::new();
    write_items(&b, ["a"]);
    let cases = [
        ("notes", "line 1 is not a result"),
        (r#"{"id": "a", "name": "a"}"#, "line 1 is not a result"),
        ("{\"id\":\n{}\n", "line 1 is not a result"),
        ("{\"id\": \"a\", \"schema\": 2}\n", "upgrade Rune"),
    ];
    for (content, expected) in cases {
        b.write("out.jsonl", content);
        assert!(batch(&b, &["--resume"]).exits(2).error().contains(expected));
        assert_eq!(b.read("out.jsonl"), content);
    }
    assert_eq!(b.work.read_dir().unwrap().count(), 2);
}

#[test]
fn the_first_format_resumes_keeping_verdicts_and_redoing_errors_and_changed_items() {
    let mut b = Bench::new();
    let model = b.model([say("again")]);
    b.write("out.jsonl", include_str!("../samples/batch-results-1.jsonl"));
    write_items(&b, ["passed", "gave-up", "bad", "new"]);
    b.write("items.jsonl", b.read("items.jsonl") + r#"{"id": "edited", "name": "other"}"#);
    let summary = batch(&b, &["--resume", "--jobs", "1"]).exits(1).json();
    assert_eq!(model.requests().iter().map(prompt_of).collect::<Vec<_>>(), ["bad", "new", "other"]);
    assert_eq!((&summary["items"], &summary["failed"]), (&json!(5), &json!(1)));
    assert_eq!(
        column(&rows(&b), "id"),
        json!(["bad", "edited", "gave-up", "new", "passed", "removed"])
    );
}

const SCHEMA: &str = r#"{"type": "object", "required": ["ok"]}"#;

#[test]
fn results_from_other_gates_run_again_and_are_kept_aside() {
    let mut b = Bench::new();
    let model = b.model([say(r#"{"ok": false}"#)]);
    write_items(&b, ["a"]);
    batch(&b, &["--output-schema", SCHEMA]).exits(0);
    let first = b.read("out.jsonl");
    b.write("schema.json", "\u{feff}{\"required\": [\"ok\"],\r\n\"type\": \"object\"}");
    batch(&b, &["--resume", "--output-schema", "schema.json"]).exits(0);
    batch(&b, &["--resume", "--output-schema", "absent.json"]).exits(2);
    assert_eq!(model.requests().len(), 1);
    batch(&b, &["--resume", "--output-schema", SCHEMA, "--fail-if", ".ok | not"]).exits(1);
    assert_eq!(column(&rows(&b), "exit_code"), json!([4]));
    assert_eq!(b.read("out.jsonl.replaced"), first);
}

#[test]
fn a_result_that_names_no_gates_stays_unless_it_fails_todays() {
    let mut b = Bench::new();
    let model = b.model([say(r#"{"ok": true}"#)]);
    let sample = include_str!("../samples/batch-results-1.jsonl");
    write_items(&b, ["passed"]);
    for (output, requests) in [(r#"{"ok":true}"#, 0), (r#"{"ok":false}"#, 1), ("null", 2)] {
        b.write("out.jsonl", sample.replace(r#""output":null"#, &format!(r#""output":{output}"#)));
        let run = batch(&b, &["--resume", "--output-schema", SCHEMA, "--fail-if", ".ok == false"]);
        assert_eq!(run.exits(0).err.contains("older Rune"), requests == 0);
        assert_eq!(model.requests().len(), requests);
    }
}

#[test]
fn stored_digests_of_gates_still_match() {
    let mut b = Bench::new();
    let model = b.model([say("again")]);
    b.write("out.jsonl", include_str!("../samples/batch-results-1-gates.jsonl"));
    write_items(&b, ["a"]);
    let gates = ["--output-schema", SCHEMA, "--fail-if", ".ok | not", "--fail-on-denial"];
    batch(&b, &[&gates[..], &["--verify", "true", "--resume"]].concat()).exits(0);
    assert!(model.requests().is_empty());
}

#[test]
fn results_from_another_prompt_or_model_stay_with_a_warning() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    b.write("out.jsonl", include_str!("../samples/batch-results-1-task.jsonl"));
    write_items(&b, ["a", "b"]);
    for _ in 0..2 {
        assert!(!batch(&b, &["--resume"]).exits(0).err.contains("warning"));
    }
    let warning = ["another prompt or model are kept: 2"];
    assert_has(&batch(&b, &["--resume", "--model", "other"]).exits(0).err, &warning);
    let reworded = ["batch", "items.jsonl", "-p", "Rate {{name}}", "-o", "out.jsonl", "--resume"];
    assert_has(&b.rune_with_stdin(&reworded, "").exits(0).err, &warning);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_refused_key_or_a_spent_quota_halts_the_batch() {
    for refusal in [fail(401, json!("bad key")), fail(429, json!({"type": "insufficient_quota"}))] {
        let mut b = Bench::new();
        let model = b.model([say("ok"), say("ok"), refusal]);
        write_items(&b, 0..6);
        let run = batch(&b, &["--jobs", "1"]).exits(1);
        assert!(run.error().contains("halted"), "{}", run.error());
        assert_eq!(run.json()["missing"], json!(["3", "4", "5"]));
        assert_eq!(model.requests().len(), 3);
        assert_resumes_with(&mut b, 4);
    }
}

#[test]
fn a_full_disk_halts_the_batch() {
    let mut b = Bench::new();
    let _model = b.model_with(echo);
    write_items(&b, 0..6);
    let each = b.outside.join("each");
    std::fs::create_dir_all(each.join("1")).unwrap();
    std::os::unix::fs::symlink("/dev/full", each.join("1/response.txt")).unwrap();
    let run = batch(&b, &["--jobs", "1", "--output-dir", text(&each)]).exits(1);
    assert!(run.error().contains("No space left"), "{}", run.error());
    assert_eq!(run.json()["missing"], json!(["2", "3", "4", "5"]));
}
