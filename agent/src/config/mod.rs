//! The one typed model behind config files, `RUNE_*` variables, flags and Concourse's `source`.
//!
//! Each source becomes a [`Layer`] of JSON. A layer is checked alone, so that an error names its
//! place, and the layers are then merged into one [`Config`].

mod changes;
mod cloned;
mod cloud;
mod credentials;
mod edit;
mod endpoints;
mod env;
mod extend;
mod file;
pub(crate) mod hooks;
mod judged;
mod key;
mod keys;
mod layer;
mod lints;
mod lists;
mod load;
pub(crate) mod mcp;
pub(crate) mod otel;
mod policy;
mod provider;
mod restricted;
mod secrets;
mod tables;
mod trust;
mod window;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use rune_sandbox::{Hint, Wording};
use serde::{Deserialize, Serialize};

pub use changes::{Attribution, ReviewConfig, Severity};
pub use cloud::Cloud;
pub use edit::ConfigFile;
pub use extend::{AgentConfig, EmbeddingConfig, Traces};
pub(crate) use file::{parse_yaml, read_text};
pub use key::{Flag, Key, KeyGroup, Takes};
pub use layer::Layer;
pub use policy::{Mode, PolicyConfig};
pub use provider::{CopilotConfig, Price, ProviderKind, ServiceTier, Thinking};
pub use restricted::RunKind;
pub(crate) use window::DEFAULT_WINDOW;

use crate::base::jq::Jq;
use crate::base::secrets::Secret;

const DEFAULT_TIMEOUT_SECS: u64 = 30;

