//! Policy and confinement for untrusted commands. This crate knows nothing of models.
//!
//! `docs/concepts/sandbox.md` has the threat model, and `docs/architecture.md` a map of the modules.

#[cfg(not(all(
    target_os = "linux",
    target_endian = "little",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("Rune's sandbox supports Linux on x86-64 and aarch64 only");

mod capture;
mod cgroup;
mod command;
mod commands;
mod denial;
mod environment;
mod error;
mod grant;
mod hint;
mod link;
mod net;
mod paths;
mod plan;
mod policy;
mod pool;
mod progress;
mod protocol;
mod report;
mod sandbox;
mod shared;
mod symptoms;
mod sys;
mod toolchain;
mod warden;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use command::{Captured, Command, End, Finished, Limit, Program, Streams};
pub use denial::{Denial, DenialKind};
pub use error::{Error, FileError, HostError};
pub use grant::Grant;
pub use hint::{Hint, Wording};
pub use net::{HttpEntry, HttpRules, Route};
pub use paths::{Access, Entry, EntryKind, replace_file, repository_outside};
pub use policy::{Limits, Policy, Protection, Toolchain};
pub use progress::{News, Progress};
pub use report::{Finding, Mechanism, Report};
pub use sandbox::Sandbox;

/// Must be the first call in `main`. Hides this process's memory and environment from others of the
/// same user.
///
/// The sandbox starts the same executable again as its warden. In that process this never returns.
pub fn init() {
    let named_warden = std::env::args_os().next().is_some_and(|name| name == warden::NAME);
    if named_warden && std::env::var_os(warden::NAME).is_some() {
        let failed =
            warden::serve().is_err_and(|error| error.kind() != std::io::ErrorKind::UnexpectedEof);
        #[expect(clippy::exit, reason = "a warden must not go on to be Rune")]
        std::process::exit(failed.into());
    }
    // The kernel refuses only values other than 0 and 1.
    let _ = nix::sys::prctl::set_dumpable(false);
}

/// No critical section in this crate leaves its data half-changed, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
