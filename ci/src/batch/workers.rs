//! Runs the queued items, a number of them at a time.

use std::pin::pin;
use std::sync::Arc;

use futures_util::stream::{FuturesUnordered, StreamExt};
use rune_agent::{
    Config, Event, Frontend, Interrupt, Limit, Outcome, Outputs, RunGroup, Stop, StopReason, Task,
    set_branch_aside,
};
use tokio::sync::Notify;
use tokio::time::MissedTickBehavior;

use super::gates::Gates;
use super::item_index::{ItemIndex, Queue, Queued};
use super::places::{Places, settle_patch};
use super::progress::{Progress, TICK};
use super::recipe::Recipe;
use super::results::Results;
use super::row::{Row, digest_text};
use crate::report::Reporter;

/// What all items' runs have in common.
pub(super) struct Workers<'a> {
    pub(super) jobs: usize,
    pub(super) recipe: &'a Recipe,
    pub(super) places: &'a Places,
    pub(super) gates: &'a Gates,
    /// Then an item's branch may be left from an earlier try.
    pub(super) is_resumed: bool,
    pub(super) progress: Arc<Progress>,
    pub(super) reporter: &'a Reporter,
    pub(super) interrupt: &'a Interrupt,
}

/// What is to do, and what is done.
pub(super) struct BatchState {
    pub(super) item_index: ItemIndex,
    pub(super) queue: Queue,
    pub(super) results: Results,
}

impl BatchState {
    fn next(&mut self) -> Result<Option<Queued>, Stop> {
        self.queue.next_to_do(&self.item_index)
    }
}

