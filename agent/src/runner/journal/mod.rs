//! Saves a run, step by step, in the file that `conversation` names.

mod entry;
mod file;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rune_sandbox::{Access, Sandbox};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub(super) use entry::{Past, SavedTask, Spent};

use self::entry::Entry;
use self::file::ConversationFile;
use crate::base::interrupt::Interrupt;
use crate::base::tool_info::EXECUTE_CMD;
use crate::changes::{self, Note, SharedSnapshot, Spares, Tracker};
use crate::config::Config;
use crate::report::event::Events;
use crate::report::outcome::{Outcome, Stop, StopReason};
use crate::report::output::{OutputFile, Outputs};
use crate::runner::agent::Agent;
use crate::runner::limits::Meter;

/// Its clones are the same journal.
#[derive(Clone)]
pub(crate) struct Journal(Arc<Mutex<Saver>>);

pub(super) struct Saver {
    /// As the user gave it.
    pub(super) path: PathBuf,
    file: ConversationFile,
    events: Events,
    /// What the file held, and the workspace as this run found it. Both wait for the task to begin.
    pub(super) past: Past,
    pub(super) snapshot: Option<SharedSnapshot>,
    /// Set from then until the run's last process has ended.
    tracker: Option<Tracker>,
    stage: Stage,
    pending: Vec<Entry>,
    noted: Noted,
    /// Whether files may have changed since the last look.
    must_look: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Nothing is written: the task has not begun, or a write has failed.
    Idle,
    /// A task that has cost nothing and changed nothing leaves no trace, so it binds no later run.
    NothingToLose,
    Saving,
}

/// What the file and the pending entries say already.
#[derive(Default)]
struct Noted {
    spent: Spent,
    is_busy: bool,
    had_jobs: bool,
    tools_used: usize,
    denials: usize,
    written: BTreeSet<String>,
}

/// Like [`changes::around`], with a journal if the settings ask for one.
pub(super) async fn around<F: Future<Output = Outcome>>(
    mut config: Config,
    spares: Option<Spares>,
    events: &Events,
    interrupt: &Interrupt,
    run: impl FnOnce(Config, Option<Journal>) -> F,
) -> Outcome {
    let Some(path) = config.conversation.clone() else {
        return changes::around(config, spares, events, interrupt, |config, _| run(config, None))
            .await;
    };
    let opened = interrupt.guard(Journal::open(&path, &mut config, events)).await;
    let journal = match opened.map_err(Stop::Interrupted).flatten() {
        Ok(journal) => journal,
        Err(stop) => {
            let mut outcome = Outcome::stopped(&stop);
            outcome.warnings = events.take_ledger().warnings;
            Outputs::write_if_missing(&config, &mut outcome);
            return outcome;
        }
    };
    let saved_run = |config, snapshot| async {
        journal.lock().await.snapshot = snapshot;
        let mut outcome = run(config, Some(journal.clone())).await;
        if let Err(stop) = journal.with(Saver::settle).await {
            outcome.add_failure(&stop);
        }
        outcome
    };
    let mut outcome = changes::around(config, spares, events, interrupt, saved_run).await;
    if matches!(outcome.stop_reason, StopReason::FinalAnswer | StopReason::GaveUp) {
        let commit = outcome.commit.clone();
        if let Err(stop) = journal.with(|saver| saver.finish(commit)).await {
            events.warn(stop.to_string());
        }
    }
    outcome.warnings.extend(events.take_ledger().warnings);
    outcome
}

