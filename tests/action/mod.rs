//! The GitHub Actions step, run from `action.yml` as a runner would run it.

mod examples;
mod forge;
mod install;
pub mod runner;
mod step;

use runner::Job;

use crate::support::*;
