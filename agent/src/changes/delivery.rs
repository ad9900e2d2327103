//! The work before and after a run: a snapshot and a scratch copy, then the patch, the commit and
//! the files.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rune_sandbox::{Hint, Sandbox};

use super::snapshot::{Changes, Purpose, SharedSnapshot, Snapshot, unknown};
use super::stamp::TICK;
use super::warnings::Delivery;
use super::{Cancel, GRACE, Result, Spares, commit, off_thread, patch, to_its_end, worktree};
use crate::base::interrupt::Interrupt;
use crate::base::lock;
use crate::config::Config;
use crate::report::event::Events;
use crate::report::outcome::{Outcome, Stop};
use crate::report::output::Outputs;
use crate::report::trace::Trace;

/// After a signal, the run's work is worth more than a prompt result.
const PATCH_GRACE: Duration = Duration::from_secs(20);

/// A run that is over, and whose files are yet to be written.
struct Ended {
    outcome: Outcome,
    patch: Vec<u8>,
    /// Dropping it removes the scratch copy.
    worktree: Option<SharedSnapshot>,
}

impl From<Outcome> for Ended {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, patch: Vec::new(), worktree: None }
    }
}

/// `run` must have ended its processes, and let go of the snapshot, by the time that it returns.
/// With `spares`, a worktree is made from one of them, and joins them afterwards.
pub(crate) async fn around<F: Future<Output = Outcome>>(
    config: Config,
    spares: Option<Spares>,
    events: &Events,
    interrupt: &Interrupt,
    run: impl FnOnce(Config, Option<SharedSnapshot>) -> F,
) -> Outcome {
    let outputs = Outputs::prepare(&config);
    let can_write = config.can_write_workspace();
    if !can_write && (config.patch.is_some() || config.commit) {
        let advice = Hint::WRITE.as_advice(config.origins.wording);
        events.warn(format!(
            "nothing in the workspace is writable, so there will be no changes; {advice}"
        ));
    }
    let Ended { mut outcome, patch, worktree } = match &outputs {
        Err(stop) => Outcome::stopped(stop).into(),
        Ok(_) if !can_write && config.conversation.is_none() => run(config, None).await.into(),
        Ok(_) => watch(config, spares.clone(), events, interrupt, run).await,
    };
    outcome.warnings.extend(events.take_ledger().warnings);
    for text in outcome.changed_files.iter_mut().chain(&mut outcome.error) {
        events.secrets().redact_in_place(text);
    }
    if let Ok(outputs) = outputs {
        outputs.write(&patch, &mut outcome);
    }
    // Last, since removing a large copy can take longer than a signal allows.
    if let Some(worktree) = worktree
        && off_thread(interrupt, move |_| retire(worktree, spares)).await.is_err()
    {
        events.warn("there was no time to remove all of the worktree from TMPDIR");
    }
    outcome
}

fn retire(worktree: SharedSnapshot, spares: Option<Spares>) {
    if let Some((replica, spares)) = lock(&worktree).replica.take().zip(spares) {
        spares.keep(replica);
    }
}

fn wants_patch(config: &Config) -> bool {
    config.patch.is_some() || config.output_dir.is_some()
}

/// Whether the run delivers its changes, and not only their names.
pub(super) fn wants_contents(config: &Config) -> bool {
    wants_patch(config) || config.commit
}

/// Whether the run's work would be lost or misplaced without a snapshot.
fn needs_snapshot(config: &Config) -> bool {
    wants_contents(config) || config.worktree || config.conversation.is_some()
}

async fn watch<F: Future<Output = Outcome>>(
    config: Config,
    spares: Option<Spares>,
    events: &Events,
    interrupt: &Interrupt,
    run: impl FnOnce(Config, Option<SharedSnapshot>) -> F,
) -> Ended {
    let settings = config.clone();
    let log = events.clone();
    let begun = off_thread(interrupt, move |cancel| begin(settings, spares.as_ref(), &log, cancel));
    let begun = begun.await.map_err(unknown).flatten();
    let (snapshot, settings) = match interrupt.guard(async { begun }).await {
        Ok(Ok(begun)) => begun,
        Ok(Err(stop)) if needs_snapshot(&config) => return Outcome::stopped(&stop).into(),
        Ok(Err(stop)) => {
            if matches!(stop, Stop::Failed(_) | Stop::Blocked(_)) {
                events
                    .warn(format!("{stop}; `changed_files` lists only what the file tools wrote"));
            }
            return run(config, None).await.into();
        }
        Err(signal) => return Outcome::stopped(&Stop::Interrupted(signal)).into(),
    };
    let snapshot = Arc::new(Mutex::new(snapshot));
    let mut outcome = run(settings, Some(snapshot.clone())).await;
    let mut ended = Ended::from(outcome.clone());
    let events = events.clone();
    let grace = if wants_contents(&config) { PATCH_GRACE } else { GRACE / 2 };
    let ending = to_its_end(interrupt, grace, move |cancel| {
        let finished = finish(&lock(&snapshot), &config, &mut ended, &events, cancel);
        match finished {
            Err(stop) if needs_snapshot(&config) => ended.outcome.add_failure(&stop),
            Err(stop) => events.warn(stop.to_string()),
            Ok(()) => {}
        }
        if config.worktree {
            ended.worktree = Some(snapshot);
        }
        ended
    });
    ending.await.unwrap_or_else(|error| {
        outcome.add_failure(&unknown(error));
        outcome.into()
    })
}

