//! Policy and confinement for untrusted commands. This crate knows nothing of models.

mod commands;
mod denial;
mod policy;

pub use commands::CommandRules;
pub use denial::{Denial, DenialKind};
pub use policy::{Limits, Policy, Protection, Toolchain};
