//! What HEAD has changed since it left another branch.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use git2::{
    Commit, Delta, DiffDelta, DiffFile, DiffFindOptions, DiffOptions, FileMode, Index, Oid, Patch,
};
use rune_sandbox::Sandbox;

use super::repo::Repo;
use super::store::is_closed;
use super::unreviewed::{Exclusions, Unreviewed};
use super::{Cancel, Result, off_thread, refuse};
use crate::base::interrupt::Interrupt;
use crate::base::text;
use crate::config::Config;
use crate::report::outcome::Stop;

const MAX_BLOB_BYTES: usize = 32 << 20;
const MAX_DIFF_BYTES: usize = 64 << 20;
const MAX_MESSAGES: usize = 100;
const DEEPEN: &str = ". This clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0` on \
                      GitHub Actions, `GIT_DEPTH: \"0\"` on GitLab, or no `depth` on Concourse";

/// The diff from the merge base to HEAD, within the workspace.
#[non_exhaustive]
pub struct BranchDiff {
    /// The workspace, from the checkout's top.
    pub prefix: PathBuf,
    /// In order of path.
    pub files: Vec<FileDiff>,
    /// One for each file whose text is left out, though it has some.
    pub warnings: Vec<String>,
    /// The messages of the branch's latest 100 commits, oldest first, without merges.
    pub messages: Vec<String>,
    /// The commit that HEAD is.
    pub head: String,
}

/// What a branch did to one file.
#[non_exhaustive]
pub struct FileDiff {
    /// From the workspace.
    pub path: String,
    /// Such as `added`, or `renamed from a.txt, binary`.
    pub status: String,
    /// The hunks. Each line that the file now has starts with its number.
    pub hunks: String,
    /// Set if the file is only named, and so has no hunks.
    pub unreviewed: Option<Unreviewed>,
}

impl BranchDiff {
    /// Compares HEAD with the commit at which it left `base`, which is a branch or a commit.
    pub async fn since(base: &str, config: &Config, interrupt: &Interrupt) -> Result<Self, Stop> {
        let mut config = config.clone();
        // Else a branch could keep its own changes from review.
        let untrusted = &config.origins.untrusted_denials;
        config.policy.denied_paths.retain(|path| !untrusted.contains(path));
        let base = base.to_owned();
        let sandbox = Sandbox::new(config.sandbox_policy())?;
        let exclusions = Exclusions::new(&config)?;
        let read = move |cancel: &Cancel| Self::read(&base, &sandbox, &exclusions, cancel);
        let diff = off_thread(interrupt, read).await.flatten();
        let diff = interrupt.guard(async { diff }).await.map_err(Stop::Interrupted)?;
        diff.map_err(|error| Stop::Usage(format!("can't read the diff: {error}")))
    }

    /// A regular file as HEAD has it, which is what the diff's line numbers count in. `path` starts at
    /// the workspace. `None` if there is none, if the policy closes it, or if it is above 32 MB.
    pub fn file_at_head(path: &Path, config: &Config) -> Option<Vec<u8>> {
        let sandbox = Sandbox::new(config.sandbox_policy()).ok()?;
        let repo = Repo::required(&sandbox).ok()?;
        let entry = repo.head().ok()??.tree().ok()?.get_path(&repo.prefix.join(path)).ok()?;
        let (size, _) = repo.git.odb().ok()?.read_header(entry.id()).ok()?;
        if entry.filemode() == i32::from(FileMode::Link)
            || size > MAX_BLOB_BYTES
            || is_closed(&sandbox, path)
        {
            return None;
        }
        Some(repo.git.find_blob(entry.id()).ok()?.content().into())
    }

