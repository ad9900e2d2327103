//! The `[attribution]` and `[review]` tables.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Attribution {
    /// The trailer of a commit, with `{{provider}}` and `{{model}}` filled in. Empty for none.
    pub commit: String,
}

impl Default for Attribution {
    fn default() -> Self {
        Self { commit: "Co-Authored-By: Rune Agent ({{provider}}/{{model}}) <agent@rune.build>".into() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReviewConfig {
    pub base: Option<String>,
    pub fail_on: Option<Severity>,
    pub sarif: Option<PathBuf>,
    pub junit: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