/// A mistake in the user's settings, with what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// Every setting. For the caps (`max_steps`, `token_budget`, `deadline_secs`, `max_cost_usd`), zero
/// is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// Unset, the key's prefix decides, unless the setting names a [`Config::cloud`].
    pub provider: Option<ProviderKind>,
    #[serde(skip)]
    cloud: Option<Cloud>,
    /// A model, an alias, or a comma list of fallbacks.
    pub model: Option<String>,
    /// Unset, the provider's usual variable.
    pub api_key: Option<Secret>,
    /// The API's address, with its version.
    pub base_url: Option<String>,
    /// Unset, the provider's default.
    pub thinking: Option<Thinking>,
    /// Most tokens in one reply.
    pub max_tokens: Option<u64>,
    /// The price and the speed to ask the provider for.
    pub service_tier: ServiceTier,
    /// Retries of one request.
    pub max_retries: u32,
    /// How long a reply may make no progress.
    pub idle_timeout_secs: u64,
    /// Use only OpenRouter's zero-retention endpoints.
    pub openrouter_zdr: bool,
    /// The workspace (`wrkspc_…`), for an Anthropic key that is not bound to one.
    pub anthropic_workspace_id: Option<String>,
    /// Aliases, each for a model or a comma list of fallbacks.
    pub models: BTreeMap<String, String>,
    /// For each model, `input`, `output`, `cached_input` and `cache_write`, in USD for a million
    /// tokens.
    pub prices: BTreeMap<String, Price>,
    /// How to reach GitHub Copilot.
    pub copilot: CopilotConfig,

    /// A file that holds the key, read again after a 401.
    pub(crate) api_key_file: Option<PathBuf>,
    /// A command that prints the key, run again after a 401.
    pub(crate) api_key_command: Option<String>,
    /// Headers for the provider. A value may hold `${VARIABLE}`.
    pub(crate) headers: BTreeMap<String, Secret>,
    /// A client certificate, as a PEM file or text.
    pub(crate) client_cert: Option<Secret>,
    /// Its key, if `client_cert` lacks it.
    pub(crate) client_key: Option<Secret>,
    /// The CI job's own identity.
    pub(crate) identity: cloud::IdentityConfig,
    /// Amazon Bedrock.
    pub(crate) aws: cloud::AwsConfig,
    /// Vertex AI.
    pub(crate) google: cloud::GoogleConfig,
    /// Azure.
    pub(crate) azure: cloud::AzureConfig,
    /// Anthropic's own federation.
    pub(crate) anthropic: cloud::AnthropicConfig,
    /// OpenAI's own federation.
    pub(crate) openai: cloud::OpenaiConfig,
    /// Named models on other providers, for a chain of fallbacks.
    pub(crate) endpoints: BTreeMap<String, endpoints::EndpointConfig>,

    /// Replaces Rune's own.
    pub system_prompt: Option<String>,
    /// Is added to the system prompt.
    pub append_system_prompt: Option<String>,
    /// Commands to run first, in the sandbox. The model gets their output, and a failure stops the
    /// run.
    pub pre_commands: Vec<String>,

    /// The name of the project's instructions. Empty for none.
    pub agents_file: String,
    /// Leave the project's instructions out.
    pub no_agents_md: bool,
    /// Searched for skills before the folders of `skills`.
    pub skills_dir: Option<PathBuf>,
    /// The other folders to search for skills. Unset, the usual ones.
    pub skills: Option<Vec<PathBuf>>,
    /// Skills that join every turn.
    pub preload_skills: Vec<String>,
    /// Picking skills and searching the chat by meaning.
    pub embedding: EmbeddingConfig,
    /// For each sub-agent, `description`, `model`, `system_prompt`, `allowed_tools` and
    /// `max_steps`.
    pub agents: BTreeMap<String, AgentConfig>,
    /// Refuse a bare `grep` in favour of `search_files`.
    ///
    /// Unset counts as false, and leaves a front end free to ask.
    pub force_builtin_tools: Option<bool>,
    /// For each event, a list of groups of hooks.
    #[serde(deserialize_with = "hooks::by_event")]
    pub(crate) hooks: hooks::HooksConfig,
    /// MCP servers as a list, each with a `name`.
    // Left out when empty, so that it gets no `RUNE_*` variable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) mcp: Vec<mcp::McpConfig>,
    /// MCP servers by name.
    pub(crate) mcp_servers: BTreeMap<String, mcp::McpConfig>,

    /// The path of a JSON Schema, or the schema itself as JSON text.
    pub output_schema: Option<String>,
    /// The run fails if this holds for the structured answer.
    pub fail_if: Option<Jq>,
    /// The run fails if the policy refused anything.
    pub fail_on_denial: bool,
    /// A command that must pass once the model is done.
    pub verify: Option<String>,
    /// How often a failure of `verify` sends the model back.
    pub verify_rounds: u32,
    /// How long `verify` may take.
    pub verify_timeout_secs: u64,

    /// Most replies from the model.
    pub max_steps: u64,
    /// Most tokens, input and output together.
    pub token_budget: u64,
    /// How long the whole run may take.
    pub deadline_secs: u64,
    /// Most US dollars.
    pub max_cost_usd: f64,
    /// How long one command may take. It binds the model's commands only if the settings name it, or
    /// it differs from its default.
    pub timeout_secs: u64,

    /// The most tokens in a prompt. Unset, a model that Rune knows has its own.
    ///
    /// See [`Config::model_window`].
    pub context_window: u64,
    /// The share of the context at which older messages are summarised.
    pub compact_threshold: f64,
    /// Messages that a compaction keeps.
    pub compact_keep_last: usize,
    /// Where the file tools cut a long line.
    pub max_line_bytes: usize,
    /// Past this, a tool result loses its middle.
    pub max_tool_output_bytes: usize,

    /// The folder to work in, which is readable.
    ///
    /// It is absolute and free of links once loaded.
    pub workspace: PathBuf,
    /// Absolute paths of folders whose own config files are trusted.
    pub trusted_workspaces: Vec<PathBuf>,
    /// What the model may do.
    pub policy: PolicyConfig,
    /// Answers prompts. It never widens a list.
    pub yes: bool,

    /// A file for what the run changed.
    pub patch: Option<PathBuf>,
    /// A folder for the answer, the result and the patch.
    pub output_dir: Option<PathBuf>,
    /// Work on a scratch copy of the checkout.
    pub worktree: bool,
    /// What a worktree gets although git ignores it.
    pub worktree_dependencies: Vec<PathBuf>,
    /// Commit what a successful run changed.
    pub commit: bool,
    /// The commit's message. Unset, the answer. This and `branch` imply `commit`.
    pub commit_message: Option<String>,
    /// A new branch for the commit.
    pub branch: Option<String>,
    /// How a commit credits Rune.
    pub attribution: Attribution,
    /// What only `rune review` reads.
    pub review: ReviewConfig,

    /// Print the result as JSON.
    pub json_output: bool,
    /// Print the events as JSON Lines.
    pub jsonl: bool,
    /// The level of Rune's own diagnostics.
    pub log_level: LogLevel,
    /// A file to save the model's replies in.
    pub record: Option<PathBuf>,
    /// A file to take the model's replies from.
    pub replay: Option<PathBuf>,
    /// A file to save each step in, and to go on from.
    pub conversation: Option<PathBuf>,
    /// `true`, or a folder, to write a trace of each run.
    pub trace: Traces,
    /// Write traces with each request's token use.
    pub audit_enabled: bool,
    /// A file for an HTML page that shows what was done.
    pub report: Option<PathBuf>,
    /// OpenTelemetry. The `OTEL_*` variables serve where a key is unset.
    pub(crate) otel: otel::OtelConfig,

    #[serde(skip)]
    pub(crate) origins: Origins,
}

