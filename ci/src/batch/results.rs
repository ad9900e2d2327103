//! The results file. Each row goes out in one write as its item ends, so a kill cuts one line at
//! most.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use rune_agent::{Log, Stop};
use tempfile::NamedTempFile;

use super::gates::Gates;
use super::item_index::ItemIndex;
use super::row::{self, Row, Stored};

pub(super) struct Results {
    path: PathBuf,
    /// Locked, so that two batches never write to one file.
    file: File,
    /// Whether an earlier start of the batch made the file.
    pub(super) is_resumed: bool,
}

impl Results {
    pub(super) fn create(path: &Path) -> Result<Self, Stop> {
        match File::options().read(true).append(true).create_new(true).open(path).and_then(locked) {
            Ok(file) => Ok(Self { path: path.into(), file, is_resumed: false }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => {
                Err(Stop::Usage(format!(
                    "{} exists already; pass --resume to go on with it, or remove it",
                    path.display()
                )))
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(Stop::Usage(format!(
                "{} is not a regular file; --jsonl also prints each result on stdout",
                path.display()
            ))),
            Err(error) => Err(Stop::Usage(format!("can't write {}: {error}", path.display()))),
        }
    }

    /// Keeps the rows of finished items, and marks those items as done.
    pub(super) fn resume(
        path: &Path,
        item_index: &mut ItemIndex,
        gates: &Gates,
        task_digest: &str,
        log: &Log,
    ) -> Result<Self, Stop> {
        if !path.exists() {
            return Self::create(path);
        }
        match keep_finished(path, item_index, gates, task_digest, log) {
            Ok(file) => Ok(Self { path: path.into(), file, is_resumed: true }),
            Err(error) => Err(Stop::Usage(format!("can't resume {}: {error}", path.display()))),
        }
    }

    pub(super) fn add(&mut self, row: &Row) -> Result<(), Stop> {
        let line = serde_json::to_string(row).map_err(io::Error::from);
        line.and_then(|line| self.file.write_all((line + "\n").as_bytes()))
            .map_err(|error| self.failed(&error))
    }

    /// Makes the rows outlast the machine, and hands each to `visit`.
    pub(super) fn close(mut self, mut visit: impl FnMut(Stored)) -> Result<(), Stop> {
        let synced = self.file.sync_data().and_then(|()| self.file.rewind());
        synced.map_err(|error| self.failed(&error))?;
        for row in row::read(&self.file) {
            let (_, stored) = row.map_err(|error| self.failed(&error))?;
            visit(stored);
        }
        Ok(())
    }

    /// For a batch that could not start: an empty file would only be in the way of the next try.
    pub(super) fn discard_if_empty(self) {
        if !self.is_resumed && self.file.metadata().is_ok_and(|found| found.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }

    fn failed(&self, error: &io::Error) -> Stop {
        Stop::Failed(format!("can't write {}: {error}", self.path.display()))
    }
}

/// Where rows go that were judged by other gates. A gate left out by mistake must not cost them.
pub(super) fn replaced_path(results: &Path) -> PathBuf {
    results.with_added_extension("replaced")
}

/// Marks the items that a resume would leave out as done, and changes no file.
pub(super) fn mark_finished(
    path: &Path,
    item_index: &mut ItemIndex,
    gates: &Gates,
) -> Result<(), Stop> {
    if !path.is_file() {
        return Ok(());
    }
    let unreadable = |error| Stop::Usage(format!("can't resume {}: {error}", path.display()));
    for row in row::read(File::open(path).map_err(unreadable)?) {
        let (_, stored) = row.map_err(unreadable)?;
        if let Some(entry) = item_index.get_mut(&stored.id.to_string()) {
            entry.is_done |=
                stored.is_for(entry.digest) && stored.is_finished() && gates.accept(&stored);
        }
    }
    Ok(())
}

/// Writes a new file and renames it over the old, so that a second kill loses nothing either.
fn keep_finished(
    path: &Path,
    item_index: &mut ItemIndex,
    gates: &Gates,
    task_digest: &str,
    log: &Log,
) -> io::Result<File> {
    let replaced_path = replaced_path(path);
    let path = path.canonicalize()?;
    if !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let old = locked(File::open(&path)?)?;
    let new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    let mut kept = BufWriter::new(new.as_file());
    let mut strangers = HashSet::new();
    let mut replaced = 0;
    let mut doubted = 0;
    let mut outdated = 0;
    for row in row::read(&old) {
        let (mut line, stored) = row?;
        line.bytes.push(b'\n');
        let id = stored.id.to_string();
        let Some(entry) = item_index.get_mut(&id) else {
            // Another shard's, or of an item that has since been taken out. It was paid for.
            if strangers.insert(id) {
                kept.write_all(&line.bytes)?;
            }
            continue;
        };
        if entry.is_done || !stored.is_for(entry.digest) || !stored.is_finished() {
            continue;
        }
        if gates.accept(&stored) {
            entry.is_done = true;
            doubted += u64::from(gates.doubt(&stored));
            outdated += u64::from(stored.is_of_another_task(task_digest));
            kept.write_all(&line.bytes)?;
        } else {
            replaced += 1;
            File::options()
                .append(true)
                .create(true)
                .open(&replaced_path)?
                .write_all(&line.bytes)?;
        }
    }
    let file = kept.into_inner()?;
    file.set_permissions(old.metadata()?.permissions())?;
    file.sync_data()?;
    if replaced > 0 {
        let place = replaced_path.display();
        log.warn(&format!(
            "results from other gates are moved to {place}, and their items run again: {replaced}"
        ));
    }
    if doubted > 0 {
        log.warn(&format!("results from an older Rune are kept, though they don't say which gates they passed: {doubted}"));
    }
    if outdated > 0 {
        log.warn(&format!(
            "results from another prompt or model are kept: {outdated}; to do their items again, \
             use a new output file"
        ));
    }
    locked(new.persist(path)?)
}

fn locked(file: File) -> io::Result<File> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another batch is writing to it")),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}
