//! Copies a workspace's files for a worktree. What an earlier run left untouched in its own copy is
//! moved over, which costs far less.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use git2::FileMode;
use rune_sandbox::{FileError, Sandbox};

use super::stamp::Stamp;
use super::store::is_closed;
use super::tree::{File, Folder, Tree, split};
use super::walk::{folder_stamp, open_folder};
use super::{Cancel, Error, Result, parallel};

/// A copy as it was when it was made.
pub(super) struct Replica {
    /// The copy lies in its scratch folder, and holds only what its policy opens.
    pub(super) sandbox: Sandbox,
    pub(super) top: PathBuf,
    folders: HashMap<OsString, CopiedFolder>,
}

#[derive(Default)]
struct CopiedFolder {
    /// `None` where stamps can't be relied on, and for a folder that was not made, since it leads
    /// to no file that the policy opens.
    stamp: Option<Stamp>,
    /// In order of path.
    files: Vec<CopiedFile>,
    folders: Vec<OsString>,
}

#[derive(Clone)]
struct CopiedFile {
    path: OsString,
    original: Stamp,
    /// `None` for one that the policy closes.
    copy: Option<Stamp>,
}

/// One copy in the making.
struct Copier<'a> {
    sandbox: &'a Sandbox,
    tree: &'a Tree,
    top: &'a Path,
    earlier: Option<&'a Replica>,
    /// The earlier copy's folders that are, with all below them, as this one needs them.
    whole: HashSet<&'a OsStr>,
    cancel: &'a Cancel,
}

impl Replica {
    /// Copies the files of `tree` to the sandbox's scratch folder. `earlier` must be under the same
    /// policy, and none of its processes may be left.
    pub(super) fn make(
        sandbox: &Sandbox,
        tree: &Tree,
        earlier: Option<&Replica>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let name = sandbox.policy().workspace.file_name().unwrap_or("workspace".as_ref());
        let top = sandbox.scratch()?.join(name);
        fs::create_dir(&top)?;
        let whole = earlier.map(|it| it.whole_folders(tree)).transpose()?.unwrap_or_default();
        let copier = Copier { sandbox, tree, top: &top, earlier, whole, cancel };
        let made = parallel::descend((OsStr::new(""), false), |(path, is_moved)| {
            copier.bring_folder(path, *is_moved)
        })?;
        let mut folders: HashMap<_, _> = made.into_iter().collect();
        // Only now, since each new entry changes its folder's stamp.
        for (path, folder) in &mut folders {
            folder.stamp = folder_stamp(&top.join(path));
        }
        Ok(Self { sandbox: sandbox.apart(), top, folders })
    }

    /// Makes the `tree` that this was made from describe the copy.
    pub(super) fn restamp(&self, tree: &mut Tree) {
        for (path, folder) in &mut tree.folders {
            let Some(copied) = self.folders.get(path) else { continue };
            folder.stamp = copied.stamp;
            let mut stamps = copied.files.iter().map(|file| file.copy);
            folder.files.retain_mut(|file| {
                let Some(stamp) = stamps.next().flatten() else { return false };
                file.stamp = stamp;
                true
            });
        }
    }

    /// Whether stamps tell of all that a run has done to it. An unconfined run can evade them.
    pub(super) fn can_be_checked(&self) -> bool {
        !self.sandbox.policy().unrestricted && folder_stamp(&self.top).is_some()
    }

    /// A run may have moved a folder to where others can write, and left a link to it.
    fn holds_folder(&self, path: &OsStr) -> bool {
        let place = self.top.join(path);
        place.canonicalize().is_ok_and(|real| real == place)
    }

    fn whole_folders<'a>(&self, tree: &'a Tree) -> Result<HashSet<&'a OsStr>> {
        let folders: Vec<_> = tree.folders.iter().collect();
        let spoilt = parallel::each(&folders, |(path, folder)| {
            Ok((!self.is_untouched(path, folder)).then_some(path.as_os_str()))
        })?;
        let mut whole: HashSet<_> = tree.folders.keys().map(OsString::as_os_str).collect();
        // The top holds a git folder too.
        whole.remove(OsStr::new(""));
        for mut path in spoilt.into_iter().flatten() {
            while whole.remove(path) {
                path = split(path).0;
            }
        }
        Ok(whole)
    }

    /// Whether neither the original folder nor its copy has changed, apart from the folders in it.
    fn is_untouched(&self, path: &OsStr, original: &Folder) -> bool {
        let Some(copied) = self.folders.get(path) else { return false };
        let Ok(opened) = open_folder(&self.top.join(path)) else { return false };
        let is_as_made = |(file, copy): (&File, &CopiedFile)| {
            copy.is_of(file) && Stamp::within(&opened, file.name()) == copy.copy
        };
        Stamp::of(&opened) == copied.stamp
            && self.holds_folder(path)
            && copied.folders == original.folders
            && copied.files.len() == original.files.len()
            && original.files.iter().zip(&copied.files).all(is_as_made)
    }

    /// Moves one file's copy to `target`, if neither it nor its original has changed.
    fn hand_over(&self, file: &File, target: &Path) -> Option<Stamp> {
        let files = &self.folders.get(split(&file.path).0)?.files;
        let copied = &files[files.binary_search_by(|it| it.path.cmp(&file.path)).ok()?];
        let source = self.top.join(&file.path);
        if !copied.is_of(file) || Stamp::at(&source)? != copied.copy? {
            return None;
        }
        in_its_folder(target, || fs::rename(&source, target)).ok()?;
        Stamp::at(target)
    }
}

