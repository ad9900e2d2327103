//! The files' side of a saved conversation: each step's changes are noted, and a later run finds
//! them in place or puts them back.

mod delta;
mod notes;
mod restore;
mod survey;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use git2::{FileMode, ObjectFormat, Oid};

pub(crate) use notes::{Note, SavedWork};
pub(crate) use restore::Restoration;
pub(crate) use survey::{Fit, Survey};

use self::delta::{Bytes, Delta};
use self::notes::{FileChange, FileId, Name, Start};
use super::delivery::OwnFiles;
use super::repo::Repo;
use super::snapshot::{SharedSnapshot, Snapshot, unknown};
use super::stamp::Stamp;
use super::store::{self, Content};
use super::tree::File;
use super::{Cancel, Result, commit};
use crate::base::lock;
use crate::config::Config;
use crate::report::event::Events;
use crate::report::outcome::Stop;

const MAX_SAVED_FILE_BYTES: usize = 32 << 20;

/// One version of a file.
#[derive(Clone)]
struct State {
    id: FileId,
    /// `None` if they are unknown, or too many to save.
    bytes: Option<Vec<u8>>,
}

/// A file that the work has changed. `None` is no file.
struct Changed {
    first: Option<FileId>,
    /// As it was last noted.
    last: Option<State>,
}

/// Follows a workspace from step to step. Its methods block.
pub(crate) struct Tracker {
    snapshot: SharedSnapshot,
    config: Arc<Config>,
    events: Events,
    run_id: String,
    format: ObjectFormat,
    start: Start,
    head: Option<Oid>,
    /// The files that differed from the snapshot when last seen. One that was gone has no stamp.
    stamps: HashMap<OsString, Option<Stamp>>,
    changed: HashMap<PathBuf, Changed>,
}

impl Tracker {
    pub(crate) fn new(
        snapshot: SharedSnapshot,
        config: Arc<Config>,
        events: Events,
        run_id: String,
    ) -> Self {
        let (format, head) = {
            let snapshot = lock(&snapshot);
            let repo = snapshot.repo();
            (repo.map_or(ObjectFormat::Sha1, |repo| repo.git.object_format()), snapshot.head)
        };
        Self {
            snapshot,
            config,
            events,
            run_id,
            format,
            start: Start::default(),
            head,
            stamps: HashMap::new(),
            changed: HashMap::new(),
        }
    }

    /// Starts from the workspace as it is, with no earlier work.
    pub(crate) fn begin_anew(&mut self) -> Result<Vec<Note>, Stop> {
        let mut notes = vec![Note::Forget];
        notes.extend(self.begin(&SavedWork::default())?);
        Ok(notes)
    }

    /// Gives the notes that differ from the `saved` ones.
    fn begin(&mut self, saved: &SavedWork) -> Result<Vec<Note>, Stop> {
        let shared = self.snapshot.clone();
        let snapshot = lock(&shared);
        if self.config.commit {
            commit::check_early(&snapshot.sandbox, &self.config, snapshot.earlier_commit)?;
        }
        let repo = snapshot.repo();
        let committed =
            committed_files(&snapshot, repo.as_ref(), snapshot.head).map_err(unknown)?;
        self.start = Start {
            commit: snapshot.head.map(|id| id.to_string()),
            uncommitted: self.uncommitted_files(&snapshot, repo.as_ref(), &committed),
        };
        self.stamps.clear();
        for path in self.changed.keys() {
            self.stamps.insert(path.into(), Some(Stamp::unseen(FileMode::Blob)));
        }
        let mut notes = vec![Note::Place(place_of(&snapshot.root))];
        if self.start != saved.start {
            notes.push(Note::Start(self.start.clone()));
        }
        Ok(notes)
    }

