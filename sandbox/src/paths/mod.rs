//! Which files a run may read and write.

mod files;
mod git;
mod protected;
mod rules;
mod scratch;
mod standard;
mod watched;

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(crate) use files::Files;
pub use files::{Access, Entry, EntryKind, replace_file};
pub use git::repository_outside;
pub(crate) use git::{closed_include, repository_controls};
pub(crate) use protected::Kept;
pub(crate) use rules::{Level, Origin, Rules};
pub(crate) use scratch::Scratch;
pub(crate) use standard::{
    HOME_SECRETS, SHARED_MEMORY, SYSTEM_FOLDERS, SYSTEM_SECRETS, runner_files,
};
pub(crate) use watched::Watched;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Where an absolute path leads once links are followed. It need not exist.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    resolve_with_links(path).0
}

/// Also returns each link on the way.
pub(crate) fn resolve_with_links(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    follow("/".into(), path)
}

/// The same, from a folder whose path is real.
fn follow(mut real: PathBuf, path: &Path) -> (PathBuf, Vec<PathBuf>) {
    let backwards = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut links = Vec::new();
    let mut pending = backwards(path);
    // Nothing below an absent folder is a link.
    let mut is_absent = false;
    while let Some(name) = pending.pop() {
        if name == "/" {
            real = name.into();
        } else if name == ".." {
            real.pop();
            is_absent = false;
        } else if name != "." {
            real.push(name);
            if is_absent || links.len() == MAX_LINKS {
                continue;
            }
            match fs::read_link(&real) {
                Ok(target) => {
                    links.push(real.clone());
                    real.pop();
                    pending.extend(backwards(&target));
                }
                Err(error) => is_absent = error.kind() == io::ErrorKind::NotFound,
            }
        }
    }
    (real, links)
}

/// False only when a path is known to be absent. A command can hide one for a while by changing a
/// folder's mode.
pub(crate) fn may_exist(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    !fs::symlink_metadata(path).is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// A handle that only names a file: opening it has no effect on a pipe or a device.
pub(crate) fn handle(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path)
}

/// A handle on exactly this path. Fails if a link has since taken the place of any part of it.
pub(crate) fn exact_handle(real: &Path) -> io::Result<File> {
    let file = handle(real)?;
    if location(&file)? == real { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// A path that leads to the open file itself, whatever happens to its name.
pub(crate) fn through(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// Where the kernel says that an open file is.
pub(crate) fn location(fd: impl AsFd) -> io::Result<PathBuf> {
    fs::read_link(through(fd))
}

pub(crate) fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Opens a folder's child folder without following a link.
fn child_folder(parent: &File, name: &std::ffi::OsStr) -> io::Result<File> {
    let flags = libc::O_PATH | libc::O_DIRECTORY | libc::O_NOFOLLOW;
    File::options().read(true).custom_flags(flags).open(through(parent).join(name))
}
