//! Compares a workspace with the work that a conversation has saved, and takes that work up.
//!
//! The workspace may be the one that the last run left, or a fresh one. Either way the snapshot is
//! wound back to where the work began, so that the patch and the commit hold all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git2::Oid;
use rune_sandbox::Sandbox;

use super::notes::{FileChange, FileId, Name, Note, SavedWork};
use super::restore::{self, Restoration};
use super::{
    Changed, Committed, State, Tracker, bytes_of, committed_files, committed_id, id_of, place_of,
};
use crate::base::lock;
use crate::base::secrets::MASK;
use crate::changes::delivery::wants_contents;
use crate::changes::repo::Repo;
use crate::changes::snapshot::{Snapshot, Version, unknown};
use crate::changes::stamp::Stamp;
use crate::changes::store::Content;
use crate::changes::tree::File;
use crate::report::outcome::Stop;

/// A file system may round its times down.
const CLOCK_SLACK_SECS: i64 = 2;

/// Whether saved work can go on in a workspace.
pub(crate) enum Fit {
    Fits(Survey),
    /// The workspace has gone its own way.
    Differs {
        how: String,
        has_the_work: bool,
    },
}

/// How a workspace stands to saved work that fits it.
#[derive(Default)]
pub(crate) struct Survey {
    /// Whether some of the work is there already.
    pub(crate) has_work: bool,
    /// Whether it is the workspace that the last run left, with what git ignores.
    pub(crate) is_as_left: bool,
    /// Whether the work has been committed on HEAD.
    pub(crate) is_committed: bool,
    /// Whether files outside the work differ from how the last run found them.
    pub(crate) has_drifted: bool,
    /// The files that changed after the last run had last looked, while it was still at work.
    pub(crate) unsaved: Vec<PathBuf>,
    base: Option<Oid>,
    committed: Committed,
    files: Vec<Found>,
}

/// A file of the work.
struct Found {
    path: PathBuf,
    first: Option<FileId>,
    last: Option<FileId>,
    standing: Standing,
    /// As it is now.
    state: Option<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It has had this many of its saved steps.
    After(usize),
    Unknown,
}

impl Tracker {
    /// `was_busy` says that the last run died while something of it could write.
    pub(crate) fn survey(&self, saved: &SavedWork, was_busy: bool) -> Result<Fit, Stop> {
        let snapshot = &*lock(&self.snapshot);
        let repo = snapshot.repo();
        let repo = repo.as_ref();
        let mut survey = Survey::default();
        let mut has_the_work = true;
        let mut was_reset = !saved.files.is_empty();
        for (name, steps) in &saved.files {
            let found = self.find(snapshot, repo, self.path_of(snapshot, name), steps);
            has_the_work &= found.standing == Standing::After(steps.len());
            was_reset &= found.standing == Standing::After(0);
            survey.has_work |= matches!(found.standing, Standing::After(1..));
            survey.files.push(found);
        }
        survey.base = match base_of(saved, snapshot.head, repo) {
            Ok(base) => base,
            Err(how) => return Ok(Fit::Differs { how, has_the_work }),
        };
        survey.is_committed = survey.base != snapshot.head;
        survey.is_as_left = saved.place == place_of(&snapshot.root) && !was_reset;
        let may_be_unsaved = was_busy && (survey.is_as_left || survey.has_work);
        for found in survey.files.iter().filter(|found| found.standing == Standing::Unknown) {
            if !may_be_unsaved || is_hidden(snapshot, &found.path) {
                let how = format!("{} is not as the conversation left it", found.path.display());
                return Ok(Fit::Differs { how, has_the_work });
            }
            survey.unsaved.push(found.path.clone());
        }

        survey.committed = committed_files(snapshot, repo, survey.base).map_err(unknown)?;
        let now = self.uncommitted_files(snapshot, repo, &survey.committed);
        let names: BTreeSet<&Name> = saved.start.uncommitted.keys().chain(now.keys()).collect();
        for name in names.into_iter().filter(|name| !saved.files.contains_key(name)) {
            let path = name.path();
            let id_in = |uncommitted: &BTreeMap<Name, Option<FileId>>| match uncommitted.get(name) {
                Some(id) => id.clone(),
                None => committed_id(&survey.committed, &path),
            };
            let first = id_in(&saved.start.uncommitted);
            if first == id_in(&now) {
                continue;
            }
            if may_be_unsaved
                && name.is_in_workspace()
                && changed_since(snapshot, &path, saved.seen)
            {
                survey.unsaved.push(path.clone());
                let last = first.clone();
                survey.files.push(Found {
                    path,
                    first,
                    last,
                    standing: Standing::Unknown,
                    state: None,
                });
            } else {
                survey.has_drifted = true;
            }
        }
        Ok(Fit::Fits(survey))
    }

