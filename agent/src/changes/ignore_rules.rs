//! What git ignores. A `.gitignore` is compiled only once a file that git doesn't track needs it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::walk::small_file;

/// The rules that apply in one folder.
pub(super) struct Rules {
    outer: Option<Arc<Rules>>,
    /// From the checkout's top.
    folder: PathBuf,
    source: Source,
    compiled: OnceLock<Option<Gitignore>>,
    /// Whether the folder itself is ignored, and so all that git doesn't track in it.
    ignores_all: OnceLock<bool>,
}

enum Source {
    /// Rules from outside the workspace stay as they were when the run began.
    Text(String),
    File(PathBuf),
}

impl Rules {
    /// For a workspace that no repository has a say in.
    pub(super) fn none() -> Arc<Self> {
        Self::outside(None, Path::new(""), String::new())
    }

    /// The user's own rules, the repository's, and those of the folders from `top` down to
    /// `prefix`, which is the workspace.
    pub(super) fn above(top: &Path, prefix: &Path, git_folder: &Path) -> Arc<Self> {
        let mut files = Vec::new();
        if let Some(users) = ignore::gitignore::gitconfig_excludes_path() {
            files.push((Path::new(""), users.canonicalize().unwrap_or(users)));
        }
        files.push((Path::new(""), git_folder.join("info/exclude")));
        for folder in prefix.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            files.push((folder, top.join(folder).join(".gitignore")));
        }
        let mut rules = None;
        for (folder, file) in files {
            rules = Some(Self::outside(rules, folder, small_file(&file)));
        }
        Self::outside(rules, prefix, String::new())
    }

    fn outside(outer: Option<Arc<Self>>, folder: &Path, text: String) -> Arc<Self> {
        Arc::new(Self {
            outer,
            folder: folder.into(),
            source: Source::Text(text),
            compiled: OnceLock::new(),
            ignores_all: OnceLock::from(false),
        })
    }

    /// The rules in this folder's child `name`, which lies at `real`. The workspace itself has no
    /// name.
    pub(super) fn inside(self: &Arc<Self>, name: &Path, real: &Path) -> Arc<Self> {
        let is_workspace = name.as_os_str().is_empty();
        Arc::new(Self {
            outer: Some(self.clone()),
            folder: self.folder.join(name),
            source: Source::File(real.join(".gitignore")),
            compiled: OnceLock::new(),
            ignores_all: if is_workspace { OnceLock::from(false) } else { OnceLock::new() },
        })
    }

    pub(super) fn ignore(&self, name: &Path, is_folder: bool) -> bool {
        self.ignores_all() || self.matches(&self.folder.join(name), is_folder)
    }

    fn ignores_all(&self) -> bool {
        let covers = |outer: &Arc<Self>| outer.ignores_all() || outer.matches(&self.folder, true);
        *self.ignores_all.get_or_init(|| self.outer.as_ref().is_some_and(covers))
    }

    /// The innermost file that speaks of the path decides.
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        for rules in std::iter::successors(Some(self), |rules| rules.outer.as_deref()) {
            if let Some(file) = rules.compiled.get_or_init(|| rules.source.compile())
                && let Ok(inner) = path.strip_prefix(&rules.folder)
                && let verdict = file.matched(inner, is_folder)
                && !verdict.is_none()
            {
                return verdict.is_ignore();
            }
        }
        false
    }
}

impl Source {
    fn compile(&self) -> Option<Gitignore> {
        let text = match self {
            Self::Text(text) => text.clone(),
            Self::File(file) => small_file(file),
        };
        if text.is_empty() {
            return None;
        }
        let mut builder = GitignoreBuilder::new(".");
        for line in text.trim_start_matches('\u{feff}').lines() {
            // Git, too, passes over a pattern that it can't read.
            let _ = builder.add_line(None, line);
        }
        builder.build().ok()
    }
}
