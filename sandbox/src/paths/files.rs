//! File access for Rune's own tools. It needs no kernel support, and judges what was opened, not
//! how it was spelled.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::geteuid;

use super::{
    Level, Origin, Rules, child_folder, exact_handle, handle, identity, location, resolve, through,
};
use crate::{Denial, DenialKind, FileError, Hint, Sandbox};

/// What a caller wants to do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read a file or list a folder.
    Read,
    /// Make or change a file.
    Write,
}

/// One entry of a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its name, without the folder.
    pub name: OsString,
    /// What it is. A link is not followed.
    pub kind: EntryKind,
}

/// The type of an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Dir,
    /// A symbolic link.
    Link,
    /// A socket, a pipe or a device.
    Other,
}

pub(crate) struct Files<'a> {
    pub(crate) workspace: &'a Path,
    pub(crate) scratch: Option<&'a Path>,
    /// `None` when the policy is lifted.
    pub(crate) rules: Option<&'a Rules>,
}

impl Files<'_> {
    /// Returns the real path.
    pub(crate) fn check(&self, path: &Path, access: Access) -> Result<PathBuf, Denial> {
        if path.as_os_str().len() >= libc::PATH_MAX as usize {
            let start: String = path.to_string_lossy().chars().take(100).collect();
            let why = "starts a path that is too long";
            return Err(denial(Path::new(&start), "a shorter path".into(), why));
        }
        let real = resolve(&self.workspace.join(path));
        self.judge(&real, access).map(|()| real)
    }

    pub(crate) fn open(&self, path: &Path) -> Result<File, FileError> {
        let (found, metadata) = self.find(path)?;
        require_regular(&metadata)?;
        Ok(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(through(&found))?)
    }

    /// A regular file of an open folder whose real path is `real`. `None` where only [`Self::open`]
    /// can tell, as for a link.
    fn open_within(&self, folder: &File, real: &Path, name: &OsStr) -> Option<File> {
        if Path::new(name).file_name() != Some(name) {
            return None;
        }
        self.judge(&real.join(name), Access::Read).ok()?;
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let file = File::from(openat(folder, name, flags, Mode::empty()).ok()?);
        file.metadata().ok()?.is_file().then_some(file)
    }

    /// Sorted by name.
    pub(crate) fn list(&self, path: &Path) -> Result<Vec<Entry>, FileError> {
        let (found, _) = self.find(path)?;
        let mut entries = Vec::new();
        for entry in fs::read_dir(through(&found))? {
            let entry = entry?;
            let kind = match entry.file_type() {
                Ok(kind) if kind.is_file() => EntryKind::File,
                Ok(kind) if kind.is_dir() => EntryKind::Dir,
                Ok(kind) if kind.is_symlink() => EntryKind::Link,
                _ => EntryKind::Other,
            };
            entries.push(Entry { name: entry.file_name(), kind });
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    pub(crate) fn write(&self, path: &Path, bytes: &[u8]) -> Result<PathBuf, FileError> {
        let real = self.check(path, Access::Write)?;
        replace_file(&real, bytes)?;
        Ok(real)
    }

    fn find(&self, path: &Path) -> Result<(File, Metadata), FileError> {
        let found = match handle(&self.workspace.join(path)) {
            Ok(found) => found,
            // Whether a closed file exists is nobody's business.
            Err(error) => {
                return Err(self
                    .check(path, Access::Read)
                    .map_or_else(Into::into, |_| error.into()));
            }
        };
        let real = location(&found)?;
        let metadata = found.metadata()?;
        self.judge(&real, Access::Read)?;
        // A link in /proc can lead to a deleted file or into another container, where the path
        // means something else.
        if identity(&fs::symlink_metadata(&real)?) != identity(&metadata) {
            return Err(io::Error::from(ErrorKind::NotFound).into());
        }
        Ok((found, metadata))
    }

    pub(crate) fn judge(&self, real: &Path, access: Access) -> Result<(), Denial> {
        if is_private_to_a_process(real) {
            let why = "holds the state of a process or of the kernel";
            return Err(denial(real, "none".into(), why));
        }
        let Some(rules) = self.rules else { return Ok(()) };
        if self.scratch.is_some_and(|scratch| real.starts_with(scratch)) {
            return Ok(());
        }
        let (needed, hint) = match access {
            Access::Read => (Level::Read, Hint::READ),
            Access::Write => (Level::Write, Hint::WRITE),
        };
        let grant = || hint.clone().with(real.display()).to_string();
        match rules.rule(real).map(|rule| (rule.level, rule.origin)) {
            Some((Level::Write, _)) if access == Access::Write => {
                let protected = rules.protected().find(|protected| real.starts_with(protected));
                protected
                    .map_or(Ok(()), |path| Err(protected_denial(path, "so it can't be changed")))
            }
            Some((level, _)) if level >= needed => Ok(()),
            Some((Level::Read, _)) => Err(denial(real, grant(), "is read-only")),
            Some((_, Origin::Denied)) => {
                Err(denial(real, "remove it from denied_paths".into(), "is denied by the policy"))
            }
            Some(_) => Err(denial(real, grant(), "may hold credentials, so it is closed")),
            None => Err(denial(real, grant(), "is outside the paths that the policy allows")),
        }
    }
}

impl Sandbox {
    /// Like [`Self::open_file`], and quicker, for many of the regular files in one folder. The
    /// function takes a file's name.
    pub fn file_opener(
        &self,
        folder: &Path,
    ) -> impl Fn(&OsStr) -> Result<File, FileError> + use<'_> {
        let folder = self.policy().workspace.join(folder);
        let opened = exact_handle(&folder).ok();
        move |name| {
            let files = self.files();
            let quick = opened.as_ref().and_then(|opened| files.open_within(opened, &folder, name));
            quick.map_or_else(|| files.open(&folder.join(name)), Ok)
        }
    }

    /// Like [`Self::write_file`], and the file gets the permissions of `mode`.
    pub fn write_file_with_mode(
        &self,
        path: &Path,
        bytes: &[u8],
        mode: u32,
    ) -> Result<(), FileError> {
        Ok(replace_with_mode(&self.writable(path)?, bytes, Some(mode))?)
    }

    /// Removes the regular file that a path leads to.
    pub fn remove_file(&self, path: &Path) -> Result<(), FileError> {
        let real = self.writable(path)?;
        require_regular(&fs::symlink_metadata(&real)?)?;
        let (above, name) =
            real.parent().zip(real.file_name()).ok_or(io::Error::from(ErrorKind::IsADirectory))?;
        Ok(fs::remove_file(through(&make_folders(above)?).join(name))?)
    }

    fn writable(&self, path: &Path) -> Result<PathBuf, Denial> {
        let real = resolve(&self.policy().workspace.join(path));
        self.check_path(&real, Access::Write)?;
        Ok(real)
    }
}

