//! The stream of events.

use std::io::Read;

use super::*;

#[test]
fn a_stream_starts_with_the_present_state() {
    let bench = Bench::new();
    let site = Site::start(&bench, "[notes]\nmodel = 'one, two'\nthinking = 'low'");
    let mut stream = site.team("text").listen("team");
    stream.until("status");
    let names = [
        "auth_result",
        "model_list",
        "note_list",
        "users_update",
        "goal_status",
        "system",
        "file_list",
        "history",
        "status",
    ];
    assert_eq!(each(&json!(stream.seen), "type"), json!(names));
    let models = &stream.seen[1];
    assert_eq!(
        json!([each(&models["models"], "id"), models["active"], models["thinking"]]),
        json!([["one", "two"], "one", "low"])
    );
    assert_eq!(stream.seen[6]["files"], json!([{"name": "plan.md", "public": false}]));
}

#[test]
fn saves_and_presence_reach_those_in_the_notebook() {
    let bench = Bench::new();
    let site = Site::start(&bench, "");
    let (ann, uli) = (site.team("text"), site.login("uli"));
    ann.post("/api/notes", json!({"name": "other"})).ok();
    let (mut here, mut elsewhere) = (ann.follow("team"), ann.follow("other"));
    let visitor = uli.follow("team&nickname=Uli");
    assert_eq!(
        here.until_one("users_update", |event| event["count"] == 2)["users"],
        json!(["Uli (uli)", "ann"])
    );
    drop(visitor);
    here.until_one("users_update", |event| event["count"] == 1);

    let saved = uli.put(PLAN, json!({"content": "two\nlines"})).ok();
    let event = here.until("file_content");
    assert_eq!(
        json!([event["content"], event["by"], event["revision"]]),
        json!(["two\nlines", "uli", saved["revision"]])
    );
    uli.put("/api/notes/other/files/a.md", json!({"content": "apart"})).ok();
    assert_eq!(elsewhere.until("file_content")["content"], "apart");
}

#[test]
fn a_page_that_reconnects_catches_up() {
    let bench = Bench::new();
    let site = Site::start(&bench, "");
    let last_id = site.team("text").follow("team").last_id;
    site.login("uli").put(PLAN, json!({"content": "missed"})).ok();
    drop(site);

    let site = Site::start(&bench, "");
    let mut stream = site.login("ann").with("Last-Event-ID", &last_id).listen("team");
    stream.until("status");
    assert_eq!(stream.all("file_content", "content"), json!(["missed"]));
}

#[test]
fn a_client_that_never_reads_is_dropped_alone() {
    let bench = Bench::new();
    let site = Site::start(&bench, "");
    let ann = site.team("text");
    let (mut stalled, mut reading) = (site.login("uli").follow("team"), ann.follow("team"));
    reading.until_one("users_update", |event| event["count"] == 2);
    let save = json!({"content": "a".repeat(1 << 20)});
    let was_dropped = (0..60).any(|_| {
        reading.seen.clear();
        ann.put(PLAN, save.clone()).ok();
        reading.until("file_content");
        reading.all("users_update", "count").as_array().unwrap().contains(&json!(1))
    });
    assert!(was_dropped);
    stalled.reader.read_to_end(&mut Vec::new()).unwrap();
}
