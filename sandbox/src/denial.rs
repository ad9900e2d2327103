//! What the policy refused, as data: nobody has to search output for phrases.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DenialKind {
    Command,
    Path,
    Network,
    Tool,
    Hook,
}

/// One refused call or connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Denial {
    pub kind: DenialKind,
    /// The command's name, the path, the `host:port` or the tool.
    pub target: String,
    /// The setting that would allow it, such as `--allow-command rm`.
    pub fix: String,
    /// One sentence for the model and the log.
    pub reason: String,
}