impl Journal {
    /// Reads and locks the file, and closes it to the run under `config`.
    async fn open(path: &Path, config: &mut Config, events: &Events) -> Result<Self, Stop> {
        let unusable = |error: io::Error| {
            Stop::Usage(format!("can't use the conversation {}: {error}", path.display()))
        };
        let place = OutputFile::prepare(path, config)?.into_path();
        let real = place.clone();
        let read = tokio::task::spawn_blocking(move || {
            let mut past = Past::default();
            ConversationFile::open(&real, |entry| past.add(entry)).map(|file| (file, past))
        });
        let (file, past) = read.await.map_err(io::Error::other).flatten().map_err(unusable)?;
        if can_close(&place, config).await? {
            config.origins.files_with_keys.push(place.clone());
        } else {
            events.warn(format!(
                "the conversation {} lies in a writable folder, which takes a mount namespace to \
                 close: the model can read it, and Rune undoes any change to it; keep it outside, \
                 or use {}",
                path.display(),
                config.setting("worktree")
            ));
        }
        config.conversation = Some(place);
        Ok(Self(Arc::new(Mutex::new(Saver {
            path: path.into(),
            file,
            events: events.clone(),
            past,
            snapshot: None,
            tracker: None,
            stage: Stage::Idle,
            pending: Vec::new(),
            noted: Noted::default(),
            must_look: true,
        }))))
    }

    pub(super) async fn lock(&self) -> OwnedMutexGuard<Saver> {
        self.0.clone().lock_owned().await
    }

    /// Does file work on another thread. Once it has begun it goes on, and later work waits for it.
    pub(super) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Saver) -> Result<T, Stop> + Send + 'static,
    ) -> Result<T, Stop> {
        off_thread(self.lock().await, work).await
    }
}

async fn off_thread<T: Send + 'static>(
    mut saver: OwnedMutexGuard<Saver>,
    work: impl FnOnce(&mut Saver) -> Result<T, Stop> + Send + 'static,
) -> Result<T, Stop> {
    let done = tokio::task::spawn_blocking(move || work(&mut saver)).await;
    done.unwrap_or_else(|error| Err(Stop::Failed(error.to_string())))
}

/// Without mounts, closing a file in a writable folder keeps commands from adding or removing any
/// entry in the folders above it, and little work can do without that.
async fn can_close(file: &Path, config: &Config) -> Result<bool, Stop> {
    let runs_commands = config.policy.offers(EXECUTE_CMD.name).is_ok()
        || config.verify.is_some()
        || !config.pre_commands.is_empty();
    if !runs_commands || config.worktree && file.starts_with(&config.workspace) {
        return Ok(true);
    }
    let sandbox = Sandbox::new(config.sandbox_policy())?;
    if sandbox.policy().unrestricted || sandbox.check_path(file, Access::Write).is_err() {
        return Ok(true);
    }
    // The run itself says what else the host lacks.
    let _ = sandbox.prepare().await;
    Ok(sandbox.findings().iter().any(|it| it.name == "namespaces" && it.available))
}

impl Agent {
    /// Adds all that has happened since the last save to the conversation's file, if there is one.
    pub(super) async fn save(&mut self, meter: &Meter) -> Result<(), Stop> {
        let Some(journal) = &self.journal else { return Ok(()) };
        let mut saver = journal.lock().await;
        let secrets = self.dispatcher.ctx.secrets();
        for edit in self.history.take_edits() {
            saver.pending.push(Entry::History(edit.redacted(secrets)));
        }
        saver.note_spent(Spent {
            steps: meter.all_steps().try_into().unwrap_or(u32::MAX),
            usage: meter.account.usage(),
            model: meter.model.as_deref().map(|model| secrets.redact(model).into()),
        });
        let has_jobs = self.dispatcher.ctx.jobs.any_running();
        if has_jobs && !std::mem::replace(&mut saver.noted.had_jobs, true) {
            saver.pending.push(Entry::Job);
        }
        let is_busy =
            has_jobs || !self.history.open_calls().is_empty() || self.history.answer().is_some();
        off_thread(saver, move |saver| saver.save(is_busy)).await
    }
}

impl Saver {
    /// Starts to save a new task.
    pub(super) fn begin_task(&mut self, prompt: String, tracker: Tracker, notes: Vec<Note>) {
        self.pending.push(Entry::Task(prompt));
        self.begin(Stage::NothingToLose, tracker, notes);
    }

