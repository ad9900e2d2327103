//! A conversation with its model, tools and sandbox: how it is put together, and how a run starts
//! and ends.

use std::sync::Arc;

use crate::base::interrupt::Interrupt;
use crate::base::message::{Message, ToolSpec};
use crate::checks::{self, Answer, Judge, Schema, Verdict};
use crate::config::Config;
use crate::dispatch::Dispatcher;
use crate::extend::hooks::StopHooks;
use crate::extend::mcp::McpServer;
use crate::extend::skills::Skill;
use crate::model::Model;
use crate::model::conversation::Conversation;
use crate::report::event::Events;
use crate::report::outcome::{Outcome, Stop};
use crate::report::trace::Trace;
use crate::runner::compact::Trigger;
use crate::runner::diff::Before;
use crate::runner::extensions::{Extensions, Places};
use crate::runner::frontend::{Frontend, HistoryCallback};
use crate::runner::journal::{self, Journal};
use crate::runner::limits::{self, Account, Meter};
use crate::runner::prompt::system_prompt;
use crate::runner::run::Run;
use crate::runner::task::Task;
use crate::tool::ToolContext;

/// One task from start to end, in a conversation of its own.
pub async fn run(config: Config, task: Task, frontend: Frontend, interrupt: &Interrupt) -> Outcome {
    let events = frontend.events(&config);
    for lint in config.lints() {
        events.warn(lint);
    }
    let traced = Trace::is_wanted(&config).then(|| config.clone());
    let spares = frontend.shared.as_ref().map(|group| group.spares.clone());
    let converse = |config: Config, journal| async {
        let before = Before::take(&config, frontend.views.shows_diff(), interrupt).await;
        let outcome = match Agent::with_events(config, events.clone(), frontend) {
            Ok(agent) => Agent { has_one_turn: true, journal, ..agent }.run(task, interrupt).await,
            Err(stop) => conclude(Outcome::blank(), Err(stop), &events),
        };
        before.show_diff(&events, interrupt).await;
        outcome
    };
    let outcome = journal::around(config, spares, &events, interrupt, converse).await;
    if let Some(config) = traced
        && !events.is_tracing()
    {
        // The run ended before its trace began. It has an error already, which says more than this
        // one could.
        let _ = events.start_trace(&config, &outcome.run_id);
    }
    events.end_trace(&outcome);
    outcome
}

/// A conversation. Its settings are fixed: to change them, hand its history to a new one.
pub struct Agent {
    pub(crate) model: Arc<Model>,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) schema: Option<Schema>,
    /// Empty until the conversation is opened, and fixed from then on, as the dispatcher's tools
    /// are.
    pub(crate) system: String,
    pub(crate) history: Conversation,
    pub(crate) extensions: Extensions,
    budget: Option<Arc<Account>>,
    keeper: Option<HistoryCallback>,
    pub(super) journal: Option<Journal>,
    /// Then the model is not even shown the tools that its skills rule out, and [`run`] ends the
    /// trace.
    pub(super) has_one_turn: bool,
}

impl Agent {
    /// Finds every mistake in the settings, and starts nothing.
    pub fn new(config: Config, frontend: Frontend) -> Result<Self, Stop> {
        let events = frontend.events(&config);
        Self::with_events(config, events, frontend)
    }

    fn with_events(mut config: Config, events: Events, frontend: Frontend) -> Result<Self, Stop> {
        let places = Places::find(&mut config, &events);
        let mut dispatcher = frontend.dispatcher(config, events)?;
        let ToolContext { config, events, .. } = &dispatcher.ctx;
        let schema = checks::load_schema(config, events)?;
        let (model, budget) = match frontend.shared.clone() {
            Some(shared) => (shared.model_for(config)?, Some(shared.budget)),
            None => (Arc::new(Model::new(config, events.secrets(), &frontend.connections)?), None),
        };
        let extensions = Extensions::new(&places, &mut dispatcher, &frontend)?;
        Ok(Self {
            schema,
            budget,
            keeper: frontend.keeper,
            ..Self::assemble(model, dispatcher, extensions)
        })
    }