/// Replaces a file at once, keeping its mode, or makes it and its folders. It follows no link, and
/// asks no policy.
pub fn replace_file(real: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with_mode(real, bytes, None)
}

fn replace_with_mode(real: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    let (above, name) =
        real.parent().zip(real.file_name()).ok_or(io::Error::from(ErrorKind::IsADirectory))?;
    let folder = make_folders(above)?;
    let target = through(&folder).join(name);
    let old = fs::symlink_metadata(&target).ok().filter(|old| !old.is_symlink());
    old.as_ref().map(require_regular).transpose()?;

    let mode = mode.or(old.as_ref().map(Metadata::mode));
    let start = Permissions::from_mode(if mode.is_some() { 0o600 } else { 0o666 });
    let draft =
        tempfile::Builder::new().prefix(".rune-").permissions(start).tempfile_in(through(&folder));
    // The error would name the temporary file, which means nothing to the reader.
    let mut draft = draft.map_err(|error| io::Error::from(error.kind()))?;
    draft.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        adopt_owner(draft.as_file(), &old);
    }
    if let Some(mode) = mode {
        draft.as_file().set_permissions(Permissions::from_mode(mode & 0o777))?;
    }
    draft.persist(target).map_err(io::Error::from)?;
    Ok(())
}

/// Rune can read more of /proc than a command can: its own memory, and its parent's environment.
fn is_private_to_a_process(real: &Path) -> bool {
    let Some(name) = real.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()) else {
        return false;
    };
    name.as_encoded_bytes().iter().all(u8::is_ascii_digit)
        || fs::metadata(real).is_ok_and(|found| found.mode() & libc::S_IROTH == 0)
}

fn require_regular(found: &Metadata) -> io::Result<()> {
    match found.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "not a regular file")),
    }
}

/// Opens a real path step by step, so that a link planted since the check leads nowhere.
fn make_folders(real: &Path) -> io::Result<File> {
    real.iter().skip(1).try_fold(handle(Path::new("/"))?, |parent, name| {
        match child_folder(&parent, name) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::DirBuilder::new().recursive(true).create(through(&parent).join(name))?;
                child_folder(&parent, name)
            }
            other => other,
        }
    })
}

/// Keeps a replaced file from falling to root. Where that is refused, the content still counts for
/// more.
pub(super) fn adopt_owner(file: &File, model: &Metadata) {
    if geteuid().is_root() {
        let _ = chown(through(file), Some(model.uid()), Some(model.gid()));
    }
}

pub(super) fn protected_denial(path: &Path, consequence: &str) -> Denial {
    denial(
        path,
        Hint::WRITE.with(path.display()).to_string(),
        &format!("is protected, {consequence}"),
    )
}

fn denial(path: &Path, fix: String, why: &str) -> Denial {
    let target = path.display().to_string();
    Denial { kind: DenialKind::Path, reason: format!("{target} {why}"), target, fix }
}
