//! A scratch copy of the workspace, as it is now, less what the policy closes. Of what git
//! ignores, it has only the installed dependencies.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use git2::ObjectFormat;
use rune_sandbox::{Access, Sandbox};

use super::copy::Replica;
use super::repo::Repo;
use super::snapshot::Snapshot;
use super::{Cancel, Result, Spares, dependencies, refuse};
use crate::config::Config;
use crate::report::event::Events;

/// Moves the snapshot and the settings to a new copy, which lasts as long as the snapshot.
pub(super) fn enter(
    snapshot: &mut Snapshot,
    config: &mut Config,
    spares: Option<&Spares>,
    events: &Events,
    cancel: &Cancel,
) -> Result<()> {
    let Snapshot { sandbox, root, tree, .. } = snapshot;
    let earlier = spares.and_then(|spares| spares.take(sandbox.policy()));
    let replica = Replica::make(sandbox, tree, earlier.as_ref(), cancel)?;
    drop(earlier);
    replica.restamp(tree);
    // Before more is added, so that the folders that get it have new stamps.
    tree.outwait_newest_stamp();
    let copy = replica.top.clone();
    let originals = dependencies::provide(sandbox, tree, &copy, config, events, cancel)?;

    // A writable folder may be empty or ignored, and must still be there.
    let policy = sandbox.policy();
    let folders = policy.write_paths.iter().chain(&policy.home).filter(|path| path.is_dir());
    for folder in folders.filter_map(|path| path.canonicalize().ok()) {
        if let Ok(inner) = folder.strip_prefix(&root) {
            fs::create_dir_all(copy.join(inner))?;
        }
    }
    config.move_to(&copy);
    config.origins.dependencies = originals;
    let is_open = |repo: &Repo| {
        repo.top == *root && sandbox.check_path(repo.git.path(), Access::Read).is_ok()
    };
    if let Some(repo) = Repo::around(sandbox).ok().flatten().filter(is_open) {
        borrow_history(&repo, &copy.join(".git"))?;
        config.policy.allowed_paths_ro.extend(repo.object_folders);
    }
    let moved = Sandbox::new(config.sandbox_policy())?;
    if !policy.unrestricted && moved.check_path(root, Access::Write).is_ok() {
        return refuse(
            "a writable folder holds the checkout itself; grant the workspace, or folders in it",
        );
    }
    *root = copy;
    snapshot.replica = Some(replica);
    Ok(())
}

/// Makes a git folder with the checkout's refs and index, and none of its settings or hooks.
fn borrow_history(repo: &Repo, to: &Path) -> io::Result<()> {
    let own = repo.git.path();
    let common = repo.git.commondir();
    fs::create_dir_all(to.join("objects/info"))?;
    fs::create_dir(to.join("info"))?;
    for name in ["refs", "reftable", "packed-refs", "shallow", "info/exclude"] {
        copy_tree(&common.join(name), &to.join(name))?;
    }
    for name in ["HEAD", "index"] {
        copy_tree(&own.join(name), &to.join(name))?;
    }
    // A split index keeps most of its entries in one of these.
    for entry in fs::read_dir(own)? {
        let name = entry?.file_name();
        if name.as_encoded_bytes().starts_with(b"sharedindex.") {
            copy_tree(&own.join(&name), &to.join(&name))?;
        }
    }
    let objects = common.join("objects");
    fs::write(to.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
    let mut extensions = String::new();
    if repo.git.object_format() != ObjectFormat::Sha1 {
        extensions += "objectFormat = sha256\n";
    }
    if to.join("reftable").exists() {
        extensions += "refStorage = reftable\n";
    }
    let core = format!("[core]\nrepositoryFormatVersion = 1\nautocrlf = {}\n", repo.autocrlf);
    fs::write(to.join("config"), format!("{core}[extensions]\n{extensions}"))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    match from.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            fs::create_dir(to)?;
            for entry in fs::read_dir(from)? {
                let name = entry?.file_name();
                copy_tree(&from.join(&name), &to.join(&name))?;
            }
            Ok(())
        }
        Ok(found) if found.is_file() => {
            fs::copy(from, to)?;
            // Git weighs the index's age against its entries'.
            File::open(to)?.set_modified(found.modified()?)
        }
        _ => Ok(()),
    }
}
