//! Has the linker put the functions that every run uses side by side.
//!
//! The kernel maps code 64 kB at a time, so a run that touches one function here and one there pays, in page faults
//! and in memory, for most of the executable. `bench/startup.py` makes the list. A stale one only saves less.

use std::path::PathBuf;
use std::{env, fs, io};

const FUNCTIONS: &str = include_str!("startup.txt");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cmd/rune/startup.txt");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and lld take the script. A linker that the user chose, such as mold, may not.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = flags.contains("link") || !variable("RUSTC_LINKER").is_empty();
    if variable("PROFILE") != "release" || has_own_linker {
        return Ok(());
    }
    let sections: String =
        FUNCTIONS.lines().map(|name| format!(".text.{name} .text.unlikely.{name}\n")).collect();
    let script = PathBuf::from(variable("OUT_DIR")).join("startup.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.common : {{ *(\n{sections}) }} }} INSERT BEFORE .text;\n"),
    )?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
