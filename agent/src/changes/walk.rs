//! Lists a workspace's files and links, less what git ignores, and finds what differs from an
//! earlier list. It follows no link.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use git2::FileMode;
use nix::dir::Dir;
use nix::errno::Errno::{EACCES, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, EPERM};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::ignore_rules::Rules;
use super::stamp::Stamp;
use super::store::Content;
use super::tracked::Tracked;
use super::tree::{File, Folder, Tree, split};
use super::{Cancel, Error, Result, parallel, refuse};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_SMALL_FILE_BYTES: u64 = 1 << 20;
const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

pub(super) struct Walk<'a> {
    root: &'a Path,
    /// Those from outside the workspace.
    rules: &'a Arc<Rules>,
    /// Listed even if git ignores them.
    tracked: &'a Tracked,
    cancel: &'a Cancel,
    started: SystemTime,
    entries: AtomicUsize,
}

/// How a workspace differs from an earlier list.
#[derive(Default)]
pub(super) struct Differences {
    /// Each file whose stamp is new. One that is gone has none.
    pub(super) files: Vec<(OsString, Option<Stamp>)>,
    /// The files and the outermost folders that are ignored now.
    pub(super) ignored: Vec<OsString>,
}

/// A folder yet to be read.
struct Pending {
    path: OsString,
    rules: Arc<Rules>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        root: &'a Path,
        rules: &'a Arc<Rules>,
        tracked: &'a Tracked,
        cancel: &'a Cancel,
    ) -> Self {
        let started = SystemTime::now();
        Self { root, rules, tracked, cancel, started, entries: AtomicUsize::new(0) }
    }

    /// `keep` is given each folder's path and files, and fills in their contents.
    pub(super) fn list(
        &self,
        keep: impl Fn(&OsStr, &mut [File]) -> Result<()> + Sync,
    ) -> Result<Tree> {
        let folders = parallel::descend(self.top(), |pending| {
            let mut folder = match self.open(&pending.path)? {
                Some(opened) => self.read(opened, pending, &Folder::default())?,
                None => Folder::default(),
            };
            keep(&pending.path, &mut folder.files)?;
            let below = self.below(pending, &folder.folders);
            Ok(((pending.path.clone(), folder), below))
        })?;
        Ok(Tree { folders: folders.into_iter().collect() })
    }

    pub(super) fn compare(&self, earlier: &Tree) -> Result<Differences> {
        let unknown = Folder::default();
        let parts = parallel::descend(self.top(), |pending| {
            let before = earlier.folders.get(&pending.path).unwrap_or(&unknown);
            let (part, below) = self.compare_folder(pending, before)?;
            Ok(((pending.path.clone(), part), below))
        })?;
        let mut whole = Differences::default();
        let mut present = HashSet::with_capacity(parts.len());
        for (path, part) in parts {
            present.insert(path);
            whole.files.extend(part.files);
            whole.ignored.extend(part.ignored);
        }
        for (path, folder) in &earlier.folders {
            if !present.contains(path) {
                whole.files.extend(folder.files.iter().map(|file| (file.path.clone(), None)));
            }
        }
        Ok(whole)
    }

    fn compare_folder(
        &self,
        pending: &Pending,
        before: &Folder,
    ) -> Result<(Differences, Vec<Pending>)> {
        let mut files = Vec::new();
        let now = match self.open(&pending.path)? {
            // It has the same entries, so only their stamps can be new.
            Some(opened) if before.stamp.is_some() && before.stamp == Stamp::of(&opened) => {
                for file in &before.files {
                    let stamp = Stamp::within(&opened, file.name());
                    if stamp != Some(file.stamp) {
                        files.push((
                            file.path.clone(),
                            stamp.filter(|it| it.mode != FileMode::Tree),
                        ));
                    }
                }
                let differences = Differences { files, ignored: before.ignored.clone() };
                return Ok((differences, self.below(pending, &before.folders)));
            }
            Some(opened) => self.read(opened, pending, before)?,
            None => Folder::default(),
        };
        for file in &now.files {
            if before.file(&file.path).is_none_or(|old| old.stamp != file.stamp) {
                files.push((file.path.clone(), Some(file.stamp)));
            }
        }
        for file in &before.files {
            if now.file(&file.path).is_none() {
                files.push((file.path.clone(), None));
            }
        }
        let below = self.below(pending, &now.folders);
        Ok((Differences { files, ignored: now.ignored }, below))
    }

    fn top(&self) -> Pending {
        Pending { path: OsString::new(), rules: self.rules.inside(Path::new(""), self.root) }
    }

    fn below(&self, outer: &Pending, folders: &[OsString]) -> Vec<Pending> {
        let pending = |path: &OsString| Pending {
            path: path.clone(),
            rules: outer.rules.inside(split(path).1.as_ref(), &self.root.join(path)),
        };
        folders.iter().map(pending).collect()
    }

    /// `None` for a folder that is gone or may not be read. Git, too, goes on past it.
    fn open(&self, folder: &OsStr) -> Result<Option<OwnedFd>> {
        self.cancel.check()?;
        let real = self.root.join(folder);
        if KERNEL_FOLDERS.iter().any(|name| real == Path::new(name)) {
            return Ok(None);
        }
        match open_folder(&real) {
            Ok(opened) => Ok(Some(opened)),
            Err(ENOENT | ENOTDIR | ELOOP | EACCES | EPERM | ENAMETOOLONG) => Ok(None),
            // Else all its files would count as deleted.
            Err(errno) => Err(Error::Io(errno.into()).at(&real)),
        }
    }

    /// What `before` listed or ignored stays so, whatever the rules say now.
    fn read(&self, opened: OwnedFd, pending: &Pending, before: &Folder) -> Result<Folder> {
        // An entry that is made while this reads might leave a young folder's stamp as it is.
        let stamp = Stamp::of_folder(&opened).filter(|stamp| stamp.is_settled(self.started));
        let mut folder = Folder { stamp, ..Folder::default() };
        let mut opened = Dir::from_fd(opened).map_err(std::io::Error::from)?;
        let paths = self.entries_of(&mut opened, &pending.path)?;
        folder.files.reserve(paths.len());
        let tracked = self.tracked.within(&pending.path);
        for path in paths {
            let name = split(&path).1;
            let Some(stamp) = Stamp::within(&opened, name) else { continue };
            let is_folder = stamp.mode == FileMode::Tree;
            let is_pinned = tracked.has(&path)
                || before.file(&path).is_some()
                || before.folders.binary_search(&path).is_ok();
            if before.ignores(&path) || !is_pinned && pending.rules.ignore(name.as_ref(), is_folder)
            {
                folder.ignored.push(path);
            } else if is_folder {
                folder.folders.push(path);
            } else {
                folder.files.push(File { path, stamp, content: Content::Unknown });
            }
        }
        let count = folder.files.len() + folder.folders.len();
        check_size(self.entries.fetch_add(count, Ordering::Relaxed) + count)?;
        Ok(folder)
    }

    /// Their paths, in order.
    fn entries_of(&self, opened: &mut Dir, folder: &OsStr) -> Result<Vec<OsString>> {
        let mut paths = Vec::new();
        for entry in opened.iter() {
            let entry = entry.map_err(std::io::Error::from)?;
            let name = entry.file_name().to_bytes();
            if matches!(name, b"." | b".." | b".git") {
                continue;
            }
            let mut path = OsString::with_capacity(folder.len() + 1 + name.len());
            if !folder.is_empty() {
                path.push(folder);
                path.push("/");
            }
            path.push(OsStr::from_bytes(name));
            paths.push(path);
            check_size(paths.len())?;
        }
        paths.sort_unstable();
        Ok(paths)
    }
}

fn check_size(entries: usize) -> Result<()> {
    if entries > MAX_ENTRIES {
        return refuse("the workspace holds more than a million files that git doesn't ignore");
    }
    Ok(())
}

pub(super) fn open_folder(real: &Path) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    open(real, flags, Mode::empty())
}

/// [`Stamp::of_folder`], by path.
pub(super) fn folder_stamp(real: &Path) -> Option<Stamp> {
    Stamp::of_folder(open_folder(real).ok()?)
}

/// The text of a small regular file. Anything else, a link included, counts as empty.
pub(super) fn small_file(path: &Path) -> String {
    let fits = |found: Metadata| found.is_file() && found.len() <= MAX_SMALL_FILE_BYTES;
    if !path.symlink_metadata().is_ok_and(fits) {
        return String::new();
    }
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}
