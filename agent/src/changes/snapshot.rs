//! The state of a workspace at one moment, and what has changed since.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use git2::{FileMode, Oid};
use rune_sandbox::Sandbox;

use super::copy::Replica;
use super::ignore_rules::Rules;
use super::repo::Repo;
use super::stamp::Stamp;
use super::store::{self, Content, Store};
use super::tracked::Tracked;
use super::tree::{File, Tree};
use super::walk::{Differences, Walk};
use super::{Cancel, Error, Result, patch};
use crate::config::Config;
use crate::report::outcome::Stop;

/// Decides how many bytes a snapshot reads of the files that git doesn't hold already.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Past the budget, a file that was written counts as changed even if it holds the same.
    Names,
    Contents,
}

impl Purpose {
    fn budget(self) -> u64 {
        match self {
            Self::Names => 8 << 20,
            Self::Contents => 4 << 30,
        }
    }
}

/// The state of a workspace at one moment. It needs no repository, and writes to none. Its methods
/// block.
pub struct Snapshot {
    pub(super) sandbox: Sandbox,
    /// The workspace, or the scratch copy that stands in for it.
    pub(super) root: PathBuf,
    /// That copy.
    pub(super) replica: Option<Replica>,
    pub(super) tree: Tree,
    tracked: Tracked,
    rules: Arc<Rules>,
    pub(super) store: Store,
    has_repo: bool,
    /// What HEAD named when the snapshot was taken.
    pub(super) head: Option<Oid>,
    /// The workspace, from the checkout's top.
    pub(super) prefix: PathBuf,
    /// The commit that an earlier run made of the same work.
    pub(super) earlier_commit: Option<Oid>,
}

/// A run's snapshot, which a saved conversation may wind back to where its work began.
pub(crate) type SharedSnapshot = Arc<Mutex<Snapshot>>;

pub(super) struct Change {
    /// From the workspace.
    pub(super) path: PathBuf,
    before: Option<(FileMode, Content)>,
    after: Option<Stamp>,
}

/// A file as git would store it.
#[derive(PartialEq)]
pub(super) struct Version {
    pub(super) mode: FileMode,
    pub(super) bytes: Vec<u8>,
}

pub(super) struct Changes<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) repo: Option<Repo>,
    /// In order of path.
    pub(super) list: Vec<Change>,
    /// The files and the outermost folders that git now ignores.
    pub(super) ignored: Vec<OsString>,
}

impl Snapshot {
    /// Notes the workspace's files, less those that git ignores.
    pub fn take(config: &Config) -> Result<Self, Stop> {
        let sandbox = Sandbox::new(config.sandbox_policy())?;
        Self::of(sandbox, Purpose::Contents, &Cancel::default()).map_err(unknown)
    }

    /// The unified diff from then to now. It is empty if nothing changed, and only names binary
    /// files.
    pub fn diff(&self, context_lines: u32) -> Result<String, Stop> {
        let changes = self.changes(&Cancel::default()).map_err(unknown)?;
        let diff =
            patch::render(&changes, patch::Style::ToRead { context_lines }, &Cancel::default())
                .map_err(unknown)?;
        Ok(String::from_utf8_lossy(&diff).into())
    }

    pub(super) fn of(sandbox: Sandbox, purpose: Purpose, cancel: &Cancel) -> Result<Self> {
        let root = sandbox.policy().workspace.clone();
        // A repository only saves copying, so one that can't be used is no obstacle.
        let repo = Repo::around(&sandbox)
            .inspect_err(|error| tracing::info!("git: {error}"))
            .ok()
            .flatten();
        let head = repo.as_ref().and_then(|repo| Some(repo.head().ok()??.id()));
        let tracked = repo.as_ref().and_then(|it| Tracked::read(it).ok()).unwrap_or_default();
        // The rules of a repository that tracks nothing here, such as one of dotfiles, may ignore
        // everything.
        let rules = match &repo {
            Some(repo) if repo.top == root || !tracked.is_empty() => {
                Rules::above(&repo.top, &repo.prefix, repo.git.commondir())
            }
            _ => Rules::none(),
        };
        let store = Store::new(purpose.budget());
        let keep = |folder: &OsStr, files: &mut [File]| {
            let tracked = tracked.within(folder);
            let open = LazyCell::new(|| sandbox.file_opener(folder.as_ref()));
            for file in files {
                cancel.check()?;
                let open = || open(file.name());
                let read = || store::read_with(&sandbox, file.path.as_ref(), &file.stamp, open);
                file.content =
                    store.keep(&file.stamp, tracked.staged(&file.path, &file.stamp), read)?;
            }
            Ok(())
        };
        let tree = Walk::new(&root, &rules, &tracked, cancel).list(keep)?;
        tree.outwait_newest_stamp();
        let top = crate::base::checkout::top_of(&root).unwrap_or(&root);
        let prefix = root.strip_prefix(top).map(Path::to_owned).unwrap_or_default();
        Ok(Self {
            sandbox,
            root,
            replica: None,
            tree,
            tracked,
            rules,
            store,
            has_repo: repo.is_some(),
            head,
            prefix,
            earlier_commit: None,
        })
    }

