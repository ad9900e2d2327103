//! What a run has spent, and when that ends it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tokio::time::Instant;

use crate::config::Config;
use crate::message::{ToolCall, ToolResult, Usage};
use crate::outcome::{Limit, Stop};

const MAX_REPEATS: u32 = 20;

pub(crate) struct Meter {
    pub(crate) started: Instant,
    pub(crate) deadline: Option<Instant>,
    pub(crate) steps: u64,
    pub(crate) usage: Usage,
    /// The model that gave the latest reply.
    pub(crate) model: Option<String>,
    unpriced: bool,
    calls: Streak,
    /// Whole steps, since the same two parallel calls over and over never repeat one by one.
    rounds: Streak,
}

impl Meter {
    pub(crate) fn start(config: &Config) -> Self {
        let started = Instant::now();
        Self {
            started,
            deadline: (config.deadline_secs > 0).then(|| started + Duration::from_secs(config.deadline_secs)),
            steps: 0,
            usage: Usage::default(),
            model: None,
            unpriced: false,
            calls: Streak::default(),
            rounds: Streak::default(),
        }
    }

    pub(crate) fn spend(&mut self, usage: Usage) {
        self.usage += usage;
        self.unpriced |= usage.cost_usd.is_none();
    }

    pub(crate) fn note_calls(&mut self, calls: &[ToolCall], results: &[ToolResult]) {
        let prints: Vec<u64> = calls
            .iter()
            .zip(results)
            .map(|(call, result)| fingerprint((&call.name, &call.arguments, &result.content)))
            .collect();
        prints.iter().for_each(|print| self.calls.note(*print));
        self.rounds.note(fingerprint(prints));
    }

    /// Whether the model may be asked again.
    pub(crate) fn check(&self, config: &Config) -> Result<(), Stop> {
        let (steps, tokens, cost) = (self.steps, self.usage.tokens(), self.usage.cost_usd.unwrap_or(0.0));
        let stop = |limit, message| Err(Stop::Limit(limit, message));
        if config.max_steps > 0 && steps >= config.max_steps {
            return stop(
                Limit::Steps,
                format!("MaxSteps: no answer within the limit of {steps}; raise --max-steps"),
            );
        }
        if config.token_budget > 0 && tokens >= config.token_budget {
            let budget = config.token_budget;
            return stop(
                Limit::Tokens,
                format!("TokenBudgetExhausted: used {tokens} of {budget} tokens; raise --token-budget"),
            );
        }
        if config.max_cost_usd > 0.0 && cost >= config.max_cost_usd {
            let most = config.max_cost_usd;
            return stop(
                Limit::Cost,
                format!("CostLimit: spent ${cost:.4} of ${most}; raise --max-cost-usd"),
            );
        }
        if config.max_cost_usd > 0.0 && self.unpriced {
            return Err(Stop::Failed("can't hold the run to `max_cost_usd`: a reply came with no cost, and with no usage or price to work one out from".into()));
        }
        if self.calls.length.max(self.rounds.length) >= MAX_REPEATS {
            return stop(
                Limit::Repeats,
                format!("Repeating: the model made the same call {MAX_REPEATS} times with the same result"),
            );
        }
        Ok(())
    }
}

/// Runs `work` until it ends or the deadline drops it.
pub(crate) async fn until<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = Result<T, Stop>>,
) -> Result<T, Stop> {
    let Some(deadline) = deadline else { return work.await };
    let late =
        || Stop::Limit(Limit::Deadline, "Deadline: the run is out of time; raise --deadline-secs".into());
    tokio::time::timeout_at(deadline, work).await.unwrap_or_else(|_| Err(late()))
}

#[derive(Default)]
struct Streak {
    last: u64,
    length: u32,
}

impl Streak {
    fn note(&mut self, print: u64) {
        self.length = if print == self.last { self.length + 1 } else { 1 };
        self.last = print;
    }
}

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
