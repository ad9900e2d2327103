//! The REPL, through a real pseudo-terminal and a terminal emulator.

mod chat;
mod commands;
mod confirm;
mod looks;
mod pictures;
mod saved;
mod terminal;

use self::terminal::Terminal;
use crate::support::*;

const CONFIRM: &str = "[policy]\nmode = 'confirm'\n";
const EXECUTE: &str = "Execute? [Y/n]";
const ADD: &str = "Add to the allowlist? [Y/n]";

fn settings(b: &Bench) -> String {
    b.read(b.home.join(".rune/rune.toml"))
}

fn write(path: impl AsRef<std::path::Path>, content: &str) -> Reply {
    call("write_file", json!({"path": path.as_ref(), "content": content}))
}