    /// Notes what has changed since the last look, with about `room` bytes of content at most.
    pub(crate) fn look(&mut self, mut room: usize) -> Result<Vec<Note>, Stop> {
        let shared = self.snapshot.clone();
        let snapshot = lock(&shared);
        let now = SystemTime::now();
        let mut notes = vec![Note::Seen(seconds_of(now))];
        if !self.config.can_write_workspace() {
            return Ok(notes);
        }
        let suspects = self.restamp(&snapshot, now).map_err(unknown)?;
        let repo = snapshot.repo();
        let own = OwnFiles::of(&self.config, &self.run_id);
        for (path, stamp) in suspects {
            if !own.has(&path) && !store::is_closed(&snapshot.sandbox, &path) {
                let change = self.note_change(&snapshot, repo.as_ref(), &path, stamp, &mut room);
                notes.extend(change.map(Note::File));
            }
        }
        // A worktree's commits are its own.
        if let Some(head) = repo.and_then(|repo| Some(repo.head().ok()??.id()))
            && self.head.replace(head) != Some(head)
            && !self.config.worktree
        {
            notes.push(Note::Head(head.to_string()));
        }
        Ok(notes)
    }

    /// Gives the files that may have changed, with no stamp for one that is gone.
    fn restamp(
        &mut self,
        snapshot: &Snapshot,
        now: SystemTime,
    ) -> Result<BTreeMap<PathBuf, Option<Stamp>>> {
        let differences = snapshot.differences(&Cancel::default())?;
        let mut old = std::mem::take(&mut self.stamps);
        let mut suspects = BTreeMap::new();
        for (path, mut stamp) in differences.files {
            if old.remove(&path) != Some(stamp) {
                suspects.insert(PathBuf::from(&path), stamp);
            }
            if let Some(young) = stamp.filter(|stamp| !stamp.is_settled(now)) {
                stamp = Some(Stamp::unseen(young.mode));
            }
            self.stamps.insert(path, stamp);
        }
        for path in old.into_keys() {
            let stamp = snapshot.tree.get(&path).map(|file| file.stamp);
            suspects.insert(path.into(), stamp);
        }
        Ok(suspects)
    }

    fn note_change(
        &mut self,
        snapshot: &Snapshot,
        repo: Option<&Repo>,
        path: &Path,
        stamp: Option<Stamp>,
        room: &mut usize,
    ) -> Option<FileChange> {
        let secrets = self.events.secrets();
        let name = Name::of(path, secrets);
        let now = stamp.map(|stamp| self.state_now(snapshot, path, &stamp));
        let mut original = None;
        let Changed { first, last } = match self.changed.remove(path) {
            Some(changed) => changed,
            None => {
                let last = self.state_at_start(snapshot, repo, path);
                let as_git_sees_it = stamp.and_then(|it| snapshot.after(repo, path, &it).ok());
                let id = as_git_sees_it.map(|it| FileId::of_bytes(it.mode, &it.bytes, self.format));
                if id.is_some() && id == id_of(&last) {
                    return None;
                }
                if self.start.uncommitted.contains_key(&name) {
                    original = bytes_of(&last).and_then(|bytes| Bytes::of(bytes, secrets));
                }
                Changed { first: id_of(&last), last }
            }
        };
        let mut change =
            FileChange { path: name, from: id_of(&last), to: id_of(&now), original, delta: None };
        if change.from != change.to && change.path.path() == path {
            change.delta =
                bytes_of(&now).and_then(|new| Delta::between(bytes_of(&last), new, secrets));
        }
        if first != change.to {
            self.changed.insert(path.into(), Changed { first, last: now });
        }
        if change.from == change.to {
            return None;
        }
        self.fit_in(&mut change, room);
        Some(change)
    }

    fn fit_in(&self, change: &mut FileChange, room: &mut usize) {
        let size = change.original.as_ref().map_or(0, Bytes::size)
            + change.delta.as_ref().map_or(0, Delta::size);
        match room.checked_sub(size) {
            Some(rest) => *room = rest,
            None => {
                change.original = None;
                change.delta = None;
            }
        }
        if change.to.is_some() && change.delta.is_none() {
            self.events.warn(
                "a changed file holds a secret or is too large to save with the conversation, so \
                 only this workspace can go on with it",
            );
        }
    }

