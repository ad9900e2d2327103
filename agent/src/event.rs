//! What happens in a run. Every front end renders this one enum, with secrets already removed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use rune_sandbox::Denial;
use serde::Serialize;
use serde_json::Value;

use crate::message::Usage;
use crate::outcome::DenialRecord;
use crate::secrets::Secrets;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Started {
        run_id: String,
        provider: String,
        model: String,
        workspace: String,
        tools: Vec<String>,
    },
    /// The model is being asked. Steps count from 1.
    Step {
        step: u64,
    },
    TextDelta {
        text: String,
    },
    ThinkingDelta {
        text: String,
    },
    /// The deltas since the last `step` or `retry` are void.
    Retry {
        attempt: u32,
        wait_ms: u64,
        model: String,
        error: String,
    },
    /// `is_answer` is false for a remark beside tool calls, and for a cut or filtered reply.
    Reply {
        text: String,
        is_answer: bool,
        model: String,
        usage: Usage,
    },
    /// `subject` is the command line, path or URL.
    ToolCall {
        id: String,
        tool: String,
        subject: String,
        arguments: Value,
    },
    ToolResult {
        id: String,
        tool: String,
        is_error: bool,
        output: String,
        duration_ms: u64,
    },
    /// One of the user's own commands has run.
    Command {
        line: String,
        succeeded: bool,
        output: String,
    },
    /// An answer was not accepted. The model goes on, if it has tries left.
    Rejected {
        answer: String,
        reason: String,
    },
    Denial {
        #[serde(flatten)]
        record: DenialRecord,
        reason: String,
    },
    /// A file tool wrote this path, which is relative if it lies in the workspace.
    FileChanged {
        path: String,
    },
    Compacted {
        messages_before: usize,
        messages_after: usize,
    },
    Warning {
        message: String,
    },
}

impl Event {
    fn redact(&mut self, secrets: &Secrets) {
        let texts: Vec<&mut String> = match self {
            Self::Step { .. } | Self::Compacted { .. } => vec![],
            Self::Started { model, workspace, .. } => vec![model, workspace],
            Self::TextDelta { text } | Self::ThinkingDelta { text } => vec![text],
            Self::Retry { model, error, .. } => vec![model, error],
            Self::Reply { text, model, .. } => vec![text, model],
            Self::ToolCall { id, tool, subject, arguments } => {
                secrets.redact_json(arguments);
                vec![id, tool, subject]
            }
            Self::ToolResult { id, tool, output, .. } => vec![id, tool, output],
            Self::Command { line, output, .. } => vec![line, output],
            Self::Rejected { answer, reason } => vec![answer, reason],
            Self::Denial { record, reason } => vec![&mut record.target, &mut record.fix, reason],
            Self::FileChanged { path } => vec![path],
            Self::Warning { message } => vec![message],
        };
        texts.into_iter().for_each(|text| secrets.redact_in_place(text));
    }
}

pub type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// The parts of the result that follow from the events, so that the two can't disagree.
#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) tools_used: Vec<String>,
    pub(crate) denials: Vec<DenialRecord>,
    pub(crate) changed_files: BTreeSet<String>,
    pub(crate) warnings: Vec<String>,
}

/// The one way from the core to a front end.
#[derive(Clone)]
pub(crate) struct Events {
    observer: Observer,
    secrets: Secrets,
    ledger: Arc<Mutex<Ledger>>,
}

impl Events {
    pub(crate) fn new(observer: Observer, secrets: Secrets) -> Self {
        Self { observer, secrets, ledger: Arc::default() }
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub(crate) fn emit(&self, mut event: Event) {
        event.redact(&self.secrets);
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        match &event {
            Event::ToolCall { tool, .. } => ledger.tools_used.push(tool.clone()),
            Event::Denial { record, .. } => ledger.denials.push(record.clone()),
            Event::FileChanged { path } => drop(ledger.changed_files.insert(path.clone())),
            Event::Warning { message } if ledger.warnings.contains(message) => return,
            Event::Warning { message } => ledger.warnings.push(message.clone()),
            _ => {}
        }
        drop(ledger);
        (self.observer)(&event);
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning { message: message.into() });
    }

    pub(crate) fn deny(&self, tool: &str, denial: &Denial) {
        self.emit(Event::Denial { record: DenialRecord::new(tool, denial), reason: denial.reason.clone() });
    }

    pub(crate) fn first_denial(&self) -> Option<DenialRecord> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner).denials.first().cloned()
    }

    pub(crate) fn take_ledger(&self) -> Ledger {
        std::mem::take(&mut self.ledger.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
