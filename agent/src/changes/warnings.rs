//! What the user should know about a patch or a commit before relying on it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use git2::Oid;

use super::left_out;
use super::snapshot::{Change, Changes};
use super::store::is_closed;
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::config::Config;
use crate::report::event::Events;
use crate::report::outcome::Outcome;

const MAX_NAMED: usize = 10;

/// A run's work, once its patch and its commit are made.
pub(super) struct Delivery<'a> {
    pub(super) changes: &'a Changes<'a>,
    pub(super) config: &'a Config,
    pub(super) outcome: &'a Outcome,
    pub(super) commit: Option<Oid>,
    /// `None` if none was asked for.
    pub(super) patch: Option<&'a [u8]>,
    /// Whether a file, named from the workspace, is Rune's own log, recording or trace.
    pub(super) is_own: &'a dyn Fn(&Path) -> bool,
    pub(super) events: &'a Events,
}

impl Delivery<'_> {
    pub(super) fn warn(&self) {
        let succeeded = self.outcome.exit_code == 0;
        let commits = self.config.commit && succeeded;
        let is_verified = self.config.verify.is_some() && succeeded;
        let name = match (self.patch, commits) {
            (Some(_), true) => "the patch and the commit",
            (Some(_), false) => "the patch",
            (None, true) => "the commit",
            (None, false) => return,
        };
        let doubt = if is_verified { ", though `verify` may have needed them" } else { "" };
        self.warn_of_secrets(name);
        if let Some(folders) = self.list(left_out::new_caches(self.changes)) {
            self.events.warn(format!(
                "caches or packages went into {name}; list them in .gitignore: {folders}"
            ));
        }
        if let Some(files) = self.list(self.ignored_files(is_verified)) {
            self.events.warn(format!(
                "the run wrote files that git ignores, and they are left out of {name}{doubt}: {files}"
            ));
        }
        if (commits || is_verified)
            && let Some(files) = self.list(self.uncommitted_files())
        {
            self.events.warn(format!(
                "changes that were uncommitted before the run are left out of {name}{doubt}: {files}"
            ));
        }
    }

    fn warn_of_secrets(&self, name: &str) {
        let secrets = self.events.secrets();
        let leaks = self.changes.list.iter().filter(|change| self.adds_secret(change, secrets));
        if let Some(files) = self.list(leaks.map(|change| change.path.clone()).collect()) {
            self.events.warn(format!(
                "the run wrote a known secret, which is now in {name}; remove it from: {files}"
            ));
        } else if holds_secret(&String::from_utf8_lossy(self.patch.unwrap_or_default()), secrets) {
            self.events.warn("the patch shows a known secret that was in a file before the run");
        }
    }

    fn adds_secret(&self, change: &Change, secrets: &Secrets) -> bool {
        // One side at a time, since the file may be large.
        let after = match self.changes.after(change) {
            Ok(Some(after)) => text::decode(&after.bytes),
            _ => return false,
        };
        if !holds_secret(&after, secrets) {
            return change.is_new() && holds_secret(&change.path.to_string_lossy(), secrets);
        }
        let before = match self.changes.before(change) {
            Ok(Some(before)) => text::decode(&before.bytes),
            _ => return true,
        };
        let old_lines: HashSet<_> = before.lines().collect();
        let added: Vec<_> = after.lines().filter(|line| !old_lines.contains(line)).collect();
        !holds_secret(&before, secrets) || holds_secret(&added.join("\n"), secrets)
    }

    fn ignored_files(&self, is_verified: bool) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        if is_verified && let Some(times) = self.events.tool_times() {
            files = left_out::ignored_files(self.changes, times);
        }
        // What a file tool wrote is no build's product, wherever it lies.
        let ignored: HashSet<&OsStr> = self.changes.ignored.iter().map(AsRef::as_ref).collect();
        for path in self.outcome.changed_files.iter().map(Path::new) {
            if path.ancestors().any(|above| ignored.contains(above.as_os_str())) {
                files.insert(path.into());
            }
        }
        files
    }

    fn uncommitted_files(&self) -> BTreeSet<PathBuf> {
        left_out::uncommitted_files(self.changes, self.commit).unwrap_or_else(|error| {
            self.events.warn(format!("can't tell what was uncommitted before the run: {error}"));
            BTreeSet::new()
        })
    }

    /// The first few of the files that are the user's concern. `None` if there are none.
    fn list(&self, files: BTreeSet<PathBuf>) -> Option<String> {
        let sandbox = &self.changes.snapshot.sandbox;
        let mut files =
            files.iter().filter(|path| !(self.is_own)(path) && !is_closed(sandbox, path));
        let named: Vec<_> =
            files.by_ref().take(MAX_NAMED).map(|path| path.to_string_lossy()).collect();
        if named.is_empty() {
            return None;
        }
        let more = if files.next().is_some() { ", and more" } else { "" };
        Some(named.join(", ") + more)
    }
}

fn holds_secret(text: &str, secrets: &Secrets) -> bool {
    secrets.redact(text) != text
}
