//! A workspace's files at one moment, by folder.
//!
//! Paths start at the workspace. They are `OsString`s, which hash and compare much faster than
//! `Path`s.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::stamp::Stamp;
use super::store::Content;

#[derive(Default)]
pub(super) struct Tree {
    pub(super) folders: HashMap<OsString, Folder>,
}

/// Each list is in order of path.
#[derive(Default)]
pub(super) struct Folder {
    /// While the folder has this stamp, it has the entries below and no others.
    pub(super) stamp: Option<Stamp>,
    pub(super) files: Vec<File>,
    pub(super) folders: Vec<OsString>,
    /// They stay out if the rules change: a deleted `.gitignore` must not put `.env` in the patch.
    pub(super) ignored: Vec<OsString>,
}

/// A regular file or a link.
#[derive(Clone)]
pub(super) struct File {
    pub(super) path: OsString,
    pub(super) stamp: Stamp,
    pub(super) content: Content,
}

/// A path's folder and its last name.
pub(super) fn split(path: &OsStr) -> (&OsStr, &OsStr) {
    let bytes = path.as_bytes();
    match memchr::memrchr(b'/', bytes) {
        Some(slash) => (OsStr::from_bytes(&bytes[..slash]), OsStr::from_bytes(&bytes[slash + 1..])),
        None => (OsStr::new(""), path),
    }
}

impl File {
    pub(super) fn name(&self) -> &OsStr {
        split(&self.path).1
    }
}

impl Folder {
    pub(super) fn file(&self, path: &OsStr) -> Option<&File> {
        self.files.get(self.position(path).ok()?)
    }

    pub(super) fn ignores(&self, path: &OsStr) -> bool {
        self.ignored.binary_search_by(|ignored| ignored.as_os_str().cmp(path)).is_ok()
    }

    fn position(&self, path: &OsStr) -> Result<usize, usize> {
        self.files.binary_search_by(|file| file.path.as_os_str().cmp(path))
    }
}

impl Tree {
    pub(super) fn get(&self, path: impl AsRef<OsStr>) -> Option<&File> {
        let path = path.as_ref();
        self.folders.get(split(path).0)?.file(path)
    }

    pub(super) fn has(&self, path: impl AsRef<OsStr>) -> bool {
        self.get(path).is_some()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        self.folders.values().flat_map(|folder| &folder.files)
    }

    pub(super) fn ignored(&self) -> impl Iterator<Item = &OsString> {
        self.folders.values().flat_map(|folder| &folder.ignored)
    }

    pub(super) fn insert(&mut self, file: File) {
        let folder = self.folder_to_change(&file.path);
        match folder.position(&file.path) {
            Ok(position) => folder.files[position] = file,
            Err(position) => folder.files.insert(position, file),
        }
    }

    pub(super) fn remove(&mut self, path: &OsStr) {
        let folder = self.folder_to_change(path);
        if let Ok(position) = folder.position(path) {
            folder.files.remove(position);
        }
    }

    /// Leaves a file out from now on, as if git ignored it.
    pub(super) fn ignore(&mut self, path: &OsStr) {
        self.remove(path);
        let folder = self.folder_to_change(path);
        folder.ignored.push(path.into());
        folder.ignored.sort_unstable();
    }

    /// Waits until any further change gives a new stamp.
    pub(super) fn outwait_newest_stamp(&self) {
        let folders = self.folders.values().filter_map(|folder| folder.stamp.as_ref());
        let stamps = self.files().map(|file| &file.stamp).chain(folders);
        if let Some(newest) = stamps.max_by_key(|stamp| stamp.changed) {
            newest.outwait();
        }
    }

    /// Its entries will no longer be those on the disk.
    fn folder_to_change(&mut self, path: &OsStr) -> &mut Folder {
        let folder = self.folders.entry(split(path).0.into()).or_default();
        folder.stamp = None;
        folder
    }
}
