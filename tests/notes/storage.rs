//! Databases from other versions, and a second server.

use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use super::*;

fn database(bench: &Bench, sql: &str) -> Connection {
    bench.write(on_disk(bench, "team/markdown/plan.md"), "open");
    bench.write(on_disk(bench, "team/markdown/salaries.md"), CANARY);
    let db = Connection::open(bench.home.join(".rune/chat.db")).unwrap();
    db.execute_batch(sql).unwrap();
    db
}

/// All samples hold the same notebooks and chat.
fn opens_whole(bench: &mut Bench) {
    let model = bench.model([say("ok")]);
    let site = Site::start(bench, "[notes]\nmodel = 'one,two'");
    let ann = site.login("ann");
    let notes = &ann.get("/api/notes").ok()["notes"];
    assert_eq!(
        json!([each(notes, "id"), each(notes, "icon")]),
        json!([["empty", "team"], [null, "📓"]])
    );
    assert_eq!(site.stranger().get("/raw/team/plan.md").body, "open");
    assert_eq!(site.stranger().get("/raw/team/salaries.md").status, 404);
    let session = ann.session("team");
    assert_eq!(json!([session["current_model"], session["thinking"]]), json!(["two", "high"]));
    assert_eq!(each(&session["history"], "content"), json!(["We ship on Tuesday", "Noted."]));
    assert_eq!(each(&session["history"], "tokens_in"), json!([null, 100]));

    let mut stream = ann.follow("team");
    chat(&ann, "when?");
    assert_eq!(stream.until("chat_done")["message"]["content"], "ok");
    assert!(model.last().body.contains("We ship on Tuesday"));
    ann.post("/api/notes", json!({"name": "new"})).ok();
    ann.patch("/api/notes/team", json!({"name": "crew", "thinking": "low"})).ok();
    assert_eq!(ann.session("crew")["history"].as_array().unwrap().len(), 4);
}

#[test]
fn the_originals_database_opens_whole() {
    let mut bench = Bench::new();
    let db = database(&bench, include_str!("../samples/chat-0.sql"));
    opens_whole(&mut bench);
    let rows = "SELECT (SELECT count(*) FROM user_sessions) + (SELECT count(*) FROM oauth_tokens)";
    assert_eq!(db.query_row(rows, [], |row| row.get::<_, u32>(0)).unwrap(), 2);
}

#[test]
fn an_old_database_is_backed_up_as_it_was_and_a_new_one_is_not() {
    let layout = |db: &Connection| -> String {
        let sql =
            "SELECT (SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name))
            || (SELECT group_concat(content) FROM messages)";
        db.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    for (version, sample) in
        [(0, include_str!("../samples/chat-0.sql")), (1, include_str!("../samples/chat-1.sql"))]
    {
        let bench = Bench::new();
        let db = database(&bench, sample);
        let before = layout(&db);
        drop(Site::start(&bench, ""));
        drop(Site::start(&bench, ""));
        let backup = bench.home.join(format!(".rune/chat.db.v{version}.bak"));
        assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(layout(&Connection::open(backup).unwrap()), before);
        assert_ne!(layout(&db), before);
        assert!(!bench.exists(bench.home.join(".rune/chat.db.v2.bak")));
    }
    let bench = Bench::new();
    drop(Site::start(&bench, ""));
    assert!(!bench.exists(bench.home.join(".rune/chat.db.v0.bak")));
}

#[test]
fn the_first_versions_database_opens_whole() {
    opens_with_its_job_and_token(include_str!("../samples/chat-1.sql"));
}

#[test]
fn the_second_versions_database_opens_whole() {
    opens_with_its_job_and_token(include_str!("../samples/chat-2.sql"));
}

#[test]
fn a_request_that_the_first_version_left_unanswered_is_not_sent_again() {
    let mut bench = Bench::new();
    let stuck = r#",{"role":"user","text":"ann: poison"}],"task""#;
    let sample = include_str!("../samples/chat-1.sql").replace(r#"],"task""#, stuck);
    assert!(sample.contains("poison"));
    database(&bench, &sample);
    let model = bench.model([say("ok")]);
    assistant::ask(&Site::start(&bench, "").login("ann"), "hello");
    assert_eq!(model.last().said_by("user"), ["ann: We ship on Tuesday", "ann: hello"]);
}

fn opens_with_its_job_and_token(sample: &str) {
    let mut bench = Bench::new();
    database(&bench, sample);
    opens_whole(&mut bench);
    let jobs = &Site::start(&bench, "").login("ann").get("/api/notes/crew/jobs").ok()["jobs"];
    assert_eq!(
        json!([each(jobs, "name"), each(jobs, "status")]),
        json!([["Digest"], ["succeeded"]])
    );
    let site = Site::start(&bench, "");
    assert!(
        mcp::use_tool(&mcp::bearer(&site, "rune_pat_sample"), "list_notebooks", json!({})).is_ok()
    );
}

#[test]
fn a_newer_or_broken_database_is_refused_and_left_alone() {
    let bench = Bench::new();
    database(&bench, "PRAGMA user_version = 99");
    assert!(
        bench
            .rune(&["notes", "--port", "0"])
            .exits(2)
            .err
            .contains("version 99, from a newer Rune")
    );
    let file = bench.write(bench.home.join(".rune/chat.db"), "no database".repeat(100));
    assert!(bench.rune(&["notes", "--port", "0"]).exits(1).err.contains("chat.db"));
    assert_eq!(bench.read(file), "no database".repeat(100));
}

#[test]
fn a_second_server_is_refused() {
    let (bench, other) = (Bench::new(), Bench::new());
    let site = Site::start(&bench, "");
    assert!(bench.rune(&["notes", "--port", "0"]).exits(1).err.contains("another `rune notes`"));
    assert!(
        other
            .rune(&["notes", "--port", &site.port.to_string()])
            .exits(1)
            .err
            .contains("can't listen")
    );
}
