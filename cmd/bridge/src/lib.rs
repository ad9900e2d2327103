//! The MCP bridge: Rune's sandbox and a terminal window, offered to other agents. `docs/reference/mcp.md` is
//! its manual.

mod connect;
mod control;
mod processes;
mod rpc;
mod serve;
mod space;
mod terminal;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::unistd::{AccessFlags, access};
use rune_agent::Stop;

pub use connect::{Connect, connect};
pub use serve::serve;
pub use space::{Checkout, run_pane};
pub use terminal::terminal;

fn failed(error: anyhow::Error) -> Stop {
    Stop::Failed(format!("{error:#}"))
}

/// A relative folder on `PATH` would let the checkout supply the program.
fn find_program(name: &str) -> Option<PathBuf> {
    let runs = |file: &PathBuf| {
        file.is_absolute() && file.is_file() && access(file, AccessFlags::X_OK).is_ok()
    };
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
}

/// Looks until there is something, or `limit` is over.
async fn eventually<T, Look>(limit: Duration, mut look: impl FnMut() -> Look) -> Option<T>
where
    Look: Future<Output = Option<T>>,
{
    let started = Instant::now();
    loop {
        match look().await {
            None if started.elapsed() < limit => {}
            found => return found,
        }
        let pause = started.elapsed() / 4;
        tokio::time::sleep(pause.clamp(Duration::from_millis(2), Duration::from_millis(100))).await;
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
