//! The editor's panels for scheduled jobs and archived chats, in Chromium.

use super::browser::editing;
use super::webdriver::{CONTROL, Chromium};
use super::*;

#[test]
fn an_admin_schedules_a_job_and_a_user_follows_it_into_the_archive() {
    let (chromium, mut bench) = (Chromium::start(), Bench::new());
    let _model = bench.model([say("All is **well**.")]);
    let site = Site::start(&bench, "");
    site.team("");
    let (ann, uli) = (editing(&chromium, &site, "ann"), editing(&chromium, &site, "uli"));
    for browser in [&ann, &uli] {
        browser.click("#chat-menu");
        browser.press("Scheduled jobs…");
        browser.sees(".no-jobs", "no jobs");
    }
    ann.press("New job");
    ann.type_in("[name=name]", "<b>Digest</b>");
    ann.type_in("[name=prompt]", "Sum up");
    ann.type_in("[name=cron]", &format!("{CONTROL}a\u{e000}0 9 29 2"));
    ann.sees("#schedule-meaning", "Bad cron expression");
    ann.type_in("[name=cron]", " *");
    ann.sees("#schedule-meaning", "February");
    ann.press("Save");
    uli.sees(".jobs h3", "<b>Digest</b>");
    assert!(uli.text("dialog .jobs button").is_null());

    ann.press("Run now");
    uli.sees(".jobs [data-status]", "Succeeded");
    ann.press("Pause");
    uli.sees(".jobs", "Paused");
    ann.press("Edit");
    ann.type_in("[name=prompt]", "!");
    ann.press("Save");
    uli.sees(".jobs .said", "Sum up!");
    ann.press("Delete…");
    ann.press("Delete");
    uli.sees(".no-jobs", "no jobs");

    site.login("ann").post("/api/chat/archive", json!({"note_id": "team"})).ok();
    uli.click("dialog [aria-label=Close]");
    uli.click("#chat-menu");
    uli.press("Archived chats…");
    uli.sees("dialog .hit span", "Sum up");
    uli.click("dialog .hit");
    uli.sees("dialog .markdown strong", "well");
}
