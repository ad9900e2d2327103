//! Checks that a git folder holds nothing that would lead libgit2 elsewhere.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::stamp::Time;
use super::walk::folder_stamp;
use super::{Result, parallel, refuse};
use crate::base::lock;

const MAX_REMEMBERED: usize = 4096;

/// Folders that held only files, by identity and change time. A run opens its repository several
/// times, and the folders of loose objects take long to read.
static ONLY_FILES: Mutex<BTreeSet<((u64, u64), Time)>> = Mutex::new(BTreeSet::new());

/// `skipped` names entries of `root` itself.
pub(super) fn refuse_links(root: &Path, skipped: &[&str]) -> Result<()> {
    let started = SystemTime::now();
    parallel::descend(root.to_owned(), |folder| {
        if folder == root {
            return Ok(((), folders_in(folder, skipped)?));
        }
        let stamp = folder_stamp(folder).filter(|stamp| stamp.is_settled(started));
        let state = stamp.map(|stamp| (stamp.identity, stamp.changed));
        if state.is_some_and(|state| lock(&ONLY_FILES).contains(&state)) {
            return Ok(((), Vec::new()));
        }
        let below = folders_in(folder, &[])?;
        let mut known = lock(&ONLY_FILES);
        if known.len() == MAX_REMEMBERED {
            known.clear();
        }
        if below.is_empty() {
            known.extend(state);
        }
        Ok(((), below))
    })?;
    Ok(())
}

fn folders_in(folder: &Path, skipped: &[&str]) -> Result<Vec<PathBuf>> {
    let mut below = Vec::new();
    let entries = match fs::read_dir(folder) {
        // A `git gc` in the background removes folders.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(below),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_file() || skipped.iter().any(|name| entry.file_name() == *name) {
            continue;
        }
        if kind.is_dir() {
            below.push(entry.path());
        } else if !kind.is_socket() {
            return refuse(format!("{} is a link or a special file", entry.path().display()));
        }
    }
    Ok(below)
}