    fn read(
        base: &str,
        sandbox: &Sandbox,
        exclusions: &Exclusions,
        cancel: &Cancel,
    ) -> Result<Self> {
        let repo = Repo::required(sandbox)?;
        // Only commits are compared, and libgit2 can't read every kind of index.
        let mut index = Index::new_ext(repo.git.object_format())?;
        repo.git.set_index(&mut index)?;
        let Some(head) = repo.head()? else { return refuse("the checkout has no commit yet") };
        let start = merge_base(&repo, base, head.id())?;
        let old = repo.git.find_commit(start)?.tree()?;
        let mut options = DiffOptions::new();
        if !repo.prefix.as_os_str().is_empty() {
            options.pathspec(&repo.prefix)?.disable_pathspec_match(true);
        }
        let mut diff =
            repo.git.diff_tree_to_tree(Some(&old), Some(&head.tree()?), Some(&mut options))?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
        // From here on, attributes are the base's.
        index.read_tree(&old)?;
        let mut found = Self {
            prefix: repo.prefix.clone(),
            files: Vec::new(),
            warnings: Vec::new(),
            head: head.id().to_string(),
            messages: messages(&repo, head, start),
        };
        let mut size = 0;
        for delta in diff.deltas() {
            cancel.check()?;
            let file = found.describe(&repo, sandbox, exclusions, &delta)?;
            size += file.hunks.len();
            if size > MAX_DIFF_BYTES {
                return refuse("it is larger than 64 MB; review one folder at a time, with -C");
            }
            found.files.push(file);
        }
        Ok(found)
    }

    fn describe(
        &mut self,
        repo: &Repo,
        sandbox: &Sandbox,
        exclusions: &Exclusions,
        delta: &DiffDelta,
    ) -> Result<FileDiff> {
        let old = delta.old_file();
        let new = delta.new_file();
        let [old_path, path] = [&old, &new].map(|file| {
            let path = file.path().unwrap_or(Path::new(""));
            path.strip_prefix(&repo.prefix).unwrap_or(path)
        });
        let mut status = match delta.status() {
            Delta::Added => "added".into(),
            Delta::Deleted => "deleted".into(),
            Delta::Renamed => format!("renamed from {}", text::quoted(&old_path.to_string_lossy())),
            _ => "modified".to_owned(),
        };
        if old.mode() != new.mode() {
            status += match new.mode() {
                FileMode::BlobExecutable => ", now executable",
                FileMode::Link => ", a symbolic link",
                FileMode::Blob if old.exists() => ", no longer executable",
                _ => "",
            };
        }
        let mut hunks = String::new();
        let unreviewed = exclusions.reason(repo, delta, [old_path, path]);
        if let Some(reason) = unreviewed {
            status += &format!(", not shown: {reason}");
            return Ok(FileDiff { path: path.to_string_lossy().into(), status, hunks, unreviewed });
        }
        let left_out = match (content(repo, &old)?, content(repo, &new)?) {
            _ if is_closed(sandbox, path) || is_closed(sandbox, old_path) => {
                Some("the policy closes it")
            }
            (Some(old), Some(new)) => {
                status += &encoding_note(&old, &new);
                let [old, new] = [old, new].map(as_utf8);
                if is_binary(&new) || new.is_empty() && is_binary(&old) {
                    status += ", binary";
                } else {
                    hunks = numbered_hunks(if is_binary(&old) { &[] } else { &old }, &new)?;
                }
                None
            }
            _ => Some("it is larger than 32 MB"),
        };
        if let Some(reason) = left_out {
            status += &format!(", not shown: {reason}");
            self.warnings.push(format!("{} is left out of the diff: {reason}", path.display()));
        }
        Ok(FileDiff { path: path.to_string_lossy().into(), status, hunks, unreviewed })
    }
}

/// Along first parents. A pull request's checkout is often a merge, whose second parent is the branch.
fn messages(repo: &Repo, head: Commit, start: Oid) -> Vec<String> {
    let is_in_base = |id| id == start || repo.git.graph_descendant_of(start, id).unwrap_or(false);
    let tip = match head.parent(1) {
        Ok(branch) if head.parent_id(0).is_ok_and(|first| first == start) => branch,
        _ => head,
    };
    let line = std::iter::successors(Some(tip), |commit| commit.parent(0).ok());
    let mut messages = Vec::new();
    for commit in line.take(MAX_MESSAGES) {
        if is_in_base(commit.id()) {
            break;
        }
        if commit.parent_count() < 2 {
            messages.push(text::decode(commit.message_bytes()).trim().to_owned());
        }
    }
    messages.reverse();
    messages
}

