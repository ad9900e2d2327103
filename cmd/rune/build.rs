//! Has the linker lay out the executable so that a run touches little of it.
//!
//! The kernel maps code 64 kB at a time, so a run that touches one function here and one there
//! pays, in page faults and in memory, for most of the executable. An optimised build is therefore
//! linked through `bench/startup.py`, which puts the functions that a run uses side by side.

use std::env;
use std::process::Command;

const ORDERING_SCRIPT: &str = "bench/startup.py";
/// Each must succeed for that script to work. Only GCC knows `-dumpspecs`, and takes `-wrapper`.
const ORDERING_NEEDS: [(&str, &str); 5] = [
    ("cc", "-dumpspecs"),
    ("git", "version"),
    ("openssl", "version"),
    ("python3", "-cimport ssl, sys; assert sys.version_info >= (3, 10)"),
    ("valgrind", "--version"),
];
const FIRST_GLIBC_WITH_PACKED_RELOCATIONS: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed={ORDERING_SCRIPT}");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and lld take these flags. A linker that the user chose, such as mold, may not.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = flags.contains("link") || !variable("RUSTC_LINKER").is_empty();
    if variable("PROFILE") != "release" || has_own_linker || variable("TARGET") != variable("HOST")
    {
        return;
    }
    order_functions(&variable("CARGO_MANIFEST_DIR"));
    lighten_loading();
}

fn order_functions(project: &str) {
    let is_met = |(program, question): &(&str, &str)| answer(program, question).is_some();
    if !ORDERING_NEEDS.iter().all(is_met) {
        println!(
            "cargo::warning=with gcc, git, openssl, python3 and valgrind, this build would start \
             a little faster and map less memory"
        );
    } else if !project.contains(',') {
        println!("cargo::rustc-link-arg-bins=-wrapper");
        println!("cargo::rustc-link-arg-bins=python3,-B,{project}/{ORDERING_SCRIPT}");
    }
}

fn lighten_loading() {
    // Unpacked, relocations are a megabyte that every start reads.
    if glibc_version() >= Some(FIRST_GLIBC_WITH_PACKED_RELOCATIONS) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // With the unwinder linked in, there is no libgcc_s to load.
    if answer("cc", "-print-file-name=libgcc_eh.a").is_some_and(|path| path.starts_with('/')) {
        println!(
            "cargo::rustc-link-arg-bins=-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state"
        );
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let version = answer("getconf", "GNU_LIBC_VERSION")?;
    let mut numbers = version.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn answer(program: &str, question: &str) -> Option<String> {
    let output = Command::new(program).arg(question).output().ok()?;
    if output.status.success() { String::from_utf8(output.stdout).ok() } else { None }
}
