//! Gives a worktree the installed dependencies that git ignores.
//!
//! A copy of a large `node_modules` takes seconds. So only the folders that hold packages are made
//! anew, and each package is a link to its original, which the run may read and not change.
//! Whatever leads back to the project's own code is made to lead to the worktree.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use rune_sandbox::{Access, EntryKind, FileError, Sandbox};

use super::copy::copy_file;
use super::editable::{self, Mentions};
use super::store::is_closed;
use super::tree::Tree;
use super::{Cancel, Error, Result, node_packages};
use crate::config::Config;
use crate::report::event::Events;

/// Tools write these among the packages, and make them again when they are missing.
const CACHES: [&str; 6] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest", "__pycache__"];

/// An ignored file or folder that the settings name.
struct Installed {
    /// From the workspace.
    path: PathBuf,
    /// The path that has the name: this one, or its folder where only the contents are ignored.
    top: PathBuf,
}

struct Mirror<'a> {
    /// The checkout's.
    sandbox: &'a Sandbox,
    copy: &'a Path,
    mentions: Mentions,
    /// What the policy makes writable by name, from the workspace.
    writable: Vec<PathBuf>,
    may_link: bool,
    cancel: &'a Cancel,
}

/// Fills in `copy`, and gives the originals, which the run must be able to read.
pub(super) fn provide(
    sandbox: &Sandbox,
    tree: &Tree,
    copy: &Path,
    config: &Config,
    events: &Events,
    cancel: &Cancel,
) -> Result<Vec<PathBuf>> {
    let policy = sandbox.policy();
    let root = &policy.workspace;
    let installed = find(sandbox, tree, &config.worktree_dependencies);
    let mut originals: Vec<_> = installed.iter().map(|it| root.join(&it.path)).collect();
    originals.retain(|path| path.is_dir() && !path.is_symlink());
    let granted = policy.write_paths.iter().filter_map(|path| path.canonicalize().ok());
    let mirror = Mirror {
        sandbox,
        copy,
        mentions: Mentions::of(root)?,
        writable: granted.filter_map(|path| Some(path.strip_prefix(root).ok()?.into())).collect(),
        may_link: !policy.unrestricted && !node_packages::need_the_project(root, &originals),
        cancel,
    };
    for one in &installed {
        mirror.bring(one)?;
    }
    if let Some(file) = editable::in_reach(&mirror.mentions) {
        events.warn(format!(
            "{} is an editable install of the checkout, so that Python doesn't import the \
             worktree's code; run a virtual environment of the workspace by its relative path, \
             such as .venv/bin/python, or set PYTHONPATH in the command",
            file.display()
        ));
    }
    if let Some(folder) = above_the_workspace(sandbox, &config.worktree_dependencies) {
        events.warn(format!(
            "the worktree lacks {}, which lies above the workspace; make the checkout's top the \
             workspace",
            folder.display()
        ));
    }
    Ok(originals)
}

fn find(sandbox: &Sandbox, tree: &Tree, names: &[PathBuf]) -> Vec<Installed> {
    let is_named = |path: &&Path| {
        names.iter().any(|name| name.file_name().is_some() && path.ends_with(plain(name)))
    };
    let mut found = Vec::new();
    for path in tree.ignored().map(Path::new) {
        if let Some(top) = path.ancestors().take(2).find(is_named)
            && !is_closed(sandbox, path)
        {
            found.push(Installed { path: path.into(), top: top.into() });
        }
    }
    found
}

/// A monorepo keeps most packages at its top.
fn above_the_workspace(sandbox: &Sandbox, names: &[PathBuf]) -> Option<PathBuf> {
    let root = &sandbox.policy().workspace;
    let top = crate::base::checkout::top_of(root)?;
    let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let mut places = above.flat_map(|folder| names.iter().map(|name| folder.join(name)));
    places.find(|place| place.is_dir() && sandbox.check_path(place, Access::Read).is_ok())
}

