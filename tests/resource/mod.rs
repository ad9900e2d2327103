//! The Concourse resource type.

mod check;
pub mod concourse;
mod get;
mod pipelines;
mod publish;
mod put;
mod settings;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// A script as Concourse starts it: by its own name, in `/`, with no `RUNE_*` settings of the
/// bench's.
fn script(bench: &Bench, name: &str, folder: Option<&Path>) -> Command {
    let link = bench.home.join(name);
    if !link.exists() {
        std::os::unix::fs::symlink(Bench::binary(), &link).unwrap();
    }
    let mut command = bench.program(link);
    command.args(folder).current_dir("/");
    command
}

fn call_script(bench: &Bench, name: &str, folder: Option<&Path>, request: Value) -> Run {
    Running::start(script(bench, name, folder)).feed(request.to_string()).finish()
}

fn source(model: &Server, more: Value) -> Value {
    let mut source = json!({"api_key": KEY, "base_url": model.url("/v1"), "model": "scripted"});
    source.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    source
}

fn check(bench: &Bench, source: &Value, version: &Value) -> Run {
    call_script(bench, "check", None, json!({"source": source, "version": version}))
}

/// The bench's workspace is the put's folder.
fn put(bench: &Bench, source: &Value, params: Value) -> Run {
    call_script(bench, "out", Some(&bench.work), json!({"source": source, "params": params}))
}

/// Into the folder `got` of the bench's workspace, which is emptied first.
fn get(bench: &Bench, source: &Value, version: &Value, params: Value) -> Run {
    let folder = bench.work.join("got");
    let _ = fs::remove_dir_all(&folder);
    call_script(
        bench,
        "in",
        Some(&folder),
        json!({"source": source, "version": version, "params": params}),
    )
}

fn put_version(bench: &Bench, source: &Value) -> Value {
    put(bench, source, json!({"prompt": "go"})).exits(0).json()["version"].take()
}

fn metadata(run: &Run, name: &str) -> String {
    let fields = run.json()["metadata"].as_array().unwrap().clone();
    fields.iter().find(|field| field["name"] == name).unwrap()["value"].as_str().unwrap().into()
}

/// A failed step replies nothing, and its log has each of these.
#[track_caller]
fn fails(run: Run, code: i32, words: &[&str]) -> Run {
    let run = run.exits(code);
    assert_eq!(run.out, "");
    words
        .iter()
        .for_each(|word| assert!(run.err.contains(word), "no {word:?} in: {:.3000}", run.err));
    run
}

/// Text that hardly compresses.
fn noise(bytes: usize) -> String {
    let digest =
        |n: usize| ring::digest::digest(&ring::digest::SHA256, &n.to_be_bytes()).as_ref().to_vec();
    (0..).flat_map(digest).take(bytes).map(|byte| char::from(b'0' + byte % 64)).collect()
}
