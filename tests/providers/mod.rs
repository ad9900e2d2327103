//! Every provider, against scripted servers.

mod addresses;
pub mod clouds;
mod copilot;
mod cost;
mod dialects;
mod endpoints;
mod flaws;
mod flex;
mod gateways;
mod known;
mod network;
mod pace;
mod retries;
mod schema;
mod setup;
mod streams;
mod wires;

use crate::support::*;

fn list() -> Reply {
    call("list_dir", json!({"path": "."}))
}

/// An error that may be tried again at once.
fn hiccup(status: u16) -> Reply {
    fail(status, json!({"message": "try later"})).header("Retry-After", "0")
}

fn objection(message: &str) -> Reply {
    fail(400, json!({"message": message}))
}

fn document(json: Value) -> Reply {
    page("application/json", json.to_string())
}

/// A chat-completions chunk.
fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn stop() -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})
}

/// What each request has at a JSON pointer; null where it has nothing.
fn sent(model: &Server, pointer: &str) -> Vec<Value> {
    let found = |request: &Request| request.json().pointer(pointer).cloned().unwrap_or_default();
    model.requests().iter().map(found).collect()
}

/// One header of each request; empty where it has none.
fn headers(server: &Server, name: &str) -> Vec<String> {
    let found = |request: &Request| request.headers.get(name).cloned().unwrap_or_default();
    server.requests().iter().map(found).collect()
}

/// What a hook sees of Rune's variables in a run that ends well.
fn variables_of_a_hook(b: &Bench, settings: &str) -> String {
    let seen = b.outside.join("variables");
    b.config(&format!(
        "{settings}\n[[hooks.UserPromptSubmit]]\nhooks = [{{ type = 'command', command = 'env > {}' }}]",
        seen.display()
    ));
    b.rune(&[]).exits(0);
    b.read(seen)
}