    /// A file as it is on disk.
    fn state_now(&self, snapshot: &Snapshot, path: &Path, stamp: &Stamp) -> State {
        let bytes = store::read(&snapshot.sandbox, &snapshot.root.join(path), stamp);
        self.state_of(stamp, bytes.ok())
    }

    /// A file as the snapshot has it, with the line endings that git would store.
    fn state_at_start(
        &self,
        snapshot: &Snapshot,
        repo: Option<&Repo>,
        path: &Path,
    ) -> Option<State> {
        let File { stamp, content, .. } = snapshot.tree.get(path)?;
        let version = snapshot.before(repo, path, stamp.mode, *content).ok();
        let mut state = self.state_of(stamp, version.map(|version| version.bytes));
        if let Content::Blob(blob) = content {
            state.id = FileId::of_blob(stamp.mode.into(), *blob);
        }
        Some(state)
    }

    fn state_of(&self, stamp: &Stamp, bytes: Option<Vec<u8>>) -> State {
        let id = match &bytes {
            Some(bytes) => FileId::of_bytes(stamp.mode, bytes, self.format),
            None => FileId::of_unread(stamp.mode, stamp.size),
        };
        State { id, bytes: bytes.filter(|bytes| bytes.len() <= MAX_SAVED_FILE_BYTES) }
    }

    /// How the snapshot differs from the `committed` files.
    fn uncommitted_files(
        &self,
        snapshot: &Snapshot,
        repo: Option<&Repo>,
        committed: &Committed,
    ) -> BTreeMap<Name, Option<FileId>> {
        let mut differing = Vec::new();
        for File { path, stamp, content } in snapshot.tree.files() {
            let path = Path::new(path);
            let id = match content {
                Content::Blob(blob) => Some(FileId::of_blob(stamp.mode.into(), *blob)),
                _ => id_of(&self.state_at_start(snapshot, repo, path)),
            };
            if id != committed_id(committed, path) {
                differing.push((path, id));
            }
        }
        let deleted = committed.keys().filter(|path| !snapshot.tree.has(path));
        differing.extend(deleted.map(|path| (path.as_path(), None)));
        let own = OwnFiles::of(&self.config, &self.run_id);
        differing.retain(|(path, _)| !own.has(path) && !store::is_closed(&snapshot.sandbox, path));
        differing
            .into_iter()
            .map(|(path, id)| (Name::of(path, self.events.secrets()), id))
            .collect()
    }
}

/// A commit's files in the workspace, each with its mode and its blob.
type Committed = HashMap<PathBuf, (i32, Oid)>;

fn committed_files(snapshot: &Snapshot, repo: Option<&Repo>, id: Option<Oid>) -> Result<Committed> {
    let mut files = Committed::new();
    let Some((repo, id)) = repo.zip(id) else { return Ok(files) };
    let mut index = git2::Index::new_ext(repo.git.object_format())?;
    index.read_tree(&repo.git.find_commit(id)?.tree()?)?;
    for entry in index.iter().filter(|entry| entry.mode != u32::from(FileMode::Commit)) {
        let path = PathBuf::from(OsString::from_vec(entry.path));
        if let Ok(inner) = path.strip_prefix(&snapshot.prefix) {
            files.insert(inner.into(), (entry.mode as i32, entry.id));
        }
    }
    Ok(files)
}

fn committed_id(committed: &Committed, path: &Path) -> Option<FileId> {
    committed.get(path).map(|(mode, blob)| FileId::of_blob(*mode, *blob))
}

fn id_of(state: &Option<State>) -> Option<FileId> {
    state.as_ref().map(|state| state.id.clone())
}

fn bytes_of(state: &Option<State>) -> Option<&[u8]> {
    state.as_ref()?.bytes.as_deref()
}

/// A new checkout may get the path and the inode of the old one, but not its time of birth.
fn place_of(folder: &Path) -> String {
    let Ok(found) = folder.metadata() else { return String::new() };
    let born = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    format!("{}-{}", found.ino(), born.unwrap_or_default().as_nanos())
}

fn seconds_of(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64
}
