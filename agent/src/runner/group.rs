//! What runs in one process can have in common.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rune_sandbox::Sandbox;

use crate::base::interrupt::Interrupt;
use crate::base::message::Usage;
use crate::base::secrets::Secrets;
use crate::changes::Spares;
use crate::config::Config;
use crate::model::Model;
use crate::model::provider::Connections;
use crate::report::outcome::Stop;
use crate::runner::limits::Account;

/// One connection to the provider and one budget of tokens and cost. A rate limit that one run
/// meets holds back all that share it.
#[derive(Clone)]
pub struct RunGroup {
    model: Arc<Model>,
    /// The recordings that `model` uses. The runs that name the same take their turns in them.
    record: Option<PathBuf>,
    replay: Option<PathBuf>,
    connections: Connections,
    /// Never runs anything itself.
    pattern: Arc<OnceLock<Sandbox>>,
    pub(crate) spares: Spares,
    pub(crate) secrets: Secrets,
    pub(crate) budget: Arc<Account>,
}

impl RunGroup {
    /// Checks the provider's settings, without touching the network.
    pub fn new(config: &Config) -> Result<Self, Stop> {
        let secrets = config.secrets();
        let connections = Connections::default();
        let model = Arc::new(Model::new(config, &secrets, &connections)?);
        Ok(Self {
            model,
            record: config.record.clone(),
            replay: config.replay.clone(),
            connections,
            pattern: Arc::default(),
            spares: Spares::default(),
            secrets,
            budget: Arc::default(),
        })
    }

    /// A run with a recording of its own shares only the connection.
    pub(crate) fn model_for(&self, config: &Config) -> Result<Arc<Model>, Stop> {
        if (&config.record, &config.replay) == (&self.record, &self.replay) {
            return Ok(self.model.clone());
        }
        Ok(Arc::new(Model::new(config, &self.secrets, &self.connections)?))
    }

    /// Compiling a policy is most of what a short run costs. It is done once, unless the runs can
    /// write and so change the paths that it was worked out from.
    pub(crate) fn sandbox_for(&self, config: &Config) -> Result<Sandbox, Stop> {
        // Each run gets stand-ins and an authority of its own.
        if !config.policy.http.is_empty() {
            return Ok(config.sandbox()?);
        }
        let policy = config.sandbox_policy();
        if let Some(pattern) = self.pattern.get().filter(|pattern| *pattern.policy() == policy) {
            return Ok(pattern.another());
        }
        let only_reads = policy.write_paths.is_empty() && policy.home.is_none();
        let sandbox = config.sandbox()?;
        if only_reads {
            self.pattern.get_or_init(|| sandbox.another());
        }
        Ok(sandbox)
    }

    /// Removes the worktrees that its runs have left for later ones. Dropping the group does so too,
    /// but blocks, and heeds no signal.
    pub async fn remove_worktrees(&self, interrupt: &Interrupt) {
        self.spares.remove_all(interrupt).await;
    }

    /// What all the runs have spent so far.
    pub fn usage(&self) -> Usage {
        self.budget.usage()
    }
}