impl Mirror<'_> {
    fn root(&self) -> &Path {
        &self.sandbox.policy().workspace
    }

    fn bring(&self, installed: &Installed) -> Result<()> {
        let kind = match self.root().join(&installed.path).symlink_metadata() {
            Ok(found) if found.is_dir() => EntryKind::Dir,
            Ok(found) if found.is_file() => EntryKind::File,
            Ok(found) if found.is_symlink() => EntryKind::Link,
            _ => return Ok(()),
        };
        if let Some(folder) = self.copy.join(&installed.path).parent() {
            fs::create_dir_all(folder)?;
        }
        let mut pending = vec![(installed.path.clone(), kind)];
        while let Some((path, kind)) = pending.pop() {
            self.cancel.check()?;
            match self.bring_entry(&path, kind, &installed.top) {
                Ok(inner) => pending.extend(inner),
                Err(FileError::Io(error)) if error.kind() != ErrorKind::PermissionDenied => {
                    return Err(Error::Io(error).at(&path));
                }
                // What the policy closes stays out.
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Gives the entries that are still to bring.
    fn bring_entry(
        &self,
        path: &Path,
        kind: EntryKind,
        top: &Path,
    ) -> Result<Vec<(PathBuf, EntryKind)>, FileError> {
        let target = self.copy.join(path);
        let is_cache = path != top && CACHES.iter().any(|name| path.ends_with(name));
        match kind {
            EntryKind::Other => {}
            EntryKind::Link => symlink(self.link_target(path)?, target)?,
            EntryKind::File => {
                copy_file(self.sandbox.open_file(path)?, &target)?;
                self.mentions.redirect(&target, self.copy)?;
            }
            EntryKind::Dir if is_cache && self.is_in_holder(path, top) => {}
            EntryKind::Dir if self.is_linked(path, top) => symlink(self.root().join(path), target)?,
            EntryKind::Dir => {
                let entries = self.sandbox.list_dir(path)?;
                fs::create_dir_all(target)?;
                return Ok(entries.into_iter().map(|it| (path.join(it.name), it.kind)).collect());
            }
        }
        Ok(Vec::new())
    }

    fn is_linked(&self, folder: &Path, top: &Path) -> bool {
        let opens_it = |granted: &PathBuf| {
            granted.starts_with(folder) || granted.starts_with(top) && folder.starts_with(granted)
        };
        self.may_link && !self.holds_packages(folder, top) && !self.writable.iter().any(opens_it)
    }

    fn is_in_holder(&self, path: &Path, top: &Path) -> bool {
        path.parent().is_some_and(|folder| self.holds_packages(folder, top))
    }

    /// Whether a package manager adds to this folder, or keeps launchers and paths in it.
    fn holds_packages(&self, folder: &Path, top: &Path) -> bool {
        let inner = folder.strip_prefix(top).unwrap_or(folder).to_string_lossy();
        let names: Vec<&str> = inner.split_terminator('/').collect();
        if top.ends_with("node_modules") {
            return match names[..] {
                [] | [".bin"] => true,
                [name] => name.starts_with('@'),
                _ => false,
            };
        }
        match names[..] {
            // Composer's `bin` and `composer`, and the folders of its vendors, are of the second
            // kind.
            [] | [_] => true,
            ["lib" | "lib64", _] | ["lib" | "lib64", _, "site-packages"] => true,
            // The record of an editable install.
            [.., "site-packages", _] => self.root().join(folder).join("direct_url.json").exists(),
            _ => false,
        }
    }

    /// A link to the workspace leads to the worktree, and any other to where it led before.
    fn link_target(&self, link: &Path) -> io::Result<PathBuf> {
        let link = self.root().join(link);
        let written = fs::read_link(&link)?;
        let place = plain(&link.with_file_name(&written));
        Ok(match place.strip_prefix(self.root()) {
            Ok(_) if written.is_relative() => written,
            Ok(inner) => self.copy.join(inner),
            Err(_) => place,
        })
    }
}

/// Without `.` and `..`. It follows no link.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}