/// What loading learnt about where the settings came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origins {
    pub(crate) warnings: Vec<String>,
    pub(crate) wording: Wording,
    /// Every place that a later run would read settings from, present or not.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) files_with_keys: Vec<PathBuf>,
    /// Those that the clouds' variables name.
    credential_files: Vec<PathBuf>,
    pub(crate) endpoint: Option<endpoints::EndpointOrigin>,
    unsteered: Option<judged::Unsteered>,
    /// Instructions and skills, which are readable wherever they lie.
    pub(crate) reference_paths: Vec<PathBuf>,
    /// The checkout's installed dependencies, which a worktree links to.
    pub(crate) dependencies: Vec<PathBuf>,
    pub(crate) workspace_named_agents_file: bool,
    /// Whether the settings name `timeout_secs`, if only to give its default.
    sets_timeout: bool,
    pub(crate) rune_home: Option<PathBuf>,
    checkout: Option<PathBuf>,
    window: window::WindowOrigin,
    /// Set by [`Config::as_agent`].
    pub(crate) agent: Option<String>,
    /// Lowest first.
    pub(crate) tables: Vec<tables::Tables>,
    /// What the `verify` command gets beside the clean environment.
    pub(crate) verify_variables: Vec<(String, String)>,
    /// Credentials among a front end's own settings.
    pub(crate) secrets: Vec<Secret>,
    /// The denied paths that only the workspace's own, untrusted file names.
    pub(crate) untrusted_denials: Vec<PathBuf>,
}

impl Default for Config {
    #[allow(clippy::too_many_lines, reason = "one line for each setting")]
    fn default() -> Self {
        Self {
            provider: None,
            cloud: None,
            model: None,
            api_key: None,
            base_url: None,
            thinking: None,
            max_tokens: None,
            service_tier: ServiceTier::Standard,
            max_retries: 5,
            idle_timeout_secs: 300,
            openrouter_zdr: false,
            anthropic_workspace_id: None,
            models: BTreeMap::new(),
            prices: BTreeMap::new(),
            copilot: CopilotConfig::default(),
            api_key_file: None,
            api_key_command: None,
            headers: BTreeMap::new(),
            client_cert: None,
            client_key: None,
            identity: cloud::IdentityConfig::default(),
            aws: cloud::AwsConfig::default(),
            google: cloud::GoogleConfig::default(),
            azure: cloud::AzureConfig::default(),
            anthropic: cloud::AnthropicConfig::default(),
            openai: cloud::OpenaiConfig::default(),
            endpoints: BTreeMap::new(),
            system_prompt: None,
            append_system_prompt: None,
            pre_commands: Vec::new(),
            agents_file: "AGENTS.md".into(),
            no_agents_md: false,
            skills_dir: None,
            skills: None,
            preload_skills: Vec::new(),
            embedding: EmbeddingConfig { enabled: false, ..EmbeddingConfig::default() },
            agents: BTreeMap::new(),
            force_builtin_tools: None,
            hooks: BTreeMap::new(),
            mcp: Vec::new(),
            mcp_servers: BTreeMap::new(),
            output_schema: None,
            fail_if: None,
            fail_on_denial: false,
            verify: None,
            verify_rounds: 3,
            verify_timeout_secs: 600,
            max_steps: 0,
            token_budget: 0,
            deadline_secs: 0,
            max_cost_usd: 0.0,
            timeout_secs: DEFAULT_TIMEOUT_SECS,
            context_window: DEFAULT_WINDOW,
            compact_threshold: 0.85,
            compact_keep_last: 6,
            max_line_bytes: 500,
            max_tool_output_bytes: 40_000,
            workspace: PathBuf::from("."),
            trusted_workspaces: Vec::new(),
            policy: PolicyConfig::default(),
            yes: false,
            patch: None,
            output_dir: None,
            worktree: false,
            worktree_dependencies: ["node_modules", ".venv", "venv", "vendor"]
                .map(Into::into)
                .into(),
            commit: false,
            commit_message: None,
            branch: None,
            attribution: Attribution::default(),
            review: ReviewConfig::default(),
            json_output: false,
            jsonl: false,
            log_level: LogLevel::Error,
            record: None,
            replay: None,
            conversation: None,
            trace: Traces::Off,
            audit_enabled: false,
            report: None,
            otel: otel::OtelConfig::default(),
            origins: Origins::default(),
        }
    }
}

