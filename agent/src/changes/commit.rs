//! Commits what a run changed, and nothing that was dirty or staged before.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use git2::{
    AttrValue, Branch, Commit, Index, IndexEntry, MergeFileInput, Oid, Repository, RepositoryState,
    Signature, Tree,
};
use rune_sandbox::Sandbox;

use super::index::{Edit, IndexLock, apply};
use super::landing::{Landing, set_aside};
use super::patch::entry;
use super::repo::Repo;
use super::snapshot::{Change, Changes, Version};
use super::store;
use super::{Cancel, Error, Result, refuse};
use crate::base::text;
use crate::config::Config;
use crate::report::event::Events;
use crate::report::outcome::{Outcome, Stop};

const SUBJECT_BYTES: usize = 69;
const BODY_BYTES: usize = 4000;
/// More than most trees and indexes take.
const MIN_PROBE_BYTES: u64 = 1 << 20;

/// Finds before the run what would stop the commit after it. A branch that holds the `earlier`
/// commit of the same work is no obstacle.
pub(super) fn check_early(
    sandbox: &Sandbox,
    config: &Config,
    earlier: Option<Oid>,
) -> Result<(), Stop> {
    let checked = Repo::required(sandbox).and_then(|repo| check(&repo, config, earlier));
    checked.map_err(|error| error.stop(Stop::Usage, "can't commit"))
}

fn check(repo: &Repo, config: &Config, earlier: Option<Oid>) -> Result<()> {
    if repo.git.state() != RepositoryState::Clean {
        return refuse("a merge, a rebase or the like is under way in the checkout");
    }
    repo.index()?;
    let Some(name) = &config.branch else { return Ok(()) };
    if !Branch::name_is_valid(name)? {
        return refuse(format!("`{name}` is no valid name for a branch"));
    }
    let full = format!("refs/heads/{name}");
    let is_current = repo.head_name()?.as_ref() == Some(&full);
    let is_taken = repo.git.find_reference(&full).is_ok_and(|branch| {
        if is_current { config.worktree } else { earlier.is_none() || branch.target() != earlier }
    });
    if is_taken {
        return refuse(format!("the branch `{name}` exists already"));
    }
    // A ref is a file, so `fix` and `fix/a` can't both exist.
    for other in repo.git.references_glob("refs/heads/*")?.names().flatten() {
        let is_nested = Path::new(other).starts_with(&full) || Path::new(&full).starts_with(other);
        if other != full && is_nested {
            return refuse(format!("the branch `{name}` can't exist beside {other}"));
        }
    }
    Ok(())
}

/// Gives the commit, and fills in the outcome's `commit` and `branch`, unless there is nothing to
/// commit.
pub(super) fn commit(
    changes: &Changes,
    config: &Config,
    outcome: &mut Outcome,
    events: &Events,
    cancel: &Cancel,
) -> Result<Option<Oid>> {
    let repo = Repo::required(&changes.snapshot.sandbox)?;
    let made = commit_in(&repo, changes, config, outcome, events, cancel);
    if let Err(Error::Unexplained) = made {
        // The same write, made here, meets the same fault and names it.
        let size = changes.list.iter().map(Change::size).fold(MIN_PROBE_BYTES, u64::max);
        let mut probe = tempfile::tempfile_in(repo.git.commondir().join("objects"))?;
        io::copy(&mut io::repeat(0).take(size), &mut probe)?;
    }
    made
}

fn commit_in(
    repo: &Repo,
    changes: &Changes,
    config: &Config,
    outcome: &mut Outcome,
    events: &Events,
    cancel: &Cancel,
) -> Result<Option<Oid>> {
    let snapshot = changes.snapshot;
    let git = &repo.git;
    // A scratch copy's work starts where it was copied, and leaves HEAD and the index alone.
    let lock = if config.worktree { None } else { Some(IndexLock::take(repo, cancel)?) };
    let parent = match &lock {
        Some(_) => repo.head()?,
        None => snapshot.head.map(|id| git.find_commit(id)).transpose()?,
    };
    check(repo, config, snapshot.earlier_commit)?;
    let mut index = Index::new_ext(git.object_format())?;
    if let Some(parent) = &parent {
        index.read_tree(&parent.tree()?)?;
    }
    let edits = stage_all(repo, changes, &index, events, cancel)?;
    apply(&mut index, &edits)?;
    let tree = git.find_tree(index.write_tree_to(git)?)?;
    let parent_id = parent.as_ref().map(Commit::id);
    let earlier = snapshot.earlier_commit.and_then(|id| git.find_commit(id).ok());
    let same_work = earlier.filter(|earlier| earlier.tree_id() == tree.id());
    if parent.as_ref().map_or(tree.is_empty(), |parent| parent.tree_id() == tree.id()) {
        let Some(id) = same_work.map(|it| it.id()).filter(|id| Some(*id) == parent_id) else {
            return Ok(None);
        };
        outcome.commit = Some(id.to_string());
        outcome.branch =
            repo.head_name()?.and_then(|name| name.strip_prefix("refs/heads/").map(String::from));
        return Ok(Some(id));
    }

    let id = match same_work.filter(|earlier| earlier.parent_ids().eq(parent_id)) {
        Some(earlier) => earlier.id(),
        None => {
            let message = events.secrets().redact(&message(config, outcome)).into_owned();
            write_commit(git, &message, &tree, parent.as_ref())?
        }
    };
    if let Some(name) = &config.branch
        && snapshot.earlier_commit.is_some()
        && repo.head_name()? != Some(format!("refs/heads/{name}"))
        && let Some(keeper) = set_aside(git, name)?
        && snapshot.earlier_commit != Some(id)
    {
        events.warn(format!("the earlier commit on the branch `{name}` is kept as {keeper}"));
    }
    let mut branch = config.branch.clone();
    if config.worktree && branch.is_none() {
        branch = Some(format!("rune/{}", outcome.run_id));
    }
    let mut landing = Landing::plan(repo, snapshot.sandbox.policy(), id, branch.as_deref())?;
    match &lock {
        Some(lock) => landing.check_out(repo, lock, &edits)?,
        None => landing.move_target(git)?,
    }
    outcome.commit = Some(id.to_string());
    outcome.branch = landing.branch();
    outcome.delivered.push(Arc::new(landing));
    Ok(Some(id))
}

