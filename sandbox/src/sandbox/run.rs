//! Running one command, and following it meanwhile.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use super::Sandbox;
use crate::capture::Capture;
use crate::paths::{Kept, resolve};
use crate::protocol::{Job, STOP};
use crate::{Command, End, Error, Finished, News, Progress, Streams, symptoms};

/// How long a warden has to stop its command, before it is ended itself.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

impl Sandbox {
    /// Runs a command, whether or not the allowed commands list it. When its first process ends, so
    /// do all others.
    ///
    /// Dropping the future kills them too, and still restores the protected files.
    pub async fn run(&self, command: Command) -> Result<Finished, Error> {
        let progress = Progress::default();
        let end = self.execute(command, &progress, std::future::pending()).await?;
        let News { stdout, stderr, denials } = self.take_news(&progress);
        Ok(Finished { end, stdout, stderr, denials })
    }

    /// Like [`Self::run`], for a caller that reads the output meanwhile, with [`Self::take_news`].
    /// Other commands of this sandbox can reach the command's servers.
    pub async fn run_followed(&self, command: Command, progress: &Progress) -> Result<End, Error> {
        let order = async {
            progress.stopped().await;
            STOP
        };
        let overdue = async {
            progress.stopped().await;
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        tokio::select! {
            end = self.execute(command, progress, order) => end,
            () = overdue => Ok(End::Signalled(libc::SIGKILL)),
        }
    }

    /// What has come of a command since the last call. The limit on its output holds for each call.
    pub fn take_news(&self, progress: &Progress) -> News {
        let [stdout, stderr] = progress.take_output();
        // What a command that succeeded prints is likely data, such as the log of another build.
        let tells_of_tmp = |output| symptoms::shows_closed_tmp(output, &self.plan.rules);
        if self.closes_tmp()
            && (tells_of_tmp(&stderr) || (!progress.has_succeeded() && tells_of_tmp(&stdout)))
        {
            progress.denials.record(symptoms::tmp_denial());
        }
        for suspicion in progress.denials.suspicions() {
            if suspicion.is_confirmed_by(&stdout) || suspicion.is_confirmed_by(&stderr) {
                progress.denials.record(suspicion.denial());
            }
        }
        News { stdout, stderr, denials: progress.denials.take_new() }
    }

    async fn execute(
        &self,
        command: Command,
        progress: &Progress,
        order: impl Future<Output = u8>,
    ) -> Result<End, Error> {
        // Else the changed file would be kept as the one to put back.
        self.check_intact()?;
        let cwd = resolve(&self.plan.workspace.join(command.cwd.unwrap_or_default()));
        if !cwd.is_dir() {
            let why = format!("{} is not a folder", cwd.display());
            return Err(io::Error::new(io::ErrorKind::NotFound, why).into());
        }
        let mut env = command.env;
        for (_, value) in &mut env {
            *value = self.plan.conceal(value.as_str().into()).to_string_lossy().into();
        }
        let job = Job { program: command.program, cwd: cwd.into(), env, timeout: command.timeout };
        // Declared before the warden, so that on cancellation the processes are gone before the
        // files are restored.
        let mut kept = Kept::new(self.plan.rules.protected())?;
        let warden = self.pool.take(self.recipe()?).await?;
        let (mut stdout, mut stderr, streams) = open_streams(command.streams, progress)?;
        let read_both = async {
            tokio::join!(stdout.read(), stderr.read());
            std::future::pending().await
        };
        let denials = &progress.denials;
        let outcome = tokio::select! {
            outcome = warden.link.run(&job, streams, self.egress(), denials, order) => outcome?,
            never = read_both => never,
        };
        if outcome.clean {
            self.pool.put_back(warden);
        }
        stdout.finish();
        stderr.finish();
        for denial in
            kept.restore().inspect_err(|error| drop(self.breach.set(error.to_string())))?
        {
            denials.record_always(denial);
        }
        if outcome.end == End::Exited(0) {
            progress.note_success();
        }
        Ok(outcome.end)
    }
}

/// Returns the readers of both outputs, and the command's own streams.
fn open_streams(
    streams: Streams,
    progress: &Progress,
) -> io::Result<(Capture, Capture, Vec<OwnedFd>)> {
    let given = match streams {
        Streams::Capture { limit } => {
            let (stdout, out) = Capture::new(&progress.stdout, limit)?;
            let (stderr, err) = Capture::new(&progress.stderr, limit)?;
            return Ok((stdout, stderr, vec![out, err]));
        }
        Streams::Inherit => [
            io::stdin().as_fd().try_clone_to_owned()?,
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ],
        Streams::Given { stdin, stdout, stderr } => [stdin, stdout, stderr],
    };
    Ok((Capture::default(), Capture::default(), given.into()))
}
