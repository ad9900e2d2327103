//! Changes a checkout's index as git does: under `index.lock`, and all at once.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use git2::{Index, IndexEntry};
use tempfile::TempPath;

use super::repo::Repo;
use super::stamp::Stamp;
use super::{Cancel, Result, refuse};

/// A lock that has stood for this long is taken to be left over.
const MAX_LOCK_AGE: Duration = Duration::from_secs(10);
/// For a lock that keeps changing hands.
const MAX_WAIT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(10);

/// A path's new entry, or `None` to remove it.
#[derive(Debug)]
pub(super) struct Edit {
    pub(super) path: PathBuf,
    pub(super) entry: Option<IndexEntry>,
}

pub(super) fn apply(index: &mut Index, edits: &[Edit]) -> Result<()> {
    for edit in edits {
        match &edit.entry {
            Some(entry) => index.add(entry)?,
            None => index.remove_path(&edit.path)?,
        }
    }
    Ok(())
}

/// While it lasts, neither git nor another run commits in the checkout.
pub(super) struct IndexLock<'a> {
    repo: &'a Repo,
    _file: TempPath,
}

/// A whole new index, which is not yet in use.
pub(super) struct Draft {
    file: TempPath,
    target: PathBuf,
}

impl<'a> IndexLock<'a> {
    /// `repo` must not have read its index yet.
    pub(super) fn take(repo: &'a Repo, cancel: &Cancel) -> Result<Self> {
        let path = repo.git.path().join("index.lock");
        let started = Instant::now();
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self { repo, _file: TempPath::try_from_path(path)? }),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(super::Error::Io(error).at(&path)),
            }
            if age(&path) > Some(MAX_LOCK_AGE) || started.elapsed() > MAX_WAIT {
                return refuse(format!(
                    "the index is locked; if no git is running, remove {}",
                    path.display()
                ));
            }
            cancel.check()?;
            std::thread::sleep(POLL);
        }
    }

    /// The new index is neither sparse nor split. Git makes it so again when it next writes it.
    pub(super) fn draft(&self, edits: &[Edit]) -> Result<Draft> {
        let git = &self.repo.git;
        let target = git.path().join("index");
        let path = git.path().join(format!("index.rune-{:016x}", fastrand::u64(..)));
        let file = TempPath::try_from_path(path)?;
        let old = self.repo.index()?;
        let written = Stamp::at(&target).map_or(0, |stamp| stamp.modified.0);
        let mut new = Index::open_ext(&file, git.object_format())?;
        new.set_version(old.version())?;
        for mut entry in old.iter() {
            // Git doubts an entry that is as young as its index. In a newer index, it doubts one
            // that has no size.
            if i64::from(entry.mtime.seconds()) >= written {
                entry.file_size = 0;
            }
            new.add(&entry)?;
        }
        apply(&mut new, edits)?;
        new.write()?;
        Ok(Draft { file, target })
    }
}

impl Draft {
    pub(super) fn install(self) -> Result<()> {
        Ok(fs::rename(&self.file, &self.target)?)
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}