    /// A name that has lost a secret is looked up among the files.
    fn path_of(&self, snapshot: &Snapshot, name: &Name) -> PathBuf {
        let path = name.path();
        if !path.to_string_lossy().contains(MASK) {
            return path;
        }
        let mut paths = snapshot.tree.files().map(|file| PathBuf::from(&file.path));
        paths.find(|path| Name::of(path, self.events.secrets()) == *name).unwrap_or(path)
    }

    fn find(
        &self,
        snapshot: &Snapshot,
        repo: Option<&Repo>,
        path: PathBuf,
        steps: &[FileChange],
    ) -> Found {
        let first = steps.first().and_then(|step| step.from.clone());
        let last = steps.last().and_then(|step| step.to.clone());
        let stamp = snapshot.tree.get(&path).map(|file| &file.stamp);
        let mut state = stamp.map(|stamp| self.state_now(snapshot, &path, stamp));
        let id = id_of(&state);
        let mut standing = Standing::Unknown;
        if !is_hidden(snapshot, &path) {
            let as_git_sees_it = self.state_at_start(snapshot, repo, &path);
            if id != last && id_of(&as_git_sees_it) == first {
                standing = Standing::After(0);
                state = as_git_sees_it;
            } else if let Some(index) = steps.iter().rposition(|step| step.to == id) {
                standing = Standing::After(index + 1);
            }
        }
        Found { path, first, last, standing, state }
    }

    /// Makes the saved work this run's own. `policy` is the one that the model's tools are under.
    /// It writes nothing: that is left to the restoration.
    pub(crate) fn take_up(
        &mut self,
        saved: &SavedWork,
        survey: &mut Survey,
        policy: &Sandbox,
    ) -> Result<(Restoration, Vec<Note>), Stop> {
        let mut restoration = Restoration::default();
        let mut to_wind_back = Vec::new();
        for found in std::mem::take(&mut survey.files) {
            let steps = saved.files.get(&Name::of(&found.path, self.events.secrets()));
            let steps = steps.map_or(&[][..], Vec::as_slice);
            let mut last = found.last.clone().map(|id| State { id, bytes: None });
            match found.standing {
                Standing::After(done) if done == steps.len() => last = found.state.clone(),
                Standing::After(done) => {
                    let version =
                        self.latest_version(&found, steps.get(done..).unwrap_or_default())?;
                    if let Some((state, version)) = last.as_mut().zip(version.as_ref()) {
                        state.bytes = Some(version.bytes.clone());
                    }
                    restoration.add(found.path.clone(), version, policy)?;
                }
                Standing::Unknown => {}
            }
            if found.standing != Standing::After(0) {
                to_wind_back.push((found.path.clone(), found.first.clone(), steps.first()));
            }
            self.changed.insert(found.path, Changed { first: found.first, last });
        }
        let shared = self.snapshot.clone();
        let mut snapshot = lock(&shared);
        let mut firsts = Vec::new();
        for (path, first, step) in to_wind_back {
            match restore::check_writable(&path, policy) {
                Ok(()) => {
                    let entry =
                        first.map(|id| self.first_entry(&snapshot, survey, &path, &id, step));
                    firsts.push((path, entry.transpose()?));
                }
                Err(refusal) if wants_contents(&self.config) => return Err(refusal),
                Err(_) => {}
            }
        }
        // Only now, so that a refusal leaves a patch with nothing in it.
        for (path, entry) in firsts {
            match entry {
                Some((stamp, content)) => {
                    snapshot.tree.insert(File { path: path.into(), stamp, content });
                }
                None => snapshot.tree.remove(path.as_os_str()),
            }
        }
        snapshot.head = survey.base;
        snapshot.earlier_commit =
            saved.commit.as_deref().and_then(|id| Oid::from_str_ext(id, self.format).ok());
        drop(snapshot);
        Ok((restoration, self.begin(saved)?))
    }