impl CopiedFile {
    fn is_of(&self, file: &File) -> bool {
        self.path == file.path && self.original == file.stamp
    }
}

/// A folder that is brought, and those below it, each with whether it has come along already.
type Brought<'a> = ((OsString, CopiedFolder), Vec<(&'a OsStr, bool)>);

impl<'a> Copier<'a> {
    fn bring_folder(&self, path: &OsStr, has_come_along: bool) -> Result<Brought<'a>> {
        let Some(folder) = self.tree.folders.get(path) else {
            return Ok(((path.into(), CopiedFolder::default()), Vec::new()));
        };
        let is_moved = has_come_along || self.move_whole(path);
        let files = match self.earlier.and_then(|earlier| earlier.folders.get(path)) {
            Some(copied) if is_moved => copied.files.clone(),
            _ => self.bring_files(path, &folder.files)?,
        };
        let below = folder.folders.iter().map(|path| (path.as_os_str(), is_moved)).collect();
        let copied = CopiedFolder { stamp: None, files, folders: folder.folders.clone() };
        Ok(((path.into(), copied), below))
    }

    fn move_whole(&self, path: &OsStr) -> bool {
        let Some(earlier) = self.earlier else { return false };
        let target = self.top.join(path);
        self.whole.contains(path)
            && in_its_folder(&target, || fs::rename(earlier.top.join(path), &target)).is_ok()
    }

    fn bring_files(&self, folder: &OsStr, files: &[File]) -> Result<Vec<CopiedFile>> {
        let mut copies = Vec::with_capacity(files.len());
        let open = self.sandbox.file_opener(folder.as_ref());
        let earlier = self.earlier.filter(|earlier| earlier.holds_folder(folder));
        for file in files {
            self.cancel.check()?;
            let target = self.top.join(&file.path);
            let mut copy = earlier.and_then(|earlier| earlier.hand_over(file, &target));
            if copy.is_none() {
                let made = match file.stamp.mode {
                    FileMode::Link => self.copy_link(file.path.as_ref(), &target),
                    _ => open(file.name()).and_then(|source| copy_file(source, &target)),
                };
                copy = match made {
                    Ok(stamp) => stamp,
                    Err(FileError::Io(error)) if error.kind() != ErrorKind::PermissionDenied => {
                        return Err(Error::Io(error).at(file.path.as_ref()));
                    }
                    Err(_) => None,
                };
            }
            copies.push(CopiedFile { path: file.path.clone(), original: file.stamp, copy });
        }
        Ok(copies)
    }

    fn copy_link(&self, path: &Path, target: &Path) -> Result<Option<Stamp>, FileError> {
        if is_closed(self.sandbox, path) {
            return Ok(None);
        }
        let written = fs::read_link(self.sandbox.policy().workspace.join(path))?;
        in_its_folder(target, || symlink(&written, target))?;
        Ok(Stamp::at(target))
    }
}

/// Shares the blocks, where the file system can. Gives the copy's stamp.
pub(super) fn copy_file(mut source: fs::File, target: &Path) -> Result<Option<Stamp>, FileError> {
    let found = source.metadata()?;
    let mut file = in_its_folder(target, || fs::File::create_new(target))?;
    io::copy(&mut source, &mut file)?;
    file.set_permissions(Permissions::from_mode(found.permissions().mode() & 0o777))?;
    // Build tools compare these.
    file.set_modified(found.modified()?)?;
    Ok(Stamp::of(&file))
}

/// Makes the folders above `target` only once they are needed, so that a copy shows nothing of a
/// closed folder.
fn in_its_folder<T>(target: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (make(), target.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            make()
        }
        (made, _) => made,
    }
}
