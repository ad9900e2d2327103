//! What a run changed, and what a branch changed.
//!
//! This code is not confined, and the checkout is not vetted. So libgit2, which runs no hooks or
//! filter programs, sees only a git folder that was checked for links, and never the files around
//! it. Those are walked here and opened under the run's own policy.

mod branch_diff;
mod commit;
mod copy;
mod delivery;
mod dependencies;
mod editable;
mod ignore_rules;
mod index;
mod index_format;
mod landing;
mod large_diff;
mod left_out;
mod links;
mod node_packages;
mod parallel;
mod patch;
mod progress;
mod repo;
mod snapshot;
mod spares;
mod stamp;
mod store;
mod tracked;
mod tree;
mod unreviewed;
mod walk;
mod warnings;
mod worktree;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use branch_diff::{BranchDiff, FileDiff};
pub(crate) use delivery::around;
pub use landing::set_branch_aside;
pub(crate) use progress::{Fit, Note, Restoration, SavedWork, Survey, Tracker};
pub(crate) use snapshot::SharedSnapshot;
pub use snapshot::Snapshot;
pub(crate) use spares::Spares;
pub use unreviewed::Unreviewed;

use crate::base::interrupt::Interrupt;
use crate::report::outcome::Stop;

/// After a signal, the result is due within two seconds.
const GRACE: Duration = Duration::from_millis(1200);
/// How the C library words it.
const FULL_DISK: [&str; 2] = ["no space left on device", "quota exceeded"];

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Plain(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}", .0.message())]
    Git(git2::Error),
    #[error("git gave no reason; the disk may be full")]
    Unexplained,
    #[error(transparent)]
    Sandbox(#[from] rune_sandbox::Error),
}

impl From<git2::Error> for Error {
    /// libgit2 has no code for a full disk, and for many a failed write not even a message.
    fn from(error: git2::Error) -> Self {
        let message = error.message().to_lowercase();
        if message == "no error" {
            Self::Unexplained
        } else if FULL_DISK.iter().any(|words| message.ends_with(words)) {
            Self::Io(io::Error::new(io::ErrorKind::StorageFull, error.message()))
        } else {
            Self::Git(error)
        }
    }
}

impl Error {
    /// Names the file that the error is about.
    fn at(self, path: &Path) -> Self {
        let message = format!("{}: {self}", path.display());
        match self {
            Self::Io(error) => Self::Io(io::Error::new(error.kind(), message)),
            _ => Self::Plain(message),
        }
    }

    /// The end of a run, of this `kind` unless the disk is full.
    fn stop(self, kind: fn(String) -> Stop, what: &str) -> Stop {
        let stop = kind(format!("{what}: {self}"));
        match self {
            Self::Io(cause) => stop.caused_by(&cause),
            _ => stop,
        }
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Plain(reason.into()))
}

/// A thread can't be cancelled, so long work asks whether it is still wanted.
#[derive(Clone, Default)]
struct Cancel(Arc<AtomicBool>);

impl Cancel {
    fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { refuse("interrupted") } else { Ok(()) }
    }
}

/// Does file work on another thread. A signal leaves it a moment to finish, then a moment to clean
/// up.
async fn off_thread<T: Send + 'static>(
    interrupt: &Interrupt,
    work: impl FnOnce(&Cancel) -> T + Send + 'static,
) -> Result<T> {
    tokio::select! {
        done = to_its_end(interrupt, GRACE / 2, work) => done,
        () = after_signal(interrupt, GRACE) => refuse("interrupted"),
    }
}

/// The same for work that must not go on unseen. It is asked to stop once `grace` has passed after
/// a signal, and is always waited for.
async fn to_its_end<T: Send + 'static>(
    interrupt: &Interrupt,
    grace: Duration,
    work: impl FnOnce(&Cancel) -> T + Send + 'static,
) -> Result<T> {
    let cancel = Cancel::default();
    let watched = cancel.clone();
    let mut thread = tokio::task::spawn_blocking(move || work(&watched));
    let done = tokio::select! {
        done = &mut thread => done,
        () = after_signal(interrupt, grace) => {
            cancel.0.store(true, Ordering::Relaxed);
            thread.await
        }
    };
    done.or_else(|error| refuse(error.to_string()))
}

async fn after_signal(interrupt: &Interrupt, wait: Duration) {
    let _signal = interrupt.guard(std::future::pending::<()>()).await;
    tokio::time::sleep(wait).await;
}
