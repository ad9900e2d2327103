//! The agent: config, providers, tools and the loop. It knows nothing of terminals, CI systems or Notes.
//!
//! A front end turns its input into a [`Config`] and a [`Task`], calls [`run`], and renders the
//! [`Event`]s and the [`Outcome`].

mod agent;
mod compact;
mod config;
mod conversation;
mod event;
mod gate;
mod http;
mod image;
mod interrupt;
mod limits;
mod log;
mod message;
mod model;
mod outcome;
mod prompt;
mod provider;
mod recording;
mod run;
mod secrets;
mod shared;
mod task;
mod text;
mod tools;
mod verdict;

pub use agent::{Frontend, run};
pub use config::{Config, ConfigError, Layer, LogLevel, Mode, PolicyConfig, ProviderKind, Thinking};
pub use config::{ConfigFile, CopilotConfig, Price};
pub use event::{Event, Observer};
pub use gate::Approver;
pub use interrupt::{Interrupt, Signal};
pub use log::{Log, inert};
pub use message::{Image, Usage};
pub use outcome::{DenialRecord, Limit, Outcome, Stop, StopReason};
pub use provider::{Connections, CopilotLogin, LoginError, list_models};
pub use secrets::Secret;
pub use shared::Shared;
pub use task::{Input, Task};
pub use text::shorten;
pub use verdict::Jq;