    pub(crate) fn assemble(
        model: Arc<Model>,
        dispatcher: Dispatcher,
        extensions: Extensions,
    ) -> Self {
        let (system, history) = (String::new(), Conversation::default());
        Self {
            model,
            dispatcher,
            schema: None,
            system,
            history,
            extensions,
            budget: None,
            keeper: None,
            journal: None,
            has_one_turn: false,
        }
    }

    /// A sub-agent's whole life. Its dispatcher is open already, and its report is for its parent
    /// to judge.
    pub(crate) async fn report_on(
        mut self,
        task: String,
        meter: &mut Meter,
    ) -> Result<String, Stop> {
        self.system = system_prompt(&self);
        self.history.begin_task(Message::user(task));
        let mut stop_hooks = StopHooks::of_sub_agent(self.config().agent().map(|(name, _)| name));
        loop {
            let report = Run { agent: &mut self, meter, is_repair: false }.until_answered().await?;
            match stop_hooks.review(&self.dispatcher.hooks, &report).await {
                Some(message) => self.history.push(Message::user(message)),
                None => return stop_hooks.objection.map_or(Ok(report), |why| Err(Stop::Gate(why))),
            }
        }
    }

    /// Goes on from an earlier conversation.
    pub fn with_history(mut self, mut history: Conversation) -> Self {
        history.forget_signed_reasoning();
        history.close_open_calls();
        if let Some(id) = &history.session {
            self.dispatcher.hooks.join(id);
        }
        for entry in history.entries() {
            self.dispatcher.ctx.marks.note_stored(&entry.text);
        }
        self.history = history;
        self
    }

    /// All that was said so far, secrets included.
    pub fn history(&self) -> &Conversation {
        &self.history
    }

    /// The settings that it was made with.
    pub fn config(&self) -> &Config {
        &self.dispatcher.ctx.config
    }

    /// The model is the first of its chain.
    pub fn provider_and_model(&self) -> (String, String) {
        (self.model.provider_name(), self.model.name().into())
    }

    /// In tokens: the setting, else what the provider lists, else what Rune knows of the model.
    pub fn context_window(&self) -> u64 {
        match self.model.client() {
            Some(client) => client.context_window(self.config()),
            None => self.config().model_window(),
        }
    }

    /// Summarises the older messages now, and says whether there were any.
    pub async fn compact(&mut self, interrupt: &Interrupt) -> Result<bool, Stop> {
        let meter = &mut Meter::start(self.config(), self.budget.clone());
        let mut run = Run { agent: self, meter, is_repair: false };
        let end = interrupt.guard(run.compact(Trigger::Manual)).await;
        self.hand_over_history();
        self.dispatcher.ctx.events.take_ledger();
        end.map_err(Stop::Interrupted)?
    }

    pub(crate) fn hand_over_history(&self) {
        if let Some(keeper) = &self.keeper {
            keeper(&self.history.redacted(self.dispatcher.ctx.secrets()));
        }
    }

    /// In order of precedence.
    pub fn skills(&self) -> &[Skill] {
        self.extensions.skills.all()
    }

    /// Complete once a task has begun.
    pub fn tools(&self) -> &[ToolSpec] {
        self.dispatcher.offered()
    }

    /// The configured MCP servers. They start with the first task, or with
    /// [`Self::start_mcp_servers`].
    pub fn mcp_servers(&self) -> Vec<McpServer> {
        self.dispatcher.servers.list(self.config())
    }

    /// Starts them ahead of the first task.
    pub async fn start_mcp_servers(&mut self) -> Result<(), Stop> {
        self.dispatcher.start_servers().await
    }

