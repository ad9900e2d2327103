//! Tries one edit against the `verify` command, in a scratch copy and with no model.

use std::path::Path;
use std::sync::Arc;

use super::limits::{self, Meter};
use crate::base::interrupt::Interrupt;
use crate::checks;
use crate::config::{Config, RunKind};
use crate::report::event::{Event, Events, Observer};
use crate::report::outcome::{Outcome, Stop};
use crate::tool::ToolContext;

/// The settings under which edits are tried.
pub struct Trial {
    config: Config,
}

impl Trial {
    /// `None` if the settings have no `verify`. Fails closed if this host can't confine it.
    pub async fn new(config: &Config) -> Result<Option<Self>, Stop> {
        if config.verify.is_none() {
            return Ok(None);
        }
        let mut config = config.clone();
        config.restrict(RunKind::Trial);
        config.sandbox()?.prepare().await?;
        Ok(Some(Self { config }))
    }

    /// Runs the command in a fresh copy of the workspace, in which `path` holds `content`. The exit
    /// status is 0 if it passes and 4 if it fails. A `deadline_secs` of zero is none.
    pub async fn run(
        &self,
        path: &Path,
        content: &[u8],
        deadline_secs: u64,
        observer: Observer,
        interrupt: &Interrupt,
    ) -> Outcome {
        let mut config = self.config.clone();
        config.deadline_secs = deadline_secs;
        // That the copy and its changes are thrown away is no news here.
        let quiet = Events::new(Arc::new(|_: &Event| {}), config.secrets(), config.origins.wording);
        let events = Events::new(observer, config.secrets(), config.origins.wording);
        let attempt = |config: Config, _| async {
            let deadline = Meter::start(&config, None).deadline;
            let work =
                limits::until(deadline, &self.config, verify(config, &events, path, content));
            let end = interrupt.guard(work).await.map_err(Stop::Interrupted).flatten();
            end.map_or_else(|stop| Outcome::stopped(&stop), |()| Outcome::blank())
        };
        let mut outcome = crate::changes::around(config, None, &quiet, interrupt, attempt).await;
        let ledger = events.take_ledger();
        outcome.denials = ledger.denials;
        outcome.warnings = ledger.warnings;
        outcome
    }
}

async fn verify(config: Config, events: &Events, path: &Path, content: &[u8]) -> Result<(), Stop> {
    let sandbox = config.sandbox()?;
    let ctx = ToolContext::new(config, sandbox, events.clone());
    ctx.sandbox.write_file(path, content).map_err(|error| Stop::Gate(error.to_string()))?;
    ctx.prepare_sandbox().await?;
    match checks::verify(&ctx).await? {
        Some(failure) => Err(Stop::Gate(failure.objection())),
        None => Ok(()),
    }
}
