//! The harness: a scratch world for each test, and a scripted server.

mod bench;
mod git;
mod host;
mod process;
mod reply;
mod server;
mod wires;
mod yaml;

pub use bench::{Bench, CANARY, KEY, text};
pub use host::{Host, fail_with, not_covered, on};
pub use process::{Run, Running, is_running, unique_seconds, wait_for};
pub use reply::{Delivery, Reply, call, calls, fail, page, say, sh};
pub use serde_json::{Value, json};
pub use server::{Request, Server};
pub use wires::{SIGNATURE, Wire, on_each_wire, sse};
pub use yaml::{in_project, project_yaml};

#[track_caller]
pub fn assert_has(text: &(impl ToString + ?Sized), parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text:.5000}");
    }
}
