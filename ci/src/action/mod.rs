//! `rune action`: one run as a step of GitHub Actions.

mod commands;
mod inputs;
mod outputs;
mod runner;
mod summary;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rune_agent::{Config, Interrupt, Log, Outcome, ProviderKind, Stop};

use crate::report::{Format, Reporter};
use commands::{Annotation, Level, Stream};

/// Shorter keys are placeholders such as `ollama`, and masking them would mangle the log.
const MIN_MASKED_BYTES: usize = 8;

pub struct Step {
    stream: Stream,
    reporter: Reporter,
    /// For the result, the answer and the patch.
    folder: PathBuf,
    config: Result<Config, Stop>,
}

impl Step {
    /// Reads the inputs and masks the keys. Everything that the step says goes to `stream`.
    pub fn new(stream: impl Write + Send + 'static) -> io::Result<Self> {
        let mut stream = Stream::new(stream);
        let reporter = Reporter::new(Format::Plain, io::sink(), Log::new(stream.clone(), false));
        let folder = runner::make_folder()?;
        let config = inputs::config().map_err(Stop::from).map(|mut config| {
            runner::close_files(&mut config, &folder);
            config
        });
        // Anywhere else, the command that masks a key would print it.
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            keys(config.as_ref().ok()).iter().for_each(|key| stream.mask(key));
        }
        Ok(Self { stream, reporter, folder, config })
    }

    pub fn config(&self) -> Option<&Config> {
        self.config.as_ref().ok()
    }

    /// Gives the exit status.
    pub async fn run(mut self, interrupt: &Interrupt) -> io::Result<u8> {
        let (patch, sarif) = (self.folder.join(outputs::PATCH), self.folder.join(outputs::SARIF));
        let token = commands::unguessable()?;
        self.stream.stop_commands(&token);
        let mut outcome = self.work(&patch, interrupt).await.unwrap_or_else(|stop| Outcome::stopped(&stop));
        let findings = Vec::new();
        outcome.warnings.extend(outputs::warnings(&outcome).collect::<Vec<_>>());
        let reports = [("patch-file", patch.as_path()), ("sarif-file", sarif.as_path())];
        if let Err(error) = self.publish(&outcome, &findings, &reports) {
            let problem = format!("can't set the step's outputs: {error}");
            match outcome.exit_code {
                0 => outcome.fail(&Stop::Failed(problem)),
                _ => outcome.warnings.push(problem),
            }
        }
        self.reporter.log().quote(outcome.answer.as_deref().unwrap_or_default());
        self.reporter.log().outcome(&outcome);
        self.stream.resume_commands(&token);
        self.stream.annotate(&annotations(&outcome, findings));
        Ok(outcome.exit_code)
    }

    async fn work(&self, patch: &Path, interrupt: &Interrupt) -> Result<Outcome, Stop> {
        let mut config = self.config.clone()?;
        config.patch = Some(patch.into());
        Ok(inputs::pipe()?.run(config, &self.reporter, interrupt).await)
    }

    fn publish(
        &self,
        outcome: &Outcome,
        findings: &[Annotation],
        reports: &[(&'static str, &Path)],
    ) -> io::Result<()> {
        runner::set_outputs(&outputs::gather(outcome, &self.folder, reports)?)?;
        let answer = outcome.answer.as_deref().unwrap_or_default();
        runner::add_summary(&summary::render(outcome, answer, findings, runner::room_in_summary()))
    }
}

/// Also when the settings don't load, and also the providers' own variables.
fn keys(config: Option<&Config>) -> Vec<String> {
    use ProviderKind::{Anthropic, Gemini, GithubCopilot, Openai, Openrouter};
    let variables = [Openai, Anthropic, Gemini, Openrouter, GithubCopilot].map(ProviderKind::key_variable);
    let ambient =
        variables.into_iter().flatten().chain(["RUNE_API_KEY"]).filter_map(|name| std::env::var(name).ok());
    let configured = config.and_then(|config| config.api_key.as_ref()).map(|key| key.expose().to_owned());
    let all = ambient.chain(configured).chain(inputs::input("api-key")).map(|key| key.trim().to_owned());
    let mut keys: Vec<_> = all.filter(|key| key.len() >= MIN_MASKED_BYTES).collect();
    keys.sort();
    keys.dedup();
    keys
}

/// Why the step failed comes first, then the findings, then what may explain a poor answer.
fn annotations(outcome: &Outcome, findings: Vec<Annotation>) -> Vec<Annotation> {
    let note = |level, message: String| Annotation { level, title: "Rune".into(), message, place: None };
    let error = outcome.error.iter().map(|error| note(Level::Error, error.clone()));
    let warnings = outcome.warnings.iter().map(|warning| note(Level::Warning, warning.clone()));
    let denials = outcome
        .denials
        .iter()
        .map(|denial| format!("denied: {} (to allow it: {})", denial.target, denial.fix));
    error.chain(findings).chain(warnings).chain(denials.map(|denial| note(Level::Notice, denial))).collect()
}