    /// Leaves a file out from now on, as if git ignored it.
    pub(super) fn pass_over(&mut self, file: &Path) {
        if let Ok(path) = file.strip_prefix(&self.root) {
            self.tree.ignore(path.as_os_str());
        }
    }

    /// Opened afresh, since the run could write to it.
    pub(super) fn repo(&self) -> Option<Repo> {
        if self.has_repo { Repo::around(&self.sandbox).ok().flatten() } else { None }
    }

    /// The files whose stamps are no longer the snapshot's.
    pub(super) fn differences(&self, cancel: &Cancel) -> Result<Differences> {
        Walk::new(&self.root, &self.rules, &self.tracked, cancel).compare(&self.tree)
    }

    pub(super) fn changes(&self, cancel: &Cancel) -> Result<Changes<'_>> {
        let Differences { files, ignored } = self.differences(cancel)?;
        let mut suspects = Vec::new();
        for (path, after) in files {
            let before = self.tree.get(&path).map(|old| (old.stamp.mode, old.content));
            suspects.push(Change { path: path.into(), before, after });
        }
        suspects.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));

        let repo = if suspects.is_empty() { None } else { self.repo() };
        let mut changes = Changes { snapshot: self, repo, list: Vec::new(), ignored };
        for change in suspects {
            cancel.check()?;
            let is_same = change.before.is_some()
                && change.after.is_some()
                && changes.versions(&change).is_ok_and(|(before, after)| before == after);
            if !is_same && !store::is_closed(&self.sandbox, &change.path) {
                changes.list.push(change);
            }
        }
        Ok(changes)
    }
}

impl Change {
    pub(super) fn is_new(&self) -> bool {
        self.before.is_none()
    }

    pub(super) fn size(&self) -> u64 {
        self.after.map_or(0, |stamp| stamp.size)
    }
}

impl Changes<'_> {
    /// The file before and after, where it exists.
    pub(super) fn versions(&self, change: &Change) -> Result<(Option<Version>, Option<Version>)> {
        Ok((self.before(change)?, self.after(change)?))
    }

    pub(super) fn before(&self, change: &Change) -> Result<Option<Version>> {
        let Some((mode, content)) = change.before else { return Ok(None) };
        let version = self.snapshot.before(self.repo.as_ref(), &change.path, mode, content);
        version.map(Some).map_err(|error| error.at(&change.path))
    }

    pub(super) fn after(&self, change: &Change) -> Result<Option<Version>> {
        let Some(stamp) = &change.after else { return Ok(None) };
        let version = self.snapshot.after(self.repo.as_ref(), &change.path, stamp);
        version.map(Some).map_err(|error| error.at(&change.path))
    }
}

impl Snapshot {
    /// A file as it was when the snapshot was taken.
    pub(super) fn before(
        &self,
        repo: Option<&Repo>,
        path: &Path,
        mode: FileMode,
        content: Content,
    ) -> Result<Version> {
        let version = Version { mode, bytes: self.store.load(content, repo)? };
        match content {
            Content::Blob(_) => Ok(version),
            _ => self.normalise(repo, path, version),
        }
    }

    /// A file as it is now.
    pub(super) fn after(&self, repo: Option<&Repo>, path: &Path, stamp: &Stamp) -> Result<Version> {
        let bytes = store::read(&self.sandbox, &self.root.join(path), stamp)?;
        self.normalise(repo, path, Version { mode: stamp.mode, bytes })
    }

    fn normalise(&self, repo: Option<&Repo>, path: &Path, mut version: Version) -> Result<Version> {
        if let Some(repo) = repo
            && version.mode != FileMode::Link
        {
            version.bytes = repo.normalise(&self.prefix.join(path), version.bytes)?;
        }
        Ok(version)
    }
}

pub(super) fn unknown(error: Error) -> Stop {
    error.stop(Stop::Failed, "can't tell what changed")
}