impl Config {
    /// Adds a warning to the result of every run that starts from this config.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.origins.warnings.push(message.into());
    }

    /// Chooses how messages name settings: as flags, unless the front end has none.
    pub fn set_wording(&mut self, wording: Wording) {
        self.origins.wording = wording;
    }

    /// A setting's name, for a message.
    pub(crate) fn setting(&self, key: &'static str) -> String {
        match Key::find(key).and_then(|row| row.flag) {
            Some(flag) => Hint::new(key, flag.long).worded(self.origins.wording),
            None => format!("`{key}`"),
        }
    }

    /// Gives the `verify` command these variables, by name, whether the gate or the model runs it.
    pub fn set_verify_variables(&mut self, variables: Vec<(String, String)>) {
        self.origins.verify_variables = variables;
    }

    /// Has a credential redacted in every run that starts from this config.
    pub fn conceal(&mut self, secret: Secret) {
        self.origins.secrets.push(secret);
    }

    /// `text` without the secrets that a run would know of at its start.
    pub fn redact(&self, text: &str) -> String {
        self.secrets().redact(text).into()
    }

    /// What every run that starts from this config warns of.
    pub fn warnings(&self) -> &[String] {
        &self.origins.warnings
    }

    /// For a front end with many runs, which would each repeat them.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.origins.warnings)
    }

    /// The defaults as JSON, which shows every key and whether it is a list.
    fn template() -> &'static serde_json::Value {
        static TEMPLATE: LazyLock<serde_json::Value> = LazyLock::new(|| {
            let mut config = Config::default();
            config.policy.allowed_tools = Some(Vec::new());
            serde_json::to_value(config).unwrap_or_default()
        });
        &TEMPLATE
    }

    /// Names the first value that has the right type and still makes no sense.
    fn check_values(&self) -> Result<(), String> {
        if !(self.compact_threshold > 0.0 && self.compact_threshold <= 1.0) {
            return Err("`compact_threshold` must be above 0 and at most 1".into());
        }
        if let Some((model, _)) = self.prices.iter().find(|(_, price)| price.is_negative()) {
            return Err(format!("the price of `{model}` can't be negative"));
        }
        if self.verify.as_ref().is_some_and(|line| line.trim().is_empty()) {
            return Err(
                "`verify` is empty, so it could never fail; give a command, or leave it out".into(),
            );
        }
        if self.max_cost_usd < 0.0 {
            return Err("`max_cost_usd` can't be negative".into());
        }
        self.check_command_names()?;
        self.check_mcp_servers()?;
        self.check_extensions()
    }
}

/// The level of Rune's own diagnostics. The log of steps and tool calls is always on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// Everything.
    Trace,
    /// What helps to find a fault.
    Debug,
    /// What happens.
    Info,
    /// What may be wrong.
    Warn,
    /// Only failures.
    Error,
}
