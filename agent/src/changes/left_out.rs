//! Finds work that a patch or a commit leaves out, though the run may have relied on it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use git2::{AttrValue, FileMode, Index, Oid};

use super::Result;
use super::index_format::SKIP_WORKTREE;
use super::repo::Repo;
use super::snapshot::{Changes, Version};
use super::stamp::TICK;
use super::store::{Content, is_blob};

/// How many ignored files and folders are looked at.
const MAX_IGNORED: usize = 100_000;

/// What builds, tests and package managers make again by themselves.
const PRODUCT_NAMES: &str = "__pycache__ .mypy_cache .pytest_cache .ruff_cache .hypothesis .tox .nox \
    .venv venv .eggs htmlcov .coverage coverage coverage.xml .nyc_output node_modules .npm .yarn \
    .pnpm-store .next .nuxt .svelte-kit .turbo .parcel-cache .eslintcache .cache .gradle .m2 .cargo \
    .bundle .terraform .dart_tool .zig-cache .build target build _build dist out bin obj CMakeFiles";
const PRODUCT_EXTENSIONS: &str =
    "pyc pyo egg-info o obj a so d class jar rlib gcda gcno profraw tsbuildinfo log";

fn is_build_product(path: &Path) -> bool {
    let lists = |list: &str, name: &OsStr| list.split(' ').any(|listed| name == listed);
    path.iter().any(|name| {
        let extension = Path::new(name).extension();
        lists(PRODUCT_NAMES, name) || extension.is_some_and(|it| lists(PRODUCT_EXTENSIONS, it))
    })
}

/// The folders of caches and packages that the run made, and that git doesn't ignore. Names such as
/// `build` don't count, since projects keep source under them too.
pub(super) fn new_caches(changes: &Changes) -> BTreeSet<PathBuf> {
    const NAMES: [&str; 4] = ["__pycache__", ".gradle", ".venv", "node_modules"];
    let mut folders = BTreeSet::new();
    for change in changes.list.iter().filter(|change| change.is_new()) {
        let is_cache = |path: &&Path| NAMES.iter().any(|name| path.ends_with(name));
        if let Some(outermost) = change.path.ancestors().filter(is_cache).last() {
            folders.insert(outermost.into());
        } else if change.path.ends_with("CACHEDIR.TAG") {
            folders.extend(change.path.parent().map(Into::into));
        }
    }
    folders
}

/// The ignored files that were written while the model's tools ran, less build products. What
/// `pre_commands` made is older, and what the last `verify` made is newer.
pub(super) fn ignored_files(changes: &Changes, tool_times: Range<SystemTime>) -> BTreeSet<PathBuf> {
    let times = tool_times.start - TICK..=tool_times.end;
    let mut pending: Vec<PathBuf> = changes.ignored.iter().map(PathBuf::from).collect();
    let mut written = BTreeSet::new();
    for _ in 0..MAX_IGNORED {
        let Some(path) = pending.pop() else { break };
        let real = changes.snapshot.root.join(&path);
        let Ok(found) = real.symlink_metadata() else { continue };
        if is_build_product(&path) || real.join("CACHEDIR.TAG").exists() {
            continue;
        }
        let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
        if found.is_dir() {
            let entries = fs::read_dir(&real).into_iter().flatten().flatten();
            pending.extend(entries.take(MAX_IGNORED).map(|entry| path.join(entry.file_name())));
        } else if times.contains(&(UNIX_EPOCH + changed)) {
            written.insert(path);
        }
    }
    written
}

/// The files that held uncommitted work before the run, which the run's own commit, if it `made`
/// one, doesn't hold either.
pub(super) fn uncommitted_files(changes: &Changes, made: Option<Oid>) -> Result<BTreeSet<PathBuf>> {
    let snapshot = changes.snapshot;
    let Some(repo) = &Repo::around(&snapshot.sandbox)? else { return Ok(BTreeSet::new()) };
    let mut committed = Index::new_ext(repo.git.object_format())?;
    if let Some(id) = made.or(snapshot.head) {
        committed.read_tree(&repo.git.find_commit(id)?.tree()?)?;
    }
    let mut files = BTreeSet::new();
    let mut settled = HashSet::new();
    if made.is_some() {
        for change in &changes.list {
            settled.insert(change.path.as_os_str());
            if let Some(after) = changes.after(change)?
                && !holds(&committed, &repo.prefix.join(&change.path), &after)
            {
                files.insert(change.path.clone());
            }
        }
    }
    for file in snapshot.tree.files() {
        let path = Path::new(&file.path);
        if !settled.contains(path.as_os_str())
            && differs(changes, repo, &committed, path, file.stamp.mode, file.content)?
        {
            files.insert(path.into());
        }
    }
    let staged = repo.index()?;
    for entry in committed.iter() {
        let full = Path::new(OsStr::from_bytes(&entry.path));
        let Ok(path) = full.strip_prefix(&repo.prefix) else { continue };
        if snapshot.tree.has(path) || settled.contains(path.as_os_str()) {
            continue;
        }
        let is_sparse =
            staged.get_path(full, 0).is_some_and(|it| it.flags_extended & SKIP_WORKTREE != 0);
        if !is_sparse && repo.top.join(full).symlink_metadata().is_err() {
            files.insert(path.into());
        }
    }
    Ok(files)
}

/// Whether a file's content at the snapshot is known to be other than `committed` has it.
fn differs(
    changes: &Changes,
    repo: &Repo,
    committed: &Index,
    path: &Path,
    mode: FileMode,
    content: Content,
) -> Result<bool> {
    let full = repo.prefix.join(path);
    let Some(entry) = committed.get_path(&full, 0) else {
        let mut folders = full.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        let is_in_submodule = folders.any(|folder| committed.get_path(folder, 0).is_some());
        return Ok(!is_in_submodule && !is_build_product(path));
    };
    match content {
        Content::Blob(id) => Ok(id != entry.id),
        Content::Unknown => Ok(false),
        // Only its filter could tell what git would store.
        _ if matches!(repo.attribute(&full, "filter")?, AttrValue::String(_)) => Ok(false),
        Content::Copy { .. } => {
            Ok(!holds(committed, &full, &changes.snapshot.before(Some(repo), path, mode, content)?))
        }
    }
}

fn holds(index: &Index, path: &Path, version: &Version) -> bool {
    index.get_path(path, 0).is_some_and(|entry| is_blob(entry.id, &version.bytes))
}
