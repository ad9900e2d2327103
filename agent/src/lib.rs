//! The agent: config, providers, tools and the loop. It knows nothing of terminals, CI systems or Notes.
#![allow(dead_code)]

mod config;
mod http;
mod message;
mod provider;
mod secrets;

pub use config::{Config, ConfigError, Layer, LogLevel, Mode, PolicyConfig, ProviderKind, Thinking};
pub use config::{CopilotConfig, Price};
pub use message::{Image, Usage};
pub use secrets::Secret;