/// Returns the settings to run with.
fn begin(
    mut config: Config,
    spares: Option<&Spares>,
    events: &Events,
    cancel: &Cancel,
) -> Result<(Snapshot, Config), Stop> {
    let sandbox = Sandbox::new(config.sandbox_policy())?;
    // A conversation checks later, when it knows whether the branch is its own.
    if config.commit && config.conversation.is_none() {
        commit::check_early(&sandbox, &config, None)?;
    }
    let saves_changes = config.conversation.is_some() && config.can_write_workspace();
    let purpose =
        if wants_contents(&config) || saves_changes { Purpose::Contents } else { Purpose::Names };
    let mut snapshot = Snapshot::of(sandbox, purpose, cancel).map_err(unknown)?;
    if let Some(file) = &config.conversation {
        snapshot.pass_over(file);
    }
    if config.worktree {
        let entered = worktree::enter(&mut snapshot, &mut config, spares, events, cancel);
        entered.map_err(|error| error.stop(Stop::Usage, "can't make the worktree"))?;
    }
    if config.verify.is_some() && purpose == Purpose::Contents {
        // The run's ignored files are told from older ones by their times alone.
        std::thread::sleep(TICK);
    }
    Ok((snapshot, config))
}

fn finish(
    snapshot: &Snapshot,
    config: &Config,
    ended: &mut Ended,
    events: &Events,
    cancel: &Cancel,
) -> Result<(), Stop> {
    let Ended { outcome, patch, .. } = ended;
    let mut changes = snapshot.changes(cancel).map_err(unknown)?;
    let own = OwnFiles::of(config, &outcome.run_id);
    changes.list.retain(|change| !own.has(&change.path));
    list_changed_files(&changes, &mut outcome.changed_files);
    if wants_patch(config) {
        let rendered = patch::render(&changes, patch::Style::ToApply, cancel);
        *patch = rendered.map_err(|error| error.stop(Stop::Failed, "can't make the patch"))?;
        outcome.base_commit = snapshot.head.map(|id| id.to_string());
    }
    let commits = config.commit && outcome.exit_code == 0;
    if config.worktree && !commits && !wants_patch(config) && !changes.list.is_empty() {
        events.warn(format!(
            "the worktree is removed, and this run's changes with it; {} keeps them",
            config.setting("patch")
        ));
    }
    let mut commit = None;
    if commits && !changes.list.is_empty() {
        match commit::commit(&changes, config, outcome, events, cancel) {
            Ok(made) => commit = made,
            Err(error) => outcome.add_failure(&error.stop(Stop::Failed, "can't commit")),
        }
    }
    let is_own = |path: &Path| own.has(path);
    let patch = wants_patch(config).then_some(&patch[..]);
    Delivery { changes: &changes, config, outcome, commit, patch, is_own: &is_own, events }.warn();
    Ok(())
}

/// `files` starts as what the file tools wrote. They also know of what the snapshot passes over:
/// ignored files, and those outside.
fn list_changed_files(changes: &Changes, files: &mut Vec<String>) {
    let snapshot = changes.snapshot;
    files.retain(|path| !snapshot.tree.has(path) && snapshot.root.join(path).exists());
    files.extend(changes.list.iter().map(|change| change.path.to_string_lossy().into_owned()));
    files.sort_unstable();
    files.dedup();
}

/// Rune's own log, recording, trace or conversation may lie in the workspace.
pub(super) struct OwnFiles {
    checkout: PathBuf,
    identities: Vec<(u64, u64)>,
}

impl OwnFiles {
    pub(super) fn of(config: &Config, run_id: &str) -> Self {
        let streams = ["/proc/self/fd/1", "/proc/self/fd/2"].map(|path| Some(path.into()));
        let named =
            [config.record.clone(), config.conversation.clone(), Trace::path(config, run_id)];
        let paths = streams.into_iter().chain(named).flatten();
        let identities = paths.filter_map(|path: PathBuf| identity(path.metadata())).collect();
        Self { checkout: config.checkout().into(), identities }
    }

    /// `path` starts at the workspace.
    pub(super) fn has(&self, path: &Path) -> bool {
        let found = identity(self.checkout.join(path).symlink_metadata());
        found.is_some_and(|file| self.identities.contains(&file))
    }
}

fn identity(found: io::Result<Metadata>) -> Option<(u64, u64)> {
    found.ok().map(|found| (found.dev(), found.ino()))
}