fn write_commit(
    git: &Repository,
    message: &str,
    tree: &Tree,
    parent: Option<&Commit>,
) -> Result<Oid> {
    let rune = Signature::now("Rune Agent", "agent@rune.build")?;
    let author = git.author_from_env().unwrap_or(rune);
    let committer = git.committer_from_env().unwrap_or_else(|_| author.clone());
    Ok(git.commit(None, &author, &committer, message, tree, parent.as_slice())?)
}

/// Stores the changed files, and gives what to change in `committed`.
fn stage_all(
    repo: &Repo,
    changes: &Changes,
    committed: &Index,
    events: &Events,
    cancel: &Cancel,
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for change in &changes.list {
        cancel.check()?;
        let path = repo.prefix.join(&change.path);
        check_storable(repo, &path)?;
        let (before, after) = changes.versions(change)?;
        let old = committed.get_path(&path, 0);
        let entry =
            after.map(|after| stage(repo, &path, old, before, after, events)).transpose()?;
        edits.push(Edit { path, entry });
    }
    Ok(edits)
}

fn check_storable(repo: &Repo, path: &Path) -> Result<()> {
    let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    if let Some(inner) = folders.find(|folder| repo.top.join(folder).join(".git").exists()) {
        let inner = inner.display();
        return refuse(format!("{} belongs to the repository in {inner}", path.display()));
    }
    // Without its filter, a file that git-crypt should seal would be committed in the clear.
    if let AttrValue::String(filter) = repo.attribute(path, "filter")? {
        let path = path.display();
        return refuse(format!("{path} needs the git filter `{filter}`, and Rune runs none"));
    }
    Ok(())
}

/// The entry that holds `committed` plus the step from `before` to `after`.
fn stage(
    repo: &Repo,
    path: &Path,
    committed: Option<IndexEntry>,
    before: Option<Version>,
    after: Version,
    events: &Events,
) -> Result<IndexEntry> {
    let mut bytes = after.bytes;
    if let Some(before) = &before
        && !committed.as_ref().is_some_and(|entry| store::is_blob(entry.id, &before.bytes))
    {
        let old = committed.as_ref().map(|entry| repo.git.find_blob(entry.id)).transpose()?;
        match old.and_then(|old| merge(&before.bytes, old.content(), &bytes)) {
            Some(merged) => bytes = merged,
            None => events.warn(format!(
                "the commit holds all of {}, with what was uncommitted in it before the run",
                path.display()
            )),
        }
    }
    let mode_before = before.map(|before| before.mode);
    let mut new = entry(path, after.mode, repo.git.blob(&bytes)?);
    if let Some(committed) = committed
        && mode_before == Some(after.mode)
        && committed.mode >> 12 == new.mode >> 12
    {
        new.mode = committed.mode;
    }
    Ok(new)
}

fn merge(before: &[u8], committed: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    if committed == after {
        return Some(after.into());
    }
    let [base, ours, theirs] = [before, committed, after].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None).ok()?;
    if merged.is_automergeable() { Some(merged.content().into()) } else { None }
}

fn message(config: &Config, outcome: &Outcome) -> String {
    let answer = if outcome.output.is_none() { outcome.answer.as_deref() } else { None };
    let own = config.commit_message.as_deref().map(str::trim).filter(|text| !text.is_empty());
    let text = own.map_or_else(|| from_answer(answer.unwrap_or_default()), str::to_owned);
    let [provider, model] =
        [&outcome.provider, &outcome.model].map(|name| name.as_deref().unwrap_or_default());
    format!("{text}\n\n{}", config.attribution.trailer(provider, model)).trim_end().to_owned()
        + "\n"
}

/// The answer's first line is the subject. The rest is indented, so that none of it is read as a
/// trailer.
fn from_answer(answer: &str) -> String {
    let answer = answer.trim().replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    let (first, rest) = answer.split_once('\n').unwrap_or((&answer, ""));
    let first = first.trim_start_matches('#').trim();
    let subject = if first.is_empty() {
        "Apply Rune's changes".into()
    } else {
        text::shorten(first, SUBJECT_BYTES)
    };
    let body =
        text::shorten(if first.len() > SUBJECT_BYTES { &answer } else { rest.trim() }, BODY_BYTES);
    let lines: Vec<_> =
        body.lines().map(|line| format!("  {line}").trim_end().to_owned()).collect();
    format!("{subject}\n\n{}", lines.join("\n")).trim_end().into()
}
