//! Opens the repository around a workspace without trusting it.

use std::path::{Path, PathBuf};

use git2::{AttrCheckFlags, AttrValue, Commit, ErrorCode, Index, Repository};
use rune_sandbox::{Access, Denial, Sandbox, repository_outside};

use super::links::refuse_links;
use super::walk::small_file;
use super::{Result, index_format, refuse};
use crate::base::checkout::top_of;

/// Folders of a git folder that are never opened here, and that often hold links.
const UNUSED: [&str; 3] = ["hooks", "lfs", "modules"];
/// Git follows alternates no deeper.
const MAX_ALTERNATES_DEPTH: usize = 5;

pub(super) struct Repo {
    /// Bare, as far as libgit2 knows.
    pub(super) git: Repository,
    /// The checkout's top folder.
    pub(super) top: PathBuf,
    /// The workspace, from the top.
    pub(super) prefix: PathBuf,
    /// The repository's own objects, then those that it borrows.
    pub(super) object_folders: Vec<PathBuf>,
    pub(super) autocrlf: String,
}

impl Repo {
    pub(super) fn around(sandbox: &Sandbox) -> Result<Option<Self>> {
        let workspace = &sandbox.policy().workspace;
        let Some(top) = top_of(workspace) else { return Ok(None) };
        let (own, common) = git_folders(top)?;
        refuse_links(&common, &UNUSED)?;
        let object_folders = object_folders(common.join("objects"), sandbox, 0)?;
        // Opened as bare, it may belong to another user, and `core.worktree` means nothing.
        let git = Repository::open_bare(&own)?;
        if git.commondir().canonicalize()? != common {
            let pointer = own.join("commondir");
            return refuse(format!("{} points to another repository", pointer.display()));
        }
        let settings = git.config()?;
        let is_input = settings.get_string("core.autocrlf").is_ok_and(|value| value == "input");
        let autocrlf = match settings.get_bool("core.autocrlf") {
            Ok(true) => "true",
            _ if is_input => "input",
            _ => "false",
        };
        // Other settings can name files anywhere.
        let mut kept = "[core]\nlogAllRefUpdates = true\n[user]\n".to_owned();
        for key in ["name", "email"] {
            if let Ok(value) = settings.get_string(&format!("user.{key}")) {
                kept += &format!("{key} = \"{}\"\n", value.replace(['"', '\\', '\n'], ""));
            }
        }
        git.set_config(&git2::Config::create_from_str(&kept)?)?;
        let prefix = workspace.strip_prefix(top).unwrap_or(workspace).to_owned();
        Ok(Some(Self { git, top: top.into(), prefix, object_folders, autocrlf: autocrlf.into() }))
    }

    pub(super) fn required(sandbox: &Sandbox) -> Result<Self> {
        let missing =
            || refuse(format!("{} is not in a git checkout", sandbox.policy().workspace.display()));
        Self::around(sandbox)?.map_or_else(missing, Ok)
    }

    /// `None` before the first commit.
    pub(super) fn head(&self) -> Result<Option<Commit<'_>>> {
        match self.git.head() {
            Err(error) if error.code() == ErrorCode::UnbornBranch => Ok(None),
            head => Ok(Some(head?.peel_to_commit()?)),
        }
    }

    /// The full name of the branch that HEAD names. `None` if HEAD is detached.
    pub(super) fn head_name(&self) -> Result<Option<String>> {
        Ok(self.git.find_reference("HEAD")?.symbolic_target()?.map(String::from))
    }

    /// The index as it was when first asked for, with an entry for each file even if it is sparse
    /// or split.
    pub(super) fn index(&self) -> Result<Index> {
        let refusal = match self.git.index() {
            Ok(index) => return Ok(index),
            Err(refusal) => refusal,
        };
        let Some(mut index) = index_format::read(&self.git)? else { return Err(refusal.into()) };
        self.git.set_index(&mut index)?;
        Ok(index)
    }

    /// `path` starts at the top. The attribute files are the index's, so none is read through a
    /// link.
    pub(super) fn attribute(&self, path: &Path, name: &str) -> Result<AttrValue<'_>> {
        self.index()?;
        let value = self.git.get_attr_bytes(path, name, AttrCheckFlags::INDEX_ONLY)?;
        Ok(AttrValue::from_bytes(value))
    }

    /// A file's bytes as git would store them: with LF, where its attributes or `core.autocrlf` ask
    /// for that.
    pub(super) fn normalise(&self, path: &Path, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        if !has_crlf(&bytes) {
            return Ok(bytes);
        }
        let has_eol = matches!(self.attribute(path, "eol")?, AttrValue::String(_));
        let converts = match self.attribute(path, "text")? {
            AttrValue::False => false,
            AttrValue::True => true,
            AttrValue::Unspecified if has_eol => true,
            AttrValue::Unspecified if self.autocrlf == "false" => false,
            // Left to guess, git spares binary files and those that were committed with CRLF.
            _ => !bytes.contains(&0) && !self.is_stored_with_crlf(path)?,
        };
        if !converts {
            return Ok(bytes);
        }
        // In place, since the file may be large.
        let mut length = 0;
        for at in 0..bytes.len() {
            if !bytes[at..].starts_with(b"\r\n") {
                bytes[length] = bytes[at];
                length += 1;
            }
        }
        bytes.truncate(length);
        Ok(bytes)
    }

    fn is_stored_with_crlf(&self, path: &Path) -> Result<bool> {
        let Some(entry) = self.index()?.get_path(path, 0) else { return Ok(false) };
        Ok(has_crlf(self.git.find_blob(entry.id)?.content()))
    }
}

fn has_crlf(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\r\n").is_some()
}

/// A checkout's own git folder, and the one that holds its objects. They differ for a linked
/// worktree.
fn git_folders(top: &Path) -> Result<(PathBuf, PathBuf)> {
    let dot_git = top.join(".git");
    if dot_git.symlink_metadata()?.is_dir() {
        return Ok((dot_git.clone(), dot_git));
    }
    let pointer = small_file(&dot_git);
    let own =
        pointer.strip_prefix("gitdir:").and_then(|path| top.join(path.trim()).canonicalize().ok());
    match own.zip(repository_outside(top)) {
        Some((own, common)) if own.starts_with(&common) => Ok((own, common)),
        _ => {
            refuse(format!("{} leads to no repository that knows this checkout", dot_git.display()))
        }
    }
}

/// Borrowed objects may be another project's, so the policy must let the run read them.
fn object_folders(folder: PathBuf, sandbox: &Sandbox, depth: usize) -> Result<Vec<PathBuf>> {
    let alternates = small_file(&folder.join("info/alternates"));
    let mut found = vec![folder.clone()];
    let lines = alternates.split(['\r', '\n']);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Ok(other) = folder.join(line).canonicalize() else { continue };
        if let Err(denial) = sandbox.check_path(&other, Access::Read) {
            let Denial { reason, fix, .. } = denial;
            return refuse(format!(
                "the repository borrows objects, and {reason} (to allow it: {fix})"
            ));
        }
        if depth == MAX_ALTERNATES_DEPTH {
            return refuse("the repository's alternates are nested too deeply");
        }
        refuse_links(&other, &[])?;
        found.extend(object_folders(other, sandbox, depth + 1)?);
    }
    Ok(found)
}