impl Workers<'_> {
    /// An error is what halted the batch. One with exit status 2 or 5 came before any model call.
    pub(super) async fn run(&self, state: &mut BatchState) -> Result<(), Stop> {
        let Some(first) = state.next()? else { return Ok(()) };
        let group = RunGroup::new(&self.places.config_for(&first.id))?;
        let ended = self.run_all(first, &group, state).await;
        group.remove_worktrees(self.interrupt).await;
        ended
    }

    async fn run_all(
        &self,
        first: Queued,
        group: &RunGroup,
        state: &mut BatchState,
    ) -> Result<(), Stop> {
        let first_step = Arc::new(Notify::new());
        let frontend = self.frontend(group.clone(), first_step.clone());
        let mut running = FuturesUnordered::from_iter([self.run_item(first, &frontend)]);
        // The first item starts alone: a mistake in the settings then ends the batch, and not every
        // item.
        let mut is_proven = false;
        let mut proof = pin!(first_step.notified());
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut halt = None;
        let mut next = state.next()?;
        loop {
            let has_more = halt.is_none() && next.is_some();
            if running.is_empty() && !has_more {
                break;
            }
            let most = if is_proven { self.jobs } else { 1 };
            tokio::select! {
                biased;
                () = &mut proof, if !is_proven => is_proven = true,
                _ = ticks.tick() => self.progress.tick(group.usage()),
                Some(row) = running.next() => {
                    match refusal(&row.outcome) {
                        _ if is_proven => {}
                        Some(Stop::Usage(_)) if self.places.has_conversation(&row.id) => {}
                        Some(refusal) => return Err(refusal),
                        None => is_proven = true,
                    }
                    halt = self.interrupted().await.or(halt).or_else(|| reason_to_halt(&row.outcome));
                    self.progress.ended(&row);
                    self.record(&row, state)?;
                }
                // One start a turn, so that a request goes out without waiting for other items'
                // set-up.
                () = tokio::task::yield_now(), if has_more && running.len() < most => {
                    running.extend(next.map(|item| self.run_item(item, &frontend)));
                    next = state.next()?;
                }
            }
        }
        if let Some(stop @ Stop::Limit(..)) = &halt {
            while let Some(item) = next {
                self.record(&self.row(item, Outcome::stopped(stop), None), state)?;
                next = state.next()?;
            }
        }
        halt.map_or(Ok(()), Err)
    }

    fn frontend(&self, group: RunGroup, first_step: Arc<Notify>) -> Frontend {
        let progress = self.progress.clone();
        let mut frontend = Frontend::unattended(move |event| match event {
            Event::Step { .. } => first_step.notify_one(),
            _ => progress.event(event),
        });
        frontend.shared = Some(group);
        frontend
    }

    async fn run_item(&self, item: Queued, frontend: &Frontend) -> Row {
        let config = self.places.config_for(&item.id);
        let patch = config.patch.clone();
        let ran = self.run_task(&item, config, frontend).await;
        match ran {
            Ok(outcome) => self.row(item, outcome, patch.as_deref().and_then(settle_patch)),
            Err(stop) => self.row(item, Outcome::stopped(&stop), None),
        }
    }

    async fn run_task(
        &self,
        item: &Queued,
        mut config: Config,
        frontend: &Frontend,
    ) -> Result<Outcome, Stop> {
        let mut work = self.recipe.work(&item.fields).map_err(Stop::Usage)?;
        config.set_verify_variables(std::mem::take(&mut work.variables));
        let Some(remote) = work.remote.take() else {
            return self.run_in_place(item, config, work.into_task(), frontend).await;
        };
        let entered = self.interrupt.guard(remote.enter(&mut config)).await;
        let checkout = match entered.map_err(Stop::Interrupted).flatten() {
            Ok(checkout) => checkout,
            Err(stop) => {
                let mut outcome = Outcome::stopped(&stop);
                // An earlier try's files must not be published as this one's.
                Outputs::write_if_missing(&self.places.config_for(&item.id), &mut outcome);
                return Ok(outcome);
            }
        };
        let task = work.into_task();
        let outcome = rune_agent::run(config, task, frontend.clone(), self.interrupt).await;
        // Removing a large clone would hold up the other items.
        let removal = tokio::task::spawn_blocking(move || drop(checkout));
        let _ = self.interrupt.guard(removal).await;
        Ok(outcome)
    }

    async fn run_in_place(
        &self,
        item: &Queued,
        mut config: Config,
        task: Task,
        frontend: &Frontend,
    ) -> Result<Outcome, Stop> {
        if self.is_resumed
            && let Some(keeper) = set_branch_aside(&config, self.interrupt).await?
        {
            config.warn(format!(
                "the commit of an earlier try of item {} is kept as {keeper}",
                item.id
            ));
        }
        let mut frontend = frontend.clone();
        frontend.views = self.reporter.views().of_item(&item.id.to_string());
        Ok(rune_agent::run(config, task, frontend, self.interrupt).await)
    }

    fn row(&self, item: Queued, outcome: Outcome, patch_file: Option<String>) -> Row {
        let item_digest = digest_text(item.digest);
        let gates_digest = self.gates.digest.clone();
        let task_digest = self.recipe.digest.clone();
        Row { id: item.id, outcome, patch_file, item_digest, gates_digest, task_digest }
    }

    fn record(&self, row: &Row, state: &mut BatchState) -> Result<(), Stop> {
        state.results.add(row)?;
        state.item_index.mark_done(&row.id);
        self.reporter.stream("item", row);
        Ok(())
    }

    async fn interrupted(&self) -> Option<Stop> {
        self.interrupt.guard(async {}).await.err().map(Stop::Interrupted)
    }
}

fn refusal(outcome: &Outcome) -> Option<Stop> {
    match outcome.exit_code {
        2 => outcome.error.clone().map(Stop::Usage),
        5 => outcome.error.clone().map(Stop::Unenforceable),
        _ => None,
    }
}

/// A failure that every further item would meet.
fn reason_to_halt(outcome: &Outcome) -> Option<Stop> {
    if outcome.is_blocked {
        let error = outcome.error.as_ref()?;
        return Some(Stop::Blocked(format!("the batch is halted, and can be resumed: {error}")));
    }
    let limit = match outcome.stop_reason {
        StopReason::TokenBudgetExhausted => Limit::Tokens,
        StopReason::CostLimit => Limit::Cost,
        _ => return None,
    };
    Some(Stop::Limit(limit, outcome.error.clone()?))
}
