//! All that a get delivers of a run: its files and its metadata.

use jiff::Timestamp;
use rune_agent::{Outcome, sha256, shorten};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const REF_BYTES: usize = 20;
const PROMPT_BYTES: usize = 80;
const PREVIEW_BYTES: usize = 200;

/// Part of version format 1: a field may be added, with a default, and none may go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) prompt: String,
    pub(crate) response: String,
    /// Whether the response is JSON that met a schema.
    pub(crate) structured: bool,
    pub(crate) model: String,
    pub(crate) timestamp: String,
    pub(crate) tokens: u64,
    pub(crate) steps: u64,
    pub(crate) denials: usize,
}

impl Record {
    pub(crate) fn of(prompt: String, outcome: &Outcome) -> Self {
        Self {
            prompt,
            response: outcome.answer.clone().unwrap_or_default(),
            structured: outcome.output.is_some(),
            model: outcome.model.clone().unwrap_or_default(),
            timestamp: format!("{:.0}", Timestamp::now()),
            tokens: outcome.tokens,
            steps: outcome.steps,
            denials: outcome.denials.len(),
        }
    }

    pub(crate) fn reference(&self) -> String {
        format!("sha256:{}", sha256(self.response.as_bytes()))
    }

    pub(crate) fn payload(&self) -> Value {
        json!({
            "prompt": self.prompt,
            "response": self.response,
            "ref": self.reference(),
            "model": self.model,
            "timestamp": self.timestamp,
        })
    }

    pub(crate) fn metadata(&self) -> Vec<Value> {
        let fields = [
            ("ref", self.reference().chars().take(REF_BYTES).collect()),
            ("preview", one_line(&self.response, PREVIEW_BYTES)),
            ("response_length", self.response.len().to_string()),
            ("prompt", one_line(&self.prompt, PROMPT_BYTES)),
            ("model", one_line(&self.model, PREVIEW_BYTES)),
            ("tokens", self.tokens.to_string()),
            ("steps", self.steps.to_string()),
            ("denials", self.denials.to_string()),
        ];
        fields.iter().map(|(name, value)| field(name, value)).collect()
    }
}

pub(crate) fn field(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

/// At most `bytes` long, and free of control characters: Concourse's database refuses a NUL.
fn one_line(text: &str, bytes: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(bytes).collect::<Vec<_>>().join(" ");
    if line.len() <= bytes { line } else { shorten(&line, bytes - '…'.len_utf8()).into() }
}
