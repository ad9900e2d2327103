//! How an item becomes a run: its prompt, its repository and its variables.

use rune_agent::{Config, Input, Stop, Task};
use serde_json::json;

use super::Options;
use super::clone::{Remote, Remotes};
use super::id::hash;
use super::row::digest_text;
use super::template::{Fields, Template};
use super::variables;

pub(super) struct Recipe {
    /// Of the prompt and the model.
    pub(super) digest: String,
    prompt: Template,
    remotes: Option<Remotes>,
    verify: Option<String>,
}

/// What one item's run is given.
pub(super) struct Work {
    pub(super) prompt: String,
    /// The whole item, for a prompt that names no field.
    pub(super) context: Option<String>,
    own_words: String,
    pub(super) remote: Option<Remote>,
    /// For `verify`.
    pub(super) variables: Vec<(String, String)>,
}

impl Recipe {
    pub(super) fn new(prompt: &str, options: &Options, config: &mut Config) -> Result<Self, Stop> {
        let remotes = match &options.clone {
            Some(url) => Some(Remotes::new(url, options.reference.as_deref(), config)?),
            None => None,
        };
        let digest = digest(prompt, config);
        let prompt = Template::parse("the prompt", prompt);
        Ok(Self { digest, prompt, remotes, verify: config.verify.clone() })
    }

    pub(super) fn names_field(&self, name: &str) -> bool {
        self.prompt.fields().any(|field| field == name)
    }

    /// An error says what the item lacks.
    pub(super) fn work(&self, fields: &Fields) -> Result<Work, String> {
        let remote = self.remotes.as_ref().map(|remotes| remotes.of(fields)).transpose()?;
        let hidden = remote.as_ref().map(|remote| remote.hide_login(fields));
        let fields = hidden.as_ref().unwrap_or(fields);
        let prompt = self.prompt.fill(fields)?;
        if prompt.trim().is_empty() {
            return Err("the prompt is empty for this item".into());
        }
        let mut variables = Vec::new();
        if let Some(verify) = &self.verify {
            if remote.is_some() {
                variables::refuse_braces(verify, fields)?;
            }
            variables = variables::of(fields, verify)?;
        }
        let context = self.prompt.fields().next().is_none().then(|| json!(fields).to_string());
        Ok(Work { prompt, context, own_words: self.prompt.own_words(), remote, variables })
    }
}

/// Stored results depend on this text. A prompt's line endings decide nothing.
fn digest(prompt: &str, config: &Config) -> String {
    let lines: Vec<&str> = prompt.trim().lines().collect();
    let model = config.model.as_ref().map(|name| config.models.get(name).unwrap_or(name));
    digest_text(hash(json!([lines, model]).to_string().as_bytes()))
}

impl Work {
    pub(super) fn into_task(self) -> Task {
        let mut task = Task::new(Input::text("the prompt", self.prompt));
        task.own_words = Some(self.own_words);
        if let Some(item) = self.context {
            task.context.push(Input::text("item", item));
        }
        task
    }
}
