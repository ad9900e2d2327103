//! The run's private folder.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{child_folder, handle, resolve, through};
use crate::error::During;

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn new() -> io::Result<Self> {
        let parent = resolve(&std::path::absolute(std::env::temp_dir())?);
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("rune-").permissions(private).tempdir_in(parent);
        Ok(Self(folder.during("can't make a scratch folder (set TMPDIR to a writable one)")?.keep()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let (Some(parent), Some(name)) = (self.0.parent(), self.0.file_name()) else { return };
        if let Err(error) = handle(parent).and_then(|parent| remove(&parent, name)) {
            tracing::warn!("can't remove {}: {error}", self.0.display());
        }
    }
}

/// Removes an entry of any kind, if it exists, even where a command left folders read-only, as Go does.
pub(super) fn remove(parent: &File, name: &OsStr) -> io::Result<()> {
    let path = through(parent).join(name);
    match fs::symlink_metadata(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(&path).or_else(|_| {
            unlock(&child_folder(parent, name)?, 0)?;
            fs::remove_dir_all(&path)
        }),
        _ => fs::remove_file(&path),
    }
}

fn unlock(folder: &File, depth: usize) -> io::Result<()> {
    const MAX_DEPTH: usize = 256;
    fs::set_permissions(through(folder), Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(through(folder))? {
        if let Ok(child) = child_folder(folder, &entry?.file_name())
            && depth < MAX_DEPTH
        {
            unlock(&child, depth + 1)?;
        }
    }
    Ok(())
}
