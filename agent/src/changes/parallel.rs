//! Shares the work on a tree's folders among threads. Nearly all of it is system calls.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::{Result, refuse};

const MAX_THREADS: usize = 4;
const MIN_FOLDERS_A_THREAD: usize = 8;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |it| it.get().min(MAX_THREADS)));

/// Gives the results in no particular order.
pub(super) fn each<F: Sync, R: Send>(
    folders: &[F],
    work: impl Fn(&F) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let take_turns = || -> Result<Vec<R>> {
        let mut results = Vec::new();
        while let Some(folder) = folders.get(next.fetch_add(1, Ordering::Relaxed)) {
            let result = work(folder).inspect_err(|_| next.store(folders.len(), Ordering::Relaxed));
            results.push(result?);
        }
        Ok(results)
    };
    let wanted = folders.len() / MIN_FOLDERS_A_THREAD;
    if wanted < 2 {
        return take_turns();
    }
    thread::scope(|scope| {
        let mut others = Vec::new();
        for _ in 1..wanted.min(*THREADS) {
            others.push(thread::Builder::new().spawn_scoped(scope, take_turns)?);
        }
        let mut results = take_turns()?;
        for other in others {
            results.extend(other.join().or_else(|_| refuse("a thread failed"))??);
        }
        Ok(results)
    })
}

/// Goes down a tree, one depth at a time. `work` also names the folders below the one that it gets.
pub(super) fn descend<F: Send + Sync, R: Send>(
    top: F,
    work: impl Fn(&F) -> Result<(R, Vec<F>)> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::new();
    let mut level = vec![top];
    while !level.is_empty() {
        let done = each(&level, &work)?;
        level.clear();
        for (result, below) in done {
            results.push(result);
            level.extend(below);
        }
    }
    Ok(results)
}