    /// A file after the steps that it still lacks. `None` if it is to go.
    fn latest_version(&self, found: &Found, steps: &[FileChange]) -> Result<Option<Version>, Stop> {
        let Some(id) = &found.last else { return Ok(None) };
        let mut bytes = bytes_of(&found.state).map(<[u8]>::to_vec);
        for step in steps {
            bytes = step.delta.as_ref().and_then(|delta| delta.apply(bytes.as_deref()));
        }
        match bytes.filter(|bytes| FileId::of_bytes(id.mode(), bytes, self.format) == *id) {
            Some(bytes) => Ok(Some(Version { mode: id.mode(), bytes })),
            None => Err(Stop::Usage(format!(
                "the change to {} was not saved, since it held a secret or was too large",
                found.path.display()
            ))),
        }
    }

    /// What the snapshot would hold of a file, had it been taken before the work.
    fn first_entry(
        &self,
        snapshot: &Snapshot,
        survey: &Survey,
        path: &Path,
        id: &FileId,
        step: Option<&FileChange>,
    ) -> Result<(Stamp, Content), Stop> {
        let original = step.and_then(|step| step.original.as_ref()?.decode());
        let content = match (survey.committed.get(path), original) {
            (Some((mode, blob)), _) if FileId::of_blob(*mode, *blob) == *id => Content::Blob(*blob),
            (_, Some(bytes)) => {
                snapshot.store.copy(&bytes).map_err(|error| unknown(error.into()))?
            }
            _ if wants_contents(&self.config) => {
                return Err(Stop::Usage(format!(
                    "what {} held before the task is neither saved nor committed, so no patch or \
                     commit could cover the task",
                    path.display()
                )));
            }
            _ => Content::Unknown,
        };
        Ok((Stamp::unseen(id.mode()), content))
    }
}

/// The commit that the work began on, if HEAD is still there or only the work has moved it.
fn base_of(
    saved: &SavedWork,
    head: Option<Oid>,
    repo: Option<&Repo>,
) -> Result<Option<Oid>, String> {
    let now = head.map(|id| id.to_string());
    if now == saved.start.commit {
        return Ok(head);
    }
    if let (Some(repo), Some(head)) = (repo, head)
        && (now == saved.head || now == saved.commit)
    {
        let Some(base) = &saved.start.commit else { return Ok(None) };
        if let Ok(base) = Oid::from_str_ext(base, head.object_format())
            && repo.git.graph_descendant_of(head, base) == Ok(true)
        {
            return Ok(Some(base));
        }
    }
    let name = |commit: &Option<String>| match commit {
        Some(id) => format!("commit {id:.12}"),
        None => "no commit".into(),
    };
    Err(format!(
        "the work began on {}, and the workspace is on {}",
        name(&saved.start.commit),
        name(&now)
    ))
}

/// An ignored file must not be taken for a missing one.
fn is_hidden(snapshot: &Snapshot, path: &Path) -> bool {
    !snapshot.tree.has(path)
        && snapshot.root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
}

/// A file that the ignore rules only began or ceased to cover has not changed.
fn changed_since(snapshot: &Snapshot, path: &Path, seconds: i64) -> bool {
    match snapshot.tree.get(path) {
        Some(file) => file.stamp.changed.0 >= seconds.saturating_sub(CLOCK_SLACK_SECS),
        None => !is_hidden(snapshot, path),
    }
}