    /// Goes on saving the file's last task, whose record becomes this run's.
    pub(super) fn continue_task(&mut self, task: SavedTask, tracker: Tracker, notes: Vec<Note>) {
        let SavedTask { spent, ledger: earlier, .. } = task;
        self.noted.spent = spent;
        self.noted.tools_used = earlier.tools_used.len();
        self.noted.denials = earlier.denials.len();
        self.noted.written = earlier.changed_files.clone();
        self.events.ledger().put_first(earlier);
        self.begin(Stage::Saving, tracker, notes);
    }

    fn begin(&mut self, stage: Stage, tracker: Tracker, notes: Vec<Note>) {
        self.pending.extend(notes.into_iter().map(Entry::Workspace));
        self.noted.is_busy = std::mem::take(&mut self.past).was_busy;
        self.tracker = Some(tracker);
        self.stage = stage;
    }

    pub(super) fn note_input(&mut self, digest: String) {
        self.pending.push(Entry::Input(digest));
    }

    fn note_spent(&mut self, spent: Spent) {
        if spent != self.noted.spent {
            self.pending.push(Entry::Spent(spent.clone()));
            self.noted.spent = spent;
        }
    }

    fn note_ledger(&mut self) {
        let Self { events, noted, pending, .. } = self;
        let ledger = events.ledger();
        pending.extend(ledger.tools_used.iter().skip(noted.tools_used).cloned().map(Entry::Used));
        pending.extend(ledger.denials.iter().skip(noted.denials).cloned().map(Entry::Denial));
        noted.tools_used = ledger.tools_used.len();
        noted.denials = ledger.denials.len();
        for path in &ledger.changed_files {
            if noted.written.insert(path.clone()) {
                pending.push(Entry::Wrote(path.clone()));
            }
        }
    }

    /// A result and the changes that came with it share a line, so the two never disagree.
    fn save(&mut self, is_busy: bool) -> Result<(), Stop> {
        self.note_ledger();
        if std::mem::replace(&mut self.must_look, is_busy)
            && let Some(tracker) = &mut self.tracker
        {
            let notes = tracker.look(self.file.room_for_files());
            // A result without its changes would mislead the next run.
            let notes = notes.inspect_err(|_| self.stage = Stage::Idle)?;
            self.pending.extend(notes.into_iter().map(Entry::Workspace));
        }
        if std::mem::replace(&mut self.noted.is_busy, is_busy) != is_busy {
            self.pending.push(Entry::Busy(is_busy));
        }
        self.write()
    }

    /// For a run whose processes have all ended.
    fn settle(&mut self) -> Result<(), Stop> {
        let saved = self.save(false);
        self.tracker = None;
        self.snapshot = None;
        saved
    }

    fn finish(&mut self, commit: Option<String>) -> Result<(), Stop> {
        self.pending.extend(commit.map(|commit| Entry::Workspace(Note::Commit(commit))));
        self.pending.push(Entry::Finished);
        self.write()
    }

    fn write(&mut self) -> Result<(), Stop> {
        let is_work = |entry: &Entry| matches!(entry, Entry::Workspace(Note::File(_)));
        if self.stage == Stage::NothingToLose
            && (self.noted.spent.steps > 0 || self.pending.iter().any(is_work))
        {
            self.stage = Stage::Saving;
        }
        if self.stage != Stage::Saving || self.pending.is_empty() {
            return Ok(());
        }
        self.append().map_err(|error| {
            self.stage = Stage::Idle;
            let path = self.path.display();
            Stop::Failed(format!("can't save the conversation {path}: {error}")).caused_by(&error)
        })
    }

    fn append(&mut self) -> io::Result<()> {
        if self.file.put_back()? {
            let path = self.path.display();
            self.events
                .warn(format!("the conversation {path} was changed or removed, and is put back"));
        }
        self.file.append(&std::mem::take(&mut self.pending))
    }
}
