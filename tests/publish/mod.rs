//! `rune publish`, against a real Gitea and against strict mocks of GitHub and GitLab.

mod batch;
mod comment;
mod examples;
pub mod gitea;
mod limits;
mod mock;
mod pr;
mod review;
mod site;
mod whereabouts;

use crate::support::*;
pub use site::{Kind, Site, on_each_forge};

pub fn finding(line: u32, title: &str) -> Value {
    json!({"file": "app.txt", "line": line, "severity": "high", "title": title, "body": format!("Why: {title}.")})
}

/// `value` with more fields.
pub fn with(mut value: Value, more: Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

fn answered(answer: &str) -> Value {
    json!({"schema": 1, "stop_reason": "FinalAnswer", "exit_code": 0, "answer": answer, "output": null})
}

fn reviewed(summary: &str, findings: &[Value]) -> Value {
    with(answered(""), json!({"output": {"summary": summary, "findings": findings}}))
}

/// What a receipt says happened to each item, such as `comment created`.
fn states(run: &Run) -> Vec<String> {
    let state = |item: &Value| format!("{} {}", item["kind"], item["state"]).replace('"', "");
    run.json()["items"].as_array().unwrap().iter().map(state).collect()
}
