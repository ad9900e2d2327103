//! What one run would write to one place, a batch writes to a place for each item.

use std::fs;
use std::path::{Path, PathBuf};

use rune_agent::{Config, OutputFile, Stop, Traces};

use super::id::Id;
use super::results::replaced_path;

/// The batch's settings, in which `patch`, `output_dir`, `record`, `replay` and `conversation`
/// are folders, and `branch` a prefix.
pub(super) struct Places {
    pub(super) config: Config,
    /// What the batch itself writes in the workspace.
    pub(super) own_paths: Vec<PathBuf>,
}

impl Places {
    pub(super) fn new(
        mut config: Config,
        results: &Path,
        junit: Option<&Path>,
        csv: Option<&Path>,
    ) -> Result<Self, Stop> {
        if junit.is_some_and(|junit| real_path(junit) == real_path(results)) {
            return Err(Stop::Usage("--junit and --output name the same file".into()));
        }
        let can_write = config.can_write_workspace();
        config.worktree |= can_write;
        // A worktree goes when its item ends, and a failed item makes no commit.
        if can_write && config.patch.is_none() {
            config.patch = Some(results.with_added_extension("patches"));
        }
        let replaced = replaced_path(results);
        let own_paths =
            within(&config, folders(&config).chain([results, &replaced]).chain(junit).chain(csv));
        if can_write {
            // Else each worktree would hold a copy of all results so far.
            config.policy.denied_paths.extend(own_paths.iter().cloned());
        } else {
            // One item must not read what another was told.
            let conversations = within(&config, config.conversation.as_deref().into_iter());
            config.policy.denied_paths.extend(conversations);
        }
        Ok(Self { config, own_paths })
    }

    /// Also refuses a path that a link in the checkout would send elsewhere.
    pub(super) fn make_folders(&self, results: &Path) -> Result<(), Stop> {
        let samples = folders(&self.config).map(|folder| folder.join("ID"));
        for file in samples.chain([results.into()]) {
            OutputFile::prepare(&file, &self.config)?;
        }
        // A stream is refused later, with better advice than that its folder is closed.
        if !results.exists() || results.is_file() {
            OutputFile::prepare(&replaced_path(results), &self.config)?;
        }
        Ok(())
    }

    pub(super) fn config_for(&self, id: &Id) -> Config {
        let mut config = self.config.clone();
        let name = id.file_name();
        let Config { patch, output_dir, record, replay, conversation, branch, .. } = &mut config;
        let endings = [
            (patch, ".patch"),
            (output_dir, ""),
            (record, ".jsonl"),
            (replay, ".jsonl"),
            (conversation, ".jsonl"),
        ];
        for (folder, ending) in endings {
            *folder = folder.as_ref().map(|folder| folder.join(format!("{name}{ending}")));
        }
        *branch = branch.as_ref().map(|prefix| format!("{}/{name}", prefix.trim_end_matches('/')));
        config
    }

    /// Whether an item has a saved conversation, which may be what keeps it from running.
    pub(super) fn has_conversation(&self, id: &Id) -> bool {
        let file = self.config_for(id).conversation;
        file.is_some_and(|file| file.metadata().is_ok_and(|found| found.len() > 0))
    }
}

fn folders(config: &Config) -> impl Iterator<Item = &Path> {
    let traces = if let Traces::In(folder) = &config.trace { Some(folder) } else { None };
    [&config.patch, &config.output_dir, &config.record, &config.conversation]
        .into_iter()
        .flatten()
        .chain(traces)
        .map(PathBuf::as_path)
}

/// The real paths of those that lie below the workspace.
pub(super) fn within<'a>(config: &Config, paths: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let is_below =
        |path: &PathBuf| path.parent().is_some_and(|parent| parent.starts_with(&config.workspace));
    paths.map(real_path).filter(is_below).collect()
}

/// Removes an earlier batch's report, unless a slip has named one of the `inputs`.
pub(super) fn clear_report<'a>(
    junit: Option<&Path>,
    mut inputs: impl Iterator<Item = &'a Path>,
    config: &Config,
) {
    if let Some(junit) = junit
        && !inputs.any(|input| real_path(input) == real_path(junit))
    {
        OutputFile::clear(junit, config);
    }
}

/// Free of links as far as it exists.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let through =
        |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    // Joining an empty rest leaves a slash at the end, which no file may have.
    path.ancestors().find_map(through).unwrap_or_else(|| path.clone()).components().collect()
}

/// The patch's path if it holds a change. An empty one is removed, since `git apply` refuses it.
pub(super) fn settle_patch(path: &Path) -> Option<String> {
    if fs::metadata(path).ok()?.len() > 0 {
        return Some(path.display().to_string());
    }
    let _ = fs::remove_file(path);
    None
}
