//! Policy and confinement for untrusted commands. This crate knows nothing of models.

mod denial;
mod policy;

pub use denial::{Denial, DenialKind};
pub use policy::{Limits, Policy, Protection, Toolchain};
