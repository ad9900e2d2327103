//! The settings for sub-agents, embeddings and traces.

use std::path::{Component, Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Config, ConfigError, ProviderKind};
use crate::base::lenient;
use crate::base::secrets::Secret;

/// One `[agents.NAME]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentConfig {
    /// Tells the model what to hand to this agent.
    pub description: Option<String>,
    /// Unset, the run's own.
    pub model: Option<String>,
    /// Unset, the run's own.
    pub system_prompt: Option<String>,
    /// Of the tools that the run has, the agent keeps these.
    pub allowed_tools: Option<Vec<String>>,
    /// For one delegated task. Zero leaves only the run's own cap.
    pub max_steps: u64,
}

/// The `[embedding]` table: picking skills and searching the chat by meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EmbeddingConfig {
    /// Pick skills and search the chat by meaning. True once the table is there.
    pub enabled: bool,
    /// Unset, the chat model's.
    pub provider: Option<ProviderKind>,
    /// The model that makes the vectors. Unset, the provider's usual one.
    pub model: Option<String>,
    /// Unset, the chat model's.
    pub base_url: Option<String>,
    /// Unset, the chat model's.
    pub api_key: Option<Secret>,
    /// The least cosine similarity at which a skill is picked.
    pub threshold: f64,
    /// Most skills picked for one prompt.
    pub max_skills: usize,
    /// As for the chat model, whose own setting also holds here.
    pub openrouter_zdr: bool,
}

/// What an empty table means.
impl Default for EmbeddingConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            provider: None,
            model: None,
            base_url: None,
            api_key: None,
            threshold: 0.3,
            max_skills: 3,
            openrouter_zdr: false,
        }
    }
}

/// Where traces go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Traces {
    /// No trace is written.
    #[default]
    Off,
    /// In the workspace's `.rune/traces`.
    On,
    /// In this folder.
    In(PathBuf),
}

impl<'de> Deserialize<'de> for Traces {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        match (lenient::parse(&value), value.as_str()) {
            (Ok(true), _) => Ok(Self::On),
            (Ok(false), _) | (_, Some("")) => Ok(Self::Off),
            (_, Some(folder)) => Ok(Self::In(folder.into())),
            _ => Err(D::Error::custom("expected true, false or a folder")),
        }
    }
}

impl Serialize for Traces {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::In(folder) => folder.serialize(serializer),
            switch => serializer.serialize_bool(*switch == Self::On),
        }
    }
}

impl Config {
    /// These settings with the model, the prompt and the tools of `[agents.NAME]`.
    pub fn as_agent(&self, name: &str) -> Result<Self, ConfigError> {
        let Some(agent) = self.agents.get(name) else {
            let names = self.agents.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let known = if names.is_empty() {
                "add [agents.NAME] to the settings"
            } else {
                "the agents are: "
            };
            return Err(ConfigError(format!("there is no agent `{name}`; {known}{names}")));
        };
        let mut config = self.clone();
        config.model = agent.model.clone().or(config.model);
        config.system_prompt = agent.system_prompt.clone().or(config.system_prompt);
        config.origins.agent = Some(name.into());
        Ok(config)
    }

    /// The agent that these settings were made for.
    pub(crate) fn agent(&self) -> Option<(&String, &AgentConfig)> {
        self.agents.get_key_value(self.origins.agent.as_ref()?)
    }

    /// The model to ask for by name, since a sub-agent uses its parent's client.
    pub(crate) fn agents_model(&self) -> Option<&str> {
        self.agent().and(self.model.as_deref())
    }

    pub(super) fn check_extensions(&self) -> Result<(), String> {
        if !stays_inside(Path::new(&self.agents_file)) {
            return Err(
                "`agents_file` is a name to look for in each folder, such as AGENTS.md".into()
            );
        }
        if !(-1.0..=1.0).contains(&self.embedding.threshold) {
            return Err("`embedding.threshold` is a cosine, so it must be from -1 to 1".into());
        }
        Ok(())
    }
}

/// Whether a path is spelled so that it can't leave the folder where it starts.
pub(super) fn stays_inside(path: &Path) -> bool {
    !path.starts_with("~")
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
