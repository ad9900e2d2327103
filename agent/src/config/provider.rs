//! The choice of a provider, and the settings that only providers read.

use serde::{Deserialize, Serialize};

/// A service that runs models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProviderKind {
    /// Responses on OpenAI's own host, and chat completions elsewhere.
    Openai,
    /// The Responses API, on any host.
    OpenaiResponses,
    /// The Messages API.
    Anthropic,
    /// Google's Gemini API.
    #[serde(alias = "google")]
    Gemini,
    /// OpenRouter's chat completions.
    Openrouter,
    /// GitHub Copilot, with a GitHub token.
    #[serde(alias = "copilot")]
    GithubCopilot,
    /// A local Ollama, which needs no key.
    Ollama,
}

/// How hard the model thinks. A provider that lacks a level gets its nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    /// Not at all, where the model allows that.
    #[serde(alias = "none")]
    Off,
    /// As little as the model can.
    Minimal,
    /// A little.
    Low,
    /// A fair amount.
    Medium,
    /// A lot.
    High,
    /// More than `High`.
    Xhigh,
    /// As much as the model can.
    Max,
}

/// What a provider trades for a lower price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ServiceTier {
    /// Nothing. No tier is asked for.
    #[default]
    #[serde(alias = "default")]
    Standard,
    /// Half the price, for a request that may wait or be turned away.
    Flex,
}

/// USD for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// For the prompt.
    pub input: f64,
    /// For the reply, reasoning included.
    pub output: f64,
    /// For input that is read from the provider's cache. Unset, it costs as much as any input.
    pub cached_input: Option<f64>,
    /// For input that the provider writes to its cache. Unset, a quarter more than `input`.
    pub cache_write: Option<f64>,
}

impl Price {
    pub(super) fn is_negative(&self) -> bool {
        [self.input, self.output]
            .into_iter()
            .chain(self.cached_input)
            .chain(self.cache_write)
            .any(|p| p < 0.0)
    }
}

/// How to reach GitHub Copilot. Its API is not a documented one, so whatever may change is a
/// setting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CopilotConfig {
    /// An enterprise's own domain.
    pub domain: Option<String>,
    /// Another address for the token exchange.
    pub token_url: Option<String>,
    /// Another site for the device flow.
    pub login_url: Option<String>,
    /// The device flow's OAuth app.
    pub client_id: Option<String>,
    /// Sent as `Copilot-Integration-Id`.
    pub integration_id: Option<String>,
    /// Sent as `Editor-Version`.
    pub editor_version: Option<String>,
    /// Sent as `Editor-Plugin-Version`.
    pub editor_plugin_version: Option<String>,
    /// The version of Copilot's API. Unset, `2026-08-01`.
    pub api_version: Option<String>,
}
