//! Keeps what files held before a run: as a name for git's own copy, or else as a copy.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use git2::{FileMode, ObjectType, Oid};
use rune_sandbox::{Access, FileError, Sandbox};

use super::repo::Repo;
use super::stamp::Stamp;
use super::tracked::Staged;
use super::{Result, refuse};
use crate::report::outcome::is_full_disk;

pub(super) const MAX_FILE_BYTES: u64 = 128 << 20;
/// What opening a file counts for.
const MIN_COST_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) enum Content {
    Blob(Oid),
    Copy {
        offset: u64,
        length: usize,
    },
    /// Too large, or unreadable.
    Unknown,
}

/// Several threads may add to it at once.
pub(super) struct Store {
    /// Has no name, so no command can reach it and nothing is left behind.
    copies: OnceLock<File>,
    length: AtomicU64,
    /// How many more bytes may be read.
    budget: AtomicU64,
}

impl Store {
    pub(super) fn new(budget: u64) -> Self {
        Self { copies: OnceLock::new(), length: AtomicU64::new(0), budget: budget.into() }
    }

    /// `read` is called only for a file that git may not hold as it is.
    pub(super) fn keep(
        &self,
        stamp: &Stamp,
        staged: Option<Staged>,
        read: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Content> {
        if let Some(Staged { id, is_current: true }) = staged {
            return Ok(Content::Blob(id));
        }
        let cost = stamp.size.max(MIN_COST_BYTES);
        let pay = |budget: u64| budget.checked_sub(cost);
        if self.budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, pay).is_err() {
            return Ok(Content::Unknown);
        }
        let Ok(bytes) = read() else {
            self.budget.fetch_add(cost, Ordering::Relaxed);
            return Ok(Content::Unknown);
        };
        if let Some(id) = staged.map(|staged| staged.id).filter(|id| is_blob(*id, &bytes)) {
            return Ok(Content::Blob(id));
        }
        match self.copy(&bytes) {
            Err(error) if is_full_disk(&error) => Err(error.into()),
            copied => Ok(copied.unwrap_or(Content::Unknown)),
        }
    }

    pub(super) fn copy(&self, bytes: &[u8]) -> io::Result<Content> {
        let file = match self.copies.get() {
            Some(file) => file,
            None => {
                let made = tempfile::tempfile()?;
                self.copies.get_or_init(|| made)
            }
        };
        let offset = self.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        file.write_all_at(bytes, offset)?;
        Ok(Content::Copy { offset, length: bytes.len() })
    }

    pub(super) fn load(&self, content: Content, repo: Option<&Repo>) -> Result<Vec<u8>> {
        match (content, repo, self.copies.get()) {
            (Content::Blob(id), Some(repo), _)
                if repo.git.odb()?.read_header(id)?.0 as u64 <= MAX_FILE_BYTES =>
            {
                Ok(repo.git.find_blob(id)?.content().into())
            }
            (Content::Copy { offset, length }, _, Some(file)) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset)?;
                Ok(bytes)
            }
            (Content::Blob(_), None, _) => {
                refuse("the repository that held its earlier content is gone")
            }
            _ => refuse(
                "its earlier content was unreadable, or too large to keep (128 MB a file, 4 GB in all)",
            ),
        }
    }
}

pub(super) fn is_blob(id: Oid, bytes: &[u8]) -> bool {
    Oid::hash_object_ext(ObjectType::Blob, bytes, id.object_format()) == Ok(id)
}

/// Whether the policy hides a file or a link. What a link points to doesn't count.
pub(super) fn is_closed(sandbox: &Sandbox, path: &Path) -> bool {
    let first_link =
        path.ancestors().filter(|part| sandbox.policy().workspace.join(part).is_symlink()).last();
    sandbox.check_path(first_link.and_then(Path::parent).unwrap_or(path), Access::Read).is_err()
}

/// A file's bytes, or where a link points.
pub(super) fn read(sandbox: &Sandbox, path: &Path, stamp: &Stamp) -> Result<Vec<u8>> {
    read_with(sandbox, path, stamp, || sandbox.open_file(path))
}

/// The same, for a caller that has a quicker way to open the file under the policy.
pub(super) fn read_with(
    sandbox: &Sandbox,
    path: &Path,
    stamp: &Stamp,
    open: impl FnOnce() -> Result<File, FileError>,
) -> Result<Vec<u8>> {
    if stamp.mode == FileMode::Link {
        let target = fs::read_link(sandbox.policy().workspace.join(path))?;
        return Ok(target.into_os_string().into_vec());
    }
    if stamp.size > MAX_FILE_BYTES {
        return refuse("it is larger than 128 MB");
    }
    let mut bytes = Vec::with_capacity(stamp.size as usize);
    let file = open().or_else(|error| refuse(error.to_string()))?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
