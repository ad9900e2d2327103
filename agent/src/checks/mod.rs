//! What happens once the model says that it is done: the schema, `verify`, `fail_if` and
//! `fail_on_denial`.

mod schema;

use serde_json::Value;

pub(crate) use schema::Schema;

use crate::base::lenient;
use crate::config::{Config, ConfigError};
use crate::report::event::{Event, Events};
use crate::report::outcome::Stop;
use crate::tool::{Bound, ToolContext};

const MAX_REPAIRS: u32 = 2;

/// A caller's own check of a structured answer. It gives what the model should mend, if anything.
pub type AnswerReview = Box<dyn Fn(&Value) -> Option<String> + Send + Sync>;

/// Read before the first model call, so that a mistake costs nothing and the model can't edit the
/// schema.
pub(crate) fn load_schema(config: &Config, events: &Events) -> Result<Option<Schema>, ConfigError> {
    if config.fail_if.is_some() && config.output_schema.is_none() {
        return Err(ConfigError(
            "`fail_if` tests a structured answer, so it needs `output_schema`".into(),
        ));
    }
    let Some(setting) = &config.output_schema else { return Ok(None) };
    let schema = Schema::load(setting, config)?;
    let fields = schema.fields();
    // Only a warning: the prompt may ask for a field that the schema leaves open.
    if let Some(field) = config.fail_if.as_ref().and_then(|gate| gate.leading_field())
        && !fields.contains(&field)
        && let Some(nearest) = lenient::nearest(field, fields)
    {
        events.warn(format!(
            "`fail_if` reads `.{field}`, which is not in the output schema, so the gate may never \
             fail; the nearest field is `{nearest}`"
        ));
    }
    Ok(Some(schema))
}

/// The answer that a run ends on.
pub(crate) struct Answer {
    pub(crate) text: String,
    pub(crate) output: Option<Value>,
    /// Why a gate turned it down.
    pub(crate) objection: Option<String>,
}

pub(crate) enum Verdict {
    Final(Answer),
    /// The model goes on, with this message.
    SendBack(String),
}

/// Judges one run's answers, and counts how often they were sent back.
#[derive(Default)]
pub(crate) struct Judge {
    review: Option<AnswerReview>,
    repairs: u32,
    reviews: u32,
    verify_rounds: u32,
    /// The latest answer that only `review` found fault with.
    passable: Option<(String, Value)>,
}

impl Judge {
    pub(crate) fn new(review: Option<AnswerReview>) -> Self {
        Self { review, ..Self::default() }
    }

    /// An answer that would have done is not lost because no better one came.
    pub(crate) async fn fall_back(
        &mut self,
        stop: Stop,
        ctx: &ToolContext,
    ) -> Result<Answer, Stop> {
        let Some((text, output)) = self.passable.take() else { return Err(stop) };
        let objection = match verify(ctx).await? {
            Some(failure) => Some(failure.objection()),
            None => other_objection(Some(&output), ctx).await,
        };
        Ok(Answer { text, output: Some(output), objection })
    }

    pub(crate) fn is_repairing(&self) -> bool {
        self.repairs > 0
    }

    pub(crate) async fn judge(
        &mut self,
        reply: String,
        schema: Option<&Schema>,
        ctx: &ToolContext,
    ) -> Result<Verdict, Stop> {
        let (text, output) = match schema.map(|schema| schema.check(&reply)) {
            None => (reply, None),
            Some(Ok((text, output))) => (text.to_owned(), Some(output)),
            Some(Err(problem)) => return self.ask_for_repair(reply, &problem, ctx),
        };
        self.repairs = 0;
        self.passable = None;
        if let (Some(review), Some(output)) = (&self.review, &output)
            && self.reviews < MAX_REPAIRS
            && let Some(reason) = review(output)
        {
            self.reviews += 1;
            self.passable = Some((text.clone(), output.clone()));
            ctx.events.emit(Event::Rejected { answer: text, reason: reason.clone() });
            return Ok(Verdict::SendBack(format!("{reason}\nGive your whole answer again.")));
        }
        let objection = match verify(ctx).await? {
            None => other_objection(output.as_ref(), ctx).await,
            Some(Failure { line, report }) if self.verify_rounds < ctx.config.verify_rounds => {
                self.verify_rounds += 1;
                ctx.events.emit(Event::Rejected {
                    answer: text,
                    reason: "the verify command failed".into(),
                });
                ctx.note_shown(&report);
                let advice = "Mend the cause, not the check, and answer again.";
                return Ok(Verdict::SendBack(format!(
                    "The work is not done: `{line}` failed. {advice}\n\n{report}"
                )));
            }
            Some(failure) => Some(failure.objection()),
        };
        Ok(Verdict::Final(Answer { text, output, objection }))
    }

    fn ask_for_repair(
        &mut self,
        answer: String,
        problem: &str,
        ctx: &ToolContext,
    ) -> Result<Verdict, Stop> {
        let reason = format!("the answer doesn't meet the output schema: {problem}");
        ctx.events.emit(Event::Rejected { answer, reason: reason.clone() });
        if self.repairs == MAX_REPAIRS {
            return Err(Stop::Failed(format!("after {MAX_REPAIRS} repairs, {reason}")));
        }
        self.repairs += 1;
        let advice = "Answer again with one JSON value that meets it, and nothing else.";
        Ok(Verdict::SendBack(format!(
            "Your answer doesn't meet the JSON Schema: {problem}\n{advice}"
        )))
    }
}

/// The `verify` command that failed, and the report on it.
pub(crate) struct Failure {
    line: String,
    report: String,
}

impl Failure {
    pub(crate) fn objection(&self) -> String {
        let status = self.report.lines().next().unwrap_or_default();
        format!("verify: `{}` failed: {status}", self.line)
    }
}

pub(crate) async fn verify(ctx: &ToolContext) -> Result<Option<Failure>, Stop> {
    let Some(line) = &ctx.config.verify else { return Ok(None) };
    ctx.events.emit(Event::Verifying { line: line.clone() });
    let bound = Bound::set_by("verify_timeout_secs", ctx.config.verify_timeout_secs);
    let ran = ctx.run_users_command("verify", line, bound).await?;
    Ok(ran.is_error.then(|| Failure { line: ctx.secrets().redact(line).into(), report: ran.text }))
}

async fn other_objection(output: Option<&Value>, ctx: &ToolContext) -> Option<String> {
    if let (Some(gate), Some(output)) = (&ctx.config.fail_if, output)
        && let Some(objection) = gate.objection(output).await
    {
        return Some(objection);
    }
    denial_objection(ctx)
}

/// Why `fail_on_denial` fails the run, if it does.
pub(crate) fn denial_objection(ctx: &ToolContext) -> Option<String> {
    if !ctx.config.fail_on_denial {
        return None;
    }
    let denial = ctx.events.first_denial()?;
    Some(format!("fail_on_denial: {} was denied (to allow it: {})", denial.target, denial.fix))
}
