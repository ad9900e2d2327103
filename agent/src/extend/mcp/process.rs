//! A stdio server's process.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use rune_sandbox::{Command, Program, Progress, Sandbox};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::lines::Lines;
use crate::base::secrets::Secrets;
use crate::base::template;
use crate::base::text;
use crate::config::mcp::McpConfig;
use crate::extend::programs::Pipes;
use crate::report::event::Events;
use crate::tool::ToolContext;

/// All that a server outside the sandbox gets of Rune's environment.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
const SHOWN_STDERR_BYTES: usize = 600;

#[derive(Default)]
struct Status {
    stderr_tail: Vec<u8>,
    /// How it ended, in words.
    end: Option<String>,
}

/// The server as its sandbox follows it.
struct Followed {
    sandbox: Arc<Sandbox>,
    progress: Progress,
    origin: String,
    events: Events,
}

impl Followed {
    fn record_denials(&self) {
        for denial in self.sandbox.take_news(&self.progress).denials {
            self.events.deny(&self.origin, &denial);
        }
    }
}

/// Dropping it kills the server and all that it started.
pub(super) struct Process {
    pub(super) lines: Lines,
    status: watch::Receiver<Status>,
    followed: Arc<Followed>,
    secrets: Secrets,
    _tasks: JoinSet<()>,
}

impl Process {
    pub(super) fn start(name: &str, server: &McpConfig, ctx: &ToolContext) -> Result<Self, String> {
        let inherit = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
        let (sandbox, mut env) = match ctx.sandbox_if(server.sandbox) {
            // It may hold credentials, so the model's commands must not reach a port that it opens.
            Some(sandbox) => (sandbox.apart().into(), Vec::new()),
            None => {
                let sandbox = ctx.unconfined().map_err(|error| error.to_string())?;
                (sandbox, INHERITED.into_iter().filter_map(inherit).collect())
            }
        };
        env.extend(template::fill_table(&server.env, ctx.secrets(), |name| env::var(name).ok())?);
        let (Pipes { stdin, stdout, stderr }, streams) =
            Pipes::new().map_err(|error| error.to_string())?;
        let program =
            Program::Argv(server.command.iter().chain(&server.args).map(Into::into).collect());
        let cwd = server.cwd.as_deref().map(|folder| ctx.config.resolve(folder));
        let command = Command { cwd, env, streams, ..Command::new(program) };

        let (tell, status) = watch::channel(Status::default());
        let followed = Arc::new(Followed {
            sandbox,
            progress: Progress::default(),
            origin: format!("mcp_servers.{name}"),
            events: ctx.events.clone(),
        });
        let running = followed.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let Followed { sandbox, progress, events, .. } = &*running;
            let run = sandbox.run_followed(command, progress);
            let (end, ()) = tokio::join!(run, keep_tail(stderr, &tell, events.secrets().margin()));
            running.record_denials();
            let end = match end {
                Ok(end) => end.describe(sandbox.policy().limits, 0),
                Err(error) => error.to_string(),
            };
            tell.send_modify(|status| status.end = Some(end));
        });
        let lines = Lines::new(name.into(), stdin, stdout, ctx.events.clone(), &mut tasks);
        Ok(Self { lines, status, followed, secrets: ctx.secrets().clone(), _tasks: tasks })
    }

    /// Closes its input, then sends `SIGTERM`, and gives it `grace` to exit after each.
    pub(super) async fn stop(&self, grace: Duration) {
        self.lines.hang_up();
        self.wait(grace).await;
        self.followed.progress.stop();
        self.wait(grace).await;
        self.record_denials();
    }

    /// Puts on the run's record what it has been refused since the last look.
    pub(super) fn record_denials(&self) {
        self.followed.record_denials();
    }

    pub(super) async fn wait(&self, most: Duration) {
        let mut status = self.status.clone();
        let _ = tokio::time::timeout(most, status.wait_for(|status| status.end.is_some())).await;
    }

    /// Why it can't be talked to any more, if that is known.
    pub(super) fn fate(&self) -> Option<String> {
        let ended = || self.status.borrow().end.as_ref().map(|end| format!("it ended ({end})"));
        self.lines.fault().map(String::from).or_else(ended)
    }

    /// The end of its stderr, ready to follow a message.
    pub(super) fn last_words(&self) -> String {
        let said = text::decode(&self.status.borrow().stderr_tail);
        let (before, end) = said.split_at(said.len() - text::end(&said, SHOWN_STDERR_BYTES).len());
        match self.secrets.redact_between(before, end, "").trim() {
            "" => String::new(),
            words => format!("; its stderr ends: {words}"),
        }
    }
}

async fn keep_tail(mut stderr: Receiver, status: &watch::Sender<Status>, margin: usize) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
        status.send_modify(|Status { stderr_tail: tail, .. }| {
            tail.extend_from_slice(&chunk[..count]);
            tail.drain(..tail.len().saturating_sub(SHOWN_STDERR_BYTES + margin));
        });
    }
}
