//! What git's index says of the files in a workspace.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use git2::{IndexEntry, IndexTime, Oid};

use super::repo::Repo;
use super::stamp::{Stamp, Time};
use super::tree::split;
use super::{Result, index_format};

#[derive(Default)]
pub(super) struct Tracked {
    /// Only those under the workspace, with paths that start there.
    entries: Vec<IndexEntry>,
    /// Each folder that leads to an entry, and the positions of its own entries.
    folders: HashMap<OsString, Vec<usize>>,
    /// When the index was written.
    written: Time,
}

/// The entries of one folder.
#[derive(Clone, Copy)]
pub(super) struct TrackedHere<'a> {
    all: &'a Tracked,
    positions: &'a [usize],
}

/// What the index holds for a file.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub(super) id: Oid,
    /// Whether the file's size and times show that it still holds the same.
    pub(super) is_current: bool,
}

impl Tracked {
    pub(super) fn read(repo: &Repo) -> Result<Self> {
        let Some(stamp) = Stamp::at(&repo.git.path().join("index")) else {
            return Ok(Self::default());
        };
        let mut entries = index_format::entries(repo)?;
        let prefix = repo.prefix.join("");
        let prefix = prefix.as_os_str().as_bytes();
        if !prefix.is_empty() {
            entries.retain(|entry| entry.path.starts_with(prefix));
            for entry in &mut entries {
                entry.path.drain(..prefix.len());
            }
        }
        let mut folders: HashMap<OsString, Vec<usize>> = HashMap::new();
        let mut next = 0;
        for neighbours in entries.chunk_by(|a, b| folder_of(a) == folder_of(b)) {
            let mut folder = folder_of(&neighbours[0]);
            folders.entry(folder.into()).or_default().extend(next..next + neighbours.len());
            next += neighbours.len();
            while !folders.contains_key(split(folder).0) {
                folder = split(folder).0;
                folders.insert(folder.into(), Vec::new());
            }
        }
        Ok(Self { entries, folders, written: stamp.modified })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn within(&self, folder: &OsStr) -> TrackedHere<'_> {
        TrackedHere { all: self, positions: self.folders.get(folder).map_or(&[], Vec::as_slice) }
    }
}

impl TrackedHere<'_> {
    /// Whether it is a tracked file, or a folder that leads to one.
    pub(super) fn has(&self, path: &OsStr) -> bool {
        self.entry(path).is_some() || self.all.folders.contains_key(path)
    }

    pub(super) fn staged(&self, path: &OsStr, stamp: &Stamp) -> Option<Staged> {
        let entry = self.entry(path)?;
        let time = |time: IndexTime| (time.seconds().into(), time.nanoseconds().into());
        // A file that changed in the same tick as the index may have changed after it.
        let is_sure = time(entry.mtime) < self.all.written && entry.flags_extended == 0;
        let seen = (entry.file_size, time(entry.mtime), time(entry.ctime));
        let is_current = is_sure && seen == (stamp.size as u32, stamp.modified, stamp.changed);
        Some(Staged { id: entry.id, is_current })
    }

    fn entry(&self, path: &OsStr) -> Option<&IndexEntry> {
        let entries = &self.all.entries;
        let found =
            self.positions.binary_search_by(|at| entries[*at].path[..].cmp(path.as_bytes()));
        Some(&entries[self.positions[found.ok()?]])
    }
}

fn folder_of(entry: &IndexEntry) -> &OsStr {
    split(OsStr::from_bytes(&entry.path)).0
}