fn merge_base(repo: &Repo, base: &str, head: Oid) -> Result<Oid> {
    let advice = if repo.git.is_shallow() { DEEPEN } else { "" };
    let find = |name: &str| repo.git.revparse_single(name).and_then(|found| found.peel_to_commit());
    // A CI checkout often has the other branch only as the remote's.
    let Ok(commit) = find(base).or_else(|_| find(&format!("origin/{base}"))) else {
        return refuse(format!("`{base}` names no commit here, so it may need fetching{advice}"));
    };
    let found = match repo.git.merge_base(commit.id(), head) {
        Err(_) if repo.git.is_shallow() => shallow_merge_base(repo, commit.id(), head),
        Err(error) if error.code() == git2::ErrorCode::NotFound => None,
        found => Some(found?),
    };
    found.map_or_else(|| refuse(format!("`{base}` and HEAD have no commit in common{advice}")), Ok)
}

/// In a repository opened as bare, libgit2 doesn't know where history is cut, and gives up at a
/// missing parent.
fn shallow_merge_base(repo: &Repo, base: Oid, head: Oid) -> Option<Oid> {
    let parents = |id: &Oid| Some(repo.git.find_commit(*id).ok()?.parent_ids().collect::<Vec<_>>());
    let history = |mut pending: Vec<Oid>| {
        let mut found = HashSet::new();
        while let Some(id) = pending.pop() {
            let Some(parents) = parents(&id) else { continue };
            if found.insert(id) {
                pending.extend(parents);
            }
        }
        found
    };
    let common = &history(vec![base]) & &history(vec![head]);
    let older: HashSet<_> = common.iter().filter_map(parents).flatten().collect();
    common.difference(&older).min().copied()
}

/// `None` if it is too large.
pub(super) fn content(repo: &Repo, file: &DiffFile) -> Result<Option<Vec<u8>>> {
    if file.id().is_zero() {
        return Ok(Some(Vec::new()));
    }
    if file.mode() == FileMode::Commit {
        return Ok(Some(format!("Subproject commit {}\n", file.id()).into()));
    }
    let Ok((size, _)) = repo.git.odb()?.read_header(file.id()) else {
        let advice = "a partial clone fetches it when you first run `git diff BASE...HEAD`";
        return refuse(format!("the object {} is missing; {advice}", file.id()));
    };
    if size > MAX_BLOB_BYTES {
        return Ok(None);
    }
    Ok(Some(repo.git.find_blob(file.id())?.content().into()))
}

/// Lines can only be compared once UTF-16 is decoded. Other bytes stay as they are.
fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    if text::encoding_of(&bytes) == UTF_8 { bytes } else { text::decode(&bytes).into() }
}

/// A change of encoding alone gives no hunks, so it is named.
fn encoding_note(old: &[u8], new: &[u8]) -> String {
    let [before, after] = [old, new].map(text::encoding_of);
    if before == after || new.is_empty() {
        String::new()
    } else {
        format!(", now {}", after.name())
    }
}

/// Stricter than git, so that neither an attribute nor a stray NUL in a script hides its text.
fn is_binary(bytes: &[u8]) -> bool {
    let controls =
        bytes.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    bytes.contains(&0) && controls * 20 > bytes.len()
}

fn numbered_hunks(old: &[u8], new: &[u8]) -> Result<String> {
    let mut text = String::new();
    let mut patch =
        Patch::from_buffers(old, None, new, None, Some(DiffOptions::new().force_text(true)))?;
    patch.print(&mut |_, _, line| {
        let content = text::decode_part(line.content(), UTF_8);
        let content = content.trim_end_matches('\n');
        let number = line.new_lineno().map(|number| number.to_string()).unwrap_or_default();
        match line.origin() {
            mark @ ('+' | '-' | ' ') => text += &format!("{number:>5} {mark}{content}\n"),
            'H' => text += &format!("{content}\n"),
            _ => {}
        }
        true
    })?;
    Ok(text)
}
