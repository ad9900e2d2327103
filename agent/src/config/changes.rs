//! The `[attribution]` and `[review]` tables, and the settings for a scratch copy.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Config;

/// The `[attribution]` table: how a commit credits Rune.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Attribution {
    /// The commit's `Co-Authored-By` line. Empty for none.
    ///
    /// `{{provider}}` and `{{model}}` are filled in.
    pub commit: String,
}

impl Default for Attribution {
    fn default() -> Self {
        Self {
            commit: "Co-Authored-By: Rune Agent ({{provider}}/{{model}}) <agent@rune.build>".into(),
        }
    }
}

impl Attribution {
    pub(crate) fn trailer(&self, provider: &str, model: &str) -> String {
        // A server names the model, and must not add trailers of its own.
        let model = model.replace(|c: char| c.is_control() || c == '<' || c == '>', " ");
        self.commit.trim().replace("{{provider}}", provider).replace("{{model}}", &model)
    }
}

/// The `[review]` table, which only `rune review` reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReviewConfig {
    /// The branch or commit to compare with.
    pub base: Option<String>,
    /// A finding of this severity or more fails the run.
    pub fail_on: Option<Severity>,
    /// A file for the findings as SARIF.
    pub sarif: Option<PathBuf>,
    /// A file for the findings as JUnit XML.
    pub junit: Option<PathBuf>,
    /// A file for the findings as GitLab's code quality report.
    pub code_quality: Option<PathBuf>,
    /// Files to name and not review, as patterns of a `.gitignore`.
    pub exclude: Vec<String>,
}

/// How much a finding matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Low,
    /// Should be mended.
    Medium,
    /// Must be mended before a merge.
    High,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Config {
    /// Makes `copy` the workspace. What the policy says of paths in the old one, it now says of the
    /// copy.
    pub(crate) fn move_to(&mut self, copy: &Path) {
        let old = self.clone();
        let moved = |path: &PathBuf| {
            let path = old.resolve(path);
            let real = path.canonicalize().unwrap_or(path);
            match real.strip_prefix(&old.workspace) {
                Ok(inner) if !inner.starts_with("..") => copy.join(inner),
                _ => real,
            }
        };
        let policy = &mut self.policy;
        let reads = [&mut policy.allowed_paths_ro, &mut policy.allowed_files_ro];
        let writes = [&mut policy.allowed_paths_rw, &mut policy.allowed_files_rw];
        for path in reads.into_iter().chain(writes).flatten().chain(&mut policy.mount_home) {
            *path = moved(path);
        }
        // What is closed in the checkout stays closed there. The copy doesn't hold it.
        for path in &mut policy.denied_paths {
            *path = old.resolve(path);
        }
        self.origins.files.extend(old.origins.files.iter().map(moved));
        self.workspace = copy.into();
        self.origins.checkout = Some(old.workspace);
    }

    /// The user's own folder, also while the workspace is a scratch copy of it.
    pub(crate) fn checkout(&self) -> &Path {
        self.origins.checkout.as_ref().unwrap_or(&self.workspace)
    }
}
