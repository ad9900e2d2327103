//! How a run ended: the result object and the exit status.

use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use rune_sandbox::{Denial, DenialKind, Report, Wording};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::interrupt::Signal;
use crate::base::message::Usage;
use crate::config::ConfigError;

/// The version of the result's shape. Fields are only ever added under one number.
const SCHEMA: u32 = 1;

/// Why a run has no answer to stand behind.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// The command line or the settings are wrong. No model was called.
    #[error("{0}")]
    Usage(String),
    /// This host can't enforce the policy. No model was called.
    #[error("{0}")]
    Unenforceable(String),
    /// The provider, the model or the delivery of its work failed.
    #[error("{0}")]
    Failed(String),
    /// A failure that any other run would meet too: a refused key, a spent quota or a full disk.
    #[error("{0}")]
    Blocked(String),
    /// The model gave up, for this reason.
    #[error("{0}")]
    GaveUp(String),
    /// A limit was reached. The text says which.
    #[error("{1}")]
    Limit(Limit, String),
    /// There is an answer, and a gate turned it down.
    #[error("{0}")]
    Gate(String),
    /// A signal came.
    #[error("interrupted by {0}")]
    Interrupted(Signal),
}

/// A limit that can end a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// `max_steps`.
    Steps,
    /// `token_budget`.
    Tokens,
    /// `max_cost_usd`.
    Cost,
    /// `deadline_secs`.
    Deadline,
    /// The same call with the same result, too many times in a row.
    Repeats,
}

/// The result's `stop_reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    /// The model answered. A gate may still have failed.
    FinalAnswer,
    /// `max_steps` was reached.
    MaxSteps,
    /// `token_budget` was reached.
    TokenBudgetExhausted,
    /// `max_cost_usd` was reached.
    CostLimit,
    /// `deadline_secs` was reached.
    Deadline,
    /// The model went round in circles.
    Repeating,
    /// The model called `give_up`.
    GaveUp,
    /// Anything else went wrong.
    Error,
    /// A signal came.
    UserInterrupt,
}

impl Stop {
    /// The exit status of a run that ends so.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) | Self::Blocked(_) | Self::GaveUp(_) => 1,
            Self::Usage(_) => 2,
            Self::Limit(..) => 3,
            Self::Gate(_) => 4,
            Self::Unenforceable(_) => 5,
            Self::Interrupted(signal) => signal.exit_code(),
        }
    }

    /// The same stop, or [`Self::Blocked`] if its cause is a full disk.
    pub(crate) fn caused_by(self, cause: &io::Error) -> Self {
        if is_full_disk(cause) { Self::Blocked(self.to_string()) } else { self }
    }

    fn reason(&self) -> StopReason {
        match self {
            Self::Usage(_) | Self::Unenforceable(_) | Self::Failed(_) | Self::Blocked(_) => {
                StopReason::Error
            }
            Self::Gate(_) => StopReason::FinalAnswer,
            Self::GaveUp(_) => StopReason::GaveUp,
            Self::Limit(Limit::Steps, _) => StopReason::MaxSteps,
            Self::Limit(Limit::Tokens, _) => StopReason::TokenBudgetExhausted,
            Self::Limit(Limit::Cost, _) => StopReason::CostLimit,
            Self::Limit(Limit::Deadline, _) => StopReason::Deadline,
            Self::Limit(Limit::Repeats, _) => StopReason::Repeating,
            Self::Interrupted(_) => StopReason::UserInterrupt,
        }
    }
}

pub(crate) fn is_full_disk(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

impl From<ConfigError> for Stop {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.0)
    }
}

impl From<rune_sandbox::Error> for Stop {
    fn from(error: rune_sandbox::Error) -> Self {
        match &error {
            rune_sandbox::Error::Policy(_) => Self::Usage(error.to_string()),
            rune_sandbox::Error::Unenforceable(_) => Self::Unenforceable(error.to_string()),
            rune_sandbox::Error::Io(cause) => Self::Failed(error.to_string()).caused_by(cause),
        }
    }
}

/// A denial, and the tool whose call met it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DenialRecord {
    /// The tool, or the setting that named the command.
    pub tool: String,
    /// What sort of thing was refused.
    pub kind: DenialKind,
    /// The command's name, the path, the host or the tool.
    pub target: String,
    /// The setting that would allow it.
    pub fix: String,
}

