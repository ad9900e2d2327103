//! The agent: config, providers, tools and the loop. It knows nothing of terminals, CI systems or
//! Notes.
//!
//! A front end turns its input into a [`Config`] and a [`Task`], calls [`run`], and renders the
//! [`Event`]s and the [`Outcome`]. One that holds a conversation keeps an [`Agent`].

mod base;
mod changes;
mod checks;
mod compat;
mod config;
mod dispatch;
mod extend;
mod model;
mod report;
mod runner;
mod tool;

pub use base::digest::{hex, sha256};
pub use base::http::{builder as http_client, describe as describe_http_error, read_body};
pub use base::interrupt::{Interrupt, Signal};
pub use base::jq::Jq;
pub use base::lenient::nearest;
pub use base::message::{Image, ToolSpec, Usage};
pub use base::read_limited;
pub use base::secrets::Secret;
pub use base::text::{decode as decode_text, quoted, shorten};
pub use changes::{BranchDiff, FileDiff, Snapshot, Unreviewed, set_branch_aside};
pub use checks::AnswerReview;
#[allow(deprecated)]
pub use compat::{Keeper, Lookout, Shared, Toolbox, inert};
pub use config::{AgentConfig, EmbeddingConfig, Traces};
pub use config::{Attribution, ReviewConfig, Severity};
pub use config::{Cloud, ConfigFile, CopilotConfig, Price, ServiceTier};
pub use config::{
    Config, ConfigError, Layer, LogLevel, Mode, PolicyConfig, ProviderKind, Thinking,
};
pub use config::{Flag, Key, KeyGroup, RunKind, Takes};
pub use dispatch::approvals::{Approval, Approver};
pub use extend::embedding::ChatArchive;
pub use extend::mcp::{McpServer, McpState};
pub use extend::skills::Skill;
pub use model::conversation::{ChatEntry, Conversation};
pub use model::provider::{
    Connections, CopilotLogin, LoginError, check_provider, is_loopback, list_models,
};
pub use model::provider::{ModelInfo, ModelOverview, Probe, ProbeStep};
pub use report::event::{Event, Observer};
pub use report::log::{Log, escape_controls};
pub use report::outcome::{DenialRecord, Limit, Outcome, Stop, StopReason};
pub use report::output::{OutputFile, Outputs};
pub use report::page::{PageFinding, PageItem};
pub use report::trace::{write_atif, write_timeline};
pub use report::views::{Views, Work};
pub use runner::agent::{Agent, run};
pub use runner::ending::Ending;
pub use runner::frontend::{Frontend, HistoryCallback};
pub use runner::goal::{goal_check, is_goal_met};
pub use runner::group::RunGroup;
pub use runner::task::{Input, Task};
pub use runner::tool_runner::ToolRunner;
pub use runner::trial::Trial;
pub use runner::watcher::Watcher;
pub use tool::JsonTool;
pub use tool::workspace_files;
