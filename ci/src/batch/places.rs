//! What one run would write to one place, a batch writes to a place for each item.

use std::fs;
use std::path::{Path, PathBuf};

use rune_agent::{Config, Stop};

use super::id::Id;

/// The batch's settings, in which `patch`, `output_dir`, `record` and `replay` are folders, and `branch` a prefix.
pub(super) struct Places(Config);

impl Places {
    pub(super) fn new(mut config: Config, results: &Path) -> Result<Self, Stop> {
        if config.commit && config.branch.is_none() {
            let reason = "items run side by side, so each commits to a branch of its own";
            return Err(Stop::Usage(format!("{reason}: pass --branch PREFIX")));
        }
        config.worktree |= may_write_workspace(&config);
        // A worktree goes when its item ends, and a failed item makes no commit.
        if config.worktree && config.patch.is_none() {
            config.patch = Some(results.with_added_extension("patches"));
        }
        Ok(Self(config))
    }

    pub(super) fn config(&self) -> &Config {
        &self.0
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &Path> {
        [&self.0.patch, &self.0.output_dir, &self.0.record].into_iter().flatten().map(PathBuf::as_path)
    }

    pub(super) fn make_folders(&self) -> Result<(), Stop> {
        self.folders().try_for_each(|folder| {
            let refuse =
                |error| format!("can't make the folder {} for the items' files: {error}", folder.display());
            fs::create_dir_all(folder).map_err(|error| Stop::Usage(refuse(error)))
        })
    }

    pub(super) fn config_for(&self, id: &Id) -> Config {
        let (mut config, name) = (self.0.clone(), id.file_name());
        let Config { patch, output_dir, record, replay, branch, .. } = &mut config;
        for (folder, ending) in [(patch, ".patch"), (output_dir, ""), (record, ".jsonl"), (replay, ".jsonl")]
        {
            folder.iter_mut().for_each(|folder| folder.push(format!("{name}{ending}")));
        }
        *branch = branch.as_ref().map(|prefix| format!("{}/{name}", prefix.trim_end_matches('/')));
        config
    }
}

fn may_write_workspace(config: &Config) -> bool {
    let policy = config.sandbox_policy();
    let overlaps = |path: &PathBuf| {
        let real = real_path(path);
        real.starts_with(&config.workspace) || config.workspace.starts_with(real)
    };
    policy.unrestricted || policy.write_paths.iter().chain(&policy.home).any(overlaps)
}

/// Free of links as far as it exists.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let through = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.clone())
}

/// The patch's path if it holds a change. An empty one is removed, since `git apply` refuses it.
pub(super) fn settle_patch(path: &Path) -> Option<String> {
    if fs::metadata(path).ok()?.len() > 0 {
        return Some(path.display().to_string());
    }
    let _ = fs::remove_file(path);
    None
}