impl DenialRecord {
    pub(crate) fn new(tool: &str, denial: &Denial, wording: Wording) -> Self {
        Self {
            tool: tool.into(),
            kind: denial.kind,
            target: denial.target.clone(),
            fix: denial.worded_fix(wording),
        }
    }
}

/// The result of a run, on every path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The version of this shape.
    pub schema: u32,
    /// Why the run ended.
    pub stop_reason: StopReason,
    /// The process's exit status.
    pub exit_code: u8,
    /// Present exactly when `exit_code` isn't 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The final answer, if there is one.
    pub answer: Option<String>,
    /// The answer, parsed, under `output_schema`.
    pub output: Option<Value>,
    /// Replies from the model.
    pub steps: u64,
    /// Input and output together.
    pub tokens: u64,
    /// In the order of the calls.
    pub tools_used: Vec<String>,
    /// Unique, and sorts by start time.
    pub run_id: String,
    /// `None` after an error at the start.
    pub provider: Option<String>,
    /// The model that gave the last reply.
    pub model: Option<String>,
    /// Wall time.
    pub duration_ms: u64,
    /// Tokens by kind, and cost.
    pub usage: Usage,
    /// Every refusal.
    pub denials: Vec<DenialRecord>,
    /// Relative to the workspace.
    pub changed_files: Vec<String>,
    /// The commit that the patch applies to: HEAD when the run began. Absent if there is no such
    /// commit, or no patch was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
    /// Present if `commit` made one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The branch that the commit is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Whatever the log warned of.
    pub warnings: Vec<String>,
    /// The mechanism behind each protection.
    pub sandbox: Report,
    /// Whether the run met a [`Stop::Blocked`], so that more runs would fail as it did.
    #[serde(skip)]
    pub is_blocked: bool,
    /// Whether the files of `patch` and `output_dir` have been dealt with.
    #[serde(skip)]
    pub(crate) has_outputs: bool,
    #[serde(skip)]
    pub(crate) delivered: Vec<Arc<dyn Delivered>>,
}

/// Something that a run has left behind, and that would be wrong if the run failed after all.
pub(crate) trait Delivered: Debug + Send + Sync + RefUnwindSafe {
    fn take_back(&self, outcome: &mut Outcome);
}

impl Outcome {
    /// The result of a run that never started.
    pub fn stopped(stop: &Stop) -> Self {
        let mut outcome = Self::blank();
        outcome.fail(stop);
        outcome
    }

    /// Marks the run as failed, and keeps what it has produced.
    pub fn fail(&mut self, stop: &Stop) {
        self.stop_reason = stop.reason();
        self.exit_code = stop.exit_code();
        self.error = Some(stop.to_string());
        self.is_blocked |= matches!(stop, Stop::Blocked(_));
    }

    /// Fails a run that had succeeded. One that had failed keeps its exit status, and gains a
    /// reason.
    pub fn add_failure(&mut self, stop: &Stop) {
        self.is_blocked |= matches!(stop, Stop::Blocked(_));
        match &mut self.error {
            Some(error) => *error += &format!("; {stop}"),
            None => self.fail(stop),
        }
    }

    /// Adds a failure that came after the run had ended, such as a result that can't be printed.
    /// The run's commit is taken back, and its `result.json` is corrected.
    pub fn retract(&mut self, stop: &Stop) {
        self.add_failure(stop);
        for delivered in std::mem::take(&mut self.delivered) {
            delivered.take_back(self);
        }
    }

    /// The result of a run that had nothing to do.
    pub fn blank() -> Self {
        Self {
            schema: SCHEMA,
            stop_reason: StopReason::FinalAnswer,
            exit_code: 0,
            error: None,
            answer: None,
            output: None,
            steps: 0,
            tokens: 0,
            tools_used: Vec::new(),
            run_id: new_run_id(),
            provider: None,
            model: None,
            duration_ms: 0,
            usage: Usage::default(),
            denials: Vec::new(),
            changed_files: Vec::new(),
            base_commit: None,
            commit: None,
            branch: None,
            warnings: Vec::new(),
            sandbox: Report::default(),
            is_blocked: false,
            has_outputs: false,
            delivered: Vec::new(),
        }
    }
}

/// Sorts by start time.
fn new_run_id() -> String {
    let seconds = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{seconds}-{:012x}", fastrand::u64(..1 << 48))
}
