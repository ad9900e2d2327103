//! Hooks, through real commands and a web service on loopback.

mod calls;
mod conversation;
mod faults;
mod settings;
mod starlark;
mod web;

use crate::support::*;

/// One group with one command hook. `more` holds further keys, each after a comma.
fn hook(event: &str, matcher: &str, command: &str, more: &str) -> String {
    let command = json!(command);
    format!(
        "[[hooks.{event}]]\nmatcher = '{matcher}'\nhooks = [{{ type = 'command', command = {command}{more} }}]\n"
    )
}

/// A hook that prints this JSON.
fn answering(event: &str, answer: Value) -> String {
    hook(event, "*", &format!("echo '{answer}'"), "")
}

/// A hook that keeps its input for [`heard`].
fn listener(event: &str, matcher: &str) -> String {
    hook(event, matcher, "cat >> ~/heard", "")
}

fn heard(b: &Bench) -> Vec<Value> {
    b.read(b.home.join("heard")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn each(payloads: &[Value], key: &str) -> Value {
    payloads.iter().map(|payload| payload[key].clone()).collect()
}