    /// One task. The limits count from here, and the conversation can go on however it ends.
    pub async fn run(&mut self, mut task: Task, interrupt: &Interrupt) -> Outcome {
        let ctx = self.dispatcher.ctx.clone();
        let mut outcome = Outcome::blank();
        let mut meter = Meter::start(&ctx.config, self.budget.clone());
        let judge = Judge::new(task.review_answer.take());
        let work = limits::until(meter.deadline, &ctx.config, async {
            ctx.events.start_trace(&ctx.config, &outcome.run_id)?;
            self.begin(task, &outcome.run_id, &mut meter).await?;
            if let Some(delegate) = &self.extensions.delegate {
                delegate.lend(self, &meter);
            }
            self.work(&mut meter, judge).await
        });
        let mut end =
            interrupt.guard(work).await.unwrap_or_else(|signal| Err(Stop::Interrupted(signal)));
        ctx.end_jobs().await;
        if self.has_one_turn
            && ctx.config.fail_on_denial
            && let Ok(Answer { objection: objection @ None, .. }) = &mut end
        {
            // Only once a server has ended are all its denials known.
            self.dispatcher.servers.close().await;
            *objection = checks::denial_objection(&ctx);
        }
        let saved = self.save(&meter).await;
        self.history.close_open_calls();
        self.hand_over_history();

        let model = meter.model.take().unwrap_or_else(|| self.model.name().into());
        outcome.provider = Some(self.model.provider_of(&model));
        outcome.model = Some(model);
        outcome.usage = meter.account.usage();
        outcome.steps = meter.all_steps();
        outcome.tokens = outcome.usage.tokens();
        outcome.duration_ms = meter.started.elapsed().as_millis() as u64;
        outcome.sandbox = ctx.sandbox.report();
        let mut outcome = conclude(outcome, end, &ctx.events);
        if let Err(stop) = saved {
            outcome.add_failure(&stop);
        }
        self.announce(&mut outcome, interrupt).await;
        if self.has_one_turn {
            self.close_after(&mut outcome, interrupt).await;
        } else {
            ctx.events.end_trace(&outcome);
        }
        outcome
    }

    /// Runs the loop until an answer is not sent back.
    async fn work(&mut self, meter: &mut Meter, mut judge: Judge) -> Result<Answer, Stop> {
        let mut stop_hooks = StopHooks::default();
        loop {
            let run = Run { agent: self, meter, is_repair: judge.is_repairing() };
            let answered = run.until_answered().await;
            // No job may change what the hooks and the gates are about to judge.
            self.dispatcher.ctx.end_jobs().await;
            self.dispatcher.servers.record_denials();
            self.dispatcher.ctx.sandbox.check_intact()?;
            let reply = match answered {
                Ok(reply) => reply,
                Err(stop @ Stop::GaveUp(_)) => return Err(stop),
                Err(stop) => return judge.fall_back(stop, &self.dispatcher.current()).await,
            };
            if let Some(message) = stop_hooks.review(&self.dispatcher.hooks, &reply).await {
                self.history.push(Message::user(message));
                continue;
            }
            match judge.judge(reply, self.schema.as_ref(), &self.dispatcher.current()).await? {
                Verdict::Final(answer) => {
                    return Ok(Answer {
                        objection: stop_hooks.objection.or(answer.objection),
                        ..answer
                    });
                }
                Verdict::SendBack(message) => self.history.push(Message::user(message)),
            }
        }
    }
}

fn conclude(mut outcome: Outcome, end: Result<Answer, Stop>, events: &Events) -> Outcome {
    match end {
        Ok(Answer { text, output, objection }) => {
            outcome.answer = Some(text);
            outcome.output = output;
            if let Some(reason) = objection {
                outcome.fail(&Stop::Gate(reason));
            }
        }
        Err(stop) => outcome.fail(&stop),
    }
    for text in [&mut outcome.answer, &mut outcome.error, &mut outcome.model].into_iter().flatten()
    {
        events.secrets().redact_in_place(text);
    }
    if let Some(output) = &mut outcome.output {
        events.secrets().redact_json(output);
    }
    let ledger = events.take_ledger();
    outcome.tools_used = ledger.tools_used;
    outcome.denials = ledger.denials;
    outcome.changed_files = ledger.changed_files.into_iter().collect();
    outcome.warnings = ledger.warnings;
    outcome
}
