//! A conversation with its model, tools and sandbox: how it is put together, and how a run starts and ends.

use std::sync::Arc;

use rune_sandbox::{Command, Sandbox};

use crate::config::Config;
use crate::conversation::Conversation;
use crate::event::{Event, Events, Observer};
use crate::gate::{Approver, Gate, NobodyToAsk};
use crate::interrupt::Interrupt;
use crate::limits::{self, Meter};
use crate::model::Model;
use crate::outcome::{Outcome, Stop};
use crate::prompt::system_prompt;
use crate::provider::Connections;
use crate::run::Run;
use crate::secrets::Secrets;
use crate::task::{Input, Intake, Task};
use crate::tools::Workbench;

/// What a front end gives the core.
#[derive(Clone)]
#[non_exhaustive]
pub struct Frontend {
    pub observer: Observer,
    pub approver: Arc<dyn Approver>,
    /// A front end with many runs gives each a clone of the same.
    pub connections: Connections,
}

impl Frontend {
    /// A front end with nobody to ask.
    pub fn unattended(observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            approver: Arc::new(NobodyToAsk),
            connections: Connections::default(),
        }
    }
}

/// One task from start to end, in a conversation of its own.
pub async fn run(config: Config, task: Task, frontend: Frontend, interrupt: &Interrupt) -> Outcome {
    let secrets = Secrets::known_to(&config);
    let events = Events::new(frontend.observer, secrets.clone());
    config.warnings().iter().for_each(|warning| events.warn(warning));
    match Agent::new(config, events.clone(), frontend.approver, &frontend.connections) {
        Ok(mut agent) => agent.run(task, interrupt).await,
        Err(stop) => conclude(Outcome::blank(), Err(stop), &events),
    }
}

pub(crate) struct Agent {
    pub(crate) model: Arc<Model>,
    pub(crate) gate: Gate,
    pub(crate) system: String,
    pub(crate) history: Conversation,
}

impl Agent {
    fn new(
        config: Config,
        events: Events,
        approver: Arc<dyn Approver>,
        connections: &Connections,
    ) -> Result<Self, Stop> {
        let sandbox = Arc::new(Sandbox::new(config.sandbox_policy())?);
        sandbox.warnings().into_iter().for_each(|warning| events.warn(warning));
        let model = Arc::new(Model::new(&config, events.secrets(), connections)?);
        let gate = Gate::new(Workbench { config: Arc::new(config), sandbox, events }, approver);
        gate.warn_of_unknown_tools();
        let system = system_prompt(&gate.bench.config, gate.bench.sandbox.policy(), gate.offered());
        Ok(Self { model, gate, system, history: Conversation::default() })
    }

    async fn run(&mut self, task: Task, interrupt: &Interrupt) -> Outcome {
        let bench = self.gate.bench.clone();
        let mut outcome = Outcome::blank();
        let mut meter = Meter::start(&bench.config);
        let work = limits::until(meter.deadline, async {
            self.begin(task, &outcome.run_id).await?;
            Run { agent: self, meter: &mut meter }.until_answered().await
        });
        let end = interrupt.guard(work).await.unwrap_or_else(|signal| Err(Stop::Interrupted(signal)));
        self.history.close_open_calls();

        outcome.provider = Some(self.model.provider_name());
        outcome.model = Some(meter.model.unwrap_or_else(|| self.model.name().into()));
        (outcome.steps, outcome.tokens, outcome.usage) = (meter.steps, meter.usage.tokens(), meter.usage);
        outcome.duration_ms = meter.started.elapsed().as_millis() as u64;
        outcome.sandbox = bench.sandbox.report();
        conclude(outcome, end, &bench.events)
    }

    /// Everything before the first model call.
    async fn begin(&mut self, mut task: Task, run_id: &str) -> Result<(), Stop> {
        let bench = &self.gate.bench;
        let mut intake = Intake::new(bench);
        let prompt = intake.prompt(task.prompt).await?;
        if self.gate.offers("execute_cmd") || !bench.config.pre_commands.is_empty() {
            bench.prepare_sandbox().await?;
        }
        bench.events.emit(Event::Started {
            run_id: run_id.into(),
            provider: self.model.provider_name(),
            model: self.model.name().into(),
            workspace: bench.config.workspace.display().to_string(),
            tools: self.gate.offered().iter().map(|tool| tool.name.clone()).collect(),
        });
        for line in &bench.config.pre_commands {
            task.context.push(run_pre_command(bench, line).await?);
        }
        let message = intake.message(&prompt, task.context, task.images).await?;
        self.history.begin_task(message);
        Ok(())
    }
}

/// The user wrote these, so they need no entry in `allowed_commands`. The sandbox holds all the same.
async fn run_pre_command(bench: &Workbench, line: &str) -> Result<Input, Stop> {
    let ran = bench.run_command(Command::shell(line), bench.config.timeout_secs).await?;
    ran.denials.iter().for_each(|denial| bench.events.deny("pre_commands", denial));
    bench.events.emit(Event::Command {
        line: line.into(),
        succeeded: !ran.is_error,
        output: ran.text.clone(),
    });
    if ran.is_error {
        let status = ran.text.lines().next().unwrap_or_default();
        return Err(Stop::Failed(format!("the pre-command `{line}` failed: {status}")));
    }
    Ok(Input::text(bench.secrets().redact(line), ran.text))
}

fn conclude(mut outcome: Outcome, end: Result<String, Stop>, events: &Events) -> Outcome {
    match end {
        Ok(answer) => outcome.answer = Some(answer),
        Err(stop) => outcome.fail(&stop),
    }
    for text in [&mut outcome.answer, &mut outcome.error, &mut outcome.model].into_iter().flatten() {
        events.secrets().redact_in_place(text);
    }
    let ledger = events.take_ledger();
    outcome.tools_used = ledger.tools_used;
    outcome.denials = ledger.denials;
    outcome.changed_files = ledger.changed_files.into_iter().collect();
    outcome.warnings = ledger.warnings;
    outcome
}
