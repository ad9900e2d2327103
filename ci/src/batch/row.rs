//! One line of a results file: an item's id, and the result object of its run.

use std::io::{self, Read};

use rune_agent::{Outcome, StopReason, Usage};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::id::Id;
use super::lines::{Line, Lines};

/// The result object's `schema` is the file's version mark too.
pub(super) const SCHEMA: u32 = 1;
const MAX_ROW_MIB: u64 = 256;

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) id: Id,
    #[serde(flatten)]
    pub(super) outcome: Outcome,
    /// The file that holds the item's changes, if it made any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) patch_file: Option<String>,
    pub(super) item_digest: String,
    pub(super) gates_digest: String,
    pub(super) task_digest: String,
}

pub(super) fn digest_text(digest: u64) -> String {
    format!("{digest:016x}")
}

/// What is needed of a row that is read back. The line itself is only ever copied.
#[derive(Deserialize)]
pub(super) struct Stored {
    pub(super) id: Id,
    pub(super) stop_reason: StopReason,
    pub(super) exit_code: u8,
    pub(super) error: Option<String>,
    pub(super) answer: Option<String>,
    #[serde(default)]
    pub(super) output: Value,
    #[serde(default)]
    pub(super) duration_ms: u64,
    #[serde(default)]
    pub(super) usage: Usage,
    #[serde(default)]
    pub(super) denials: Vec<IgnoredAny>,
    item_digest: Option<String>,
    /// The first release wrote none.
    pub(super) gates_digest: Option<String>,
    /// Of the prompt and the model. Older rows have none.
    task_digest: Option<String>,
}

impl Stored {
    /// Whether the row was written for an item with this digest.
    pub(super) fn is_for(&self, digest: u64) -> bool {
        self.item_digest.as_ref().is_none_or(|own| *own == digest_text(digest))
    }

    /// Whether the row is known to come from another prompt or model.
    pub(super) fn is_of_another_task(&self, digest: &str) -> bool {
        self.task_digest.as_ref().is_some_and(|own| own != digest)
    }

    /// Whether the run came to an end of its own, good or bad. An error, a signal or the batch's
    /// budget cut it short.
    pub(super) fn is_finished(&self) -> bool {
        use StopReason::{CostLimit, Error, TokenBudgetExhausted, UserInterrupt};
        !matches!(self.stop_reason, Error | UserInterrupt | TokenBudgetExhausted | CostLimit)
    }
}

/// The rows of a file. A last line that a kill has cut short is passed over.
pub(super) fn read(file: impl Read) -> impl Iterator<Item = io::Result<(Line, Stored)>> {
    Lines::new(file, MAX_ROW_MIB).filter_map(|line| line.and_then(parse).transpose())
}

fn parse(line: Line) -> io::Result<Option<(Line, Stored)>> {
    #[derive(Deserialize)]
    struct Mark {
        schema: u32,
    }
    let problem = match serde_json::from_slice(&line.bytes) {
        Ok(Mark { schema: SCHEMA }) => match serde_json::from_slice(&line.bytes) {
            Ok(stored) => return Ok(Some((line, stored))),
            Err(_) => "is not a result of `rune batch`".into(),
        },
        Ok(Mark { schema }) => {
            format!("has format {schema}, and this Rune reads {SCHEMA}; upgrade Rune")
        }
        Err(error) if !error.is_data() && !line.is_ended && line.bytes.starts_with(b"{") => {
            return Ok(None);
        }
        Err(_) => "is not a result of `rune batch`".into(),
    };
    Err(io::Error::other(format!("line {} {problem}", line.number)))
}
