//! The `rune` executable: reads the command line and hands over to one front end.

mod action;
mod batch;
#[cfg(feature = "repl")]
mod chats;
mod cli;
mod completions;
mod console;
mod demo;
mod doctor;
mod flags;
mod init;
mod login;
#[cfg(feature = "man")]
mod man;
#[cfg(feature = "bridge")]
mod mcp;
mod models;
#[cfg(feature = "notes")]
mod notes;
mod publish;
#[cfg(feature = "repl")]
mod repl;
mod resource;
mod review;
mod run;
mod sandbox;
mod signals;
#[cfg(feature = "bridge")]
mod space;
mod stale;
mod trace;
mod usage_hints;

use std::io;
use std::pin::Pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rune_agent::{Jq, Stop};

use crate::cli::{Cli, Command};
use crate::signals::interrupt_on_signals;

/// Lets a file tool's thread finish, so that the sandbox is cleaned up. A read of stdin may never
/// finish.
const SHUTDOWN_WAIT: Duration = Duration::from_millis(300);

/// Commands inherit the limit, and some programs close every descriptor below it.
const MAX_OPEN_FILES: u64 = 65_536;

fn main() -> ExitCode {
    rune_sandbox::init();
    if Jq::serve_if_started_for_it(io::stdin(), io::stdout()) {
        return ExitCode::SUCCESS;
    }
    allow_more_open_files();
    let status = match Cli::from_command_line() {
        Ok(cli) => {
            serve(cli).unwrap_or_else(|error| console::refuse(&Stop::Failed(format!("{error:#}"))))
        }
        Err(error) => console::show_usage(&error),
    };
    ExitCode::from(status)
}

fn serve(cli: Cli) -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("can't start")?;
    let status = runtime.block_on(dispatch(cli));
    runtime.shutdown_timeout(SHUTDOWN_WAIT);
    status
}

async fn dispatch(cli: Cli) -> anyhow::Result<u8> {
    let Some(command) = cli.command else {
        #[cfg(feature = "repl")]
        if cli.run.is_chat() {
            return Ok(on_heap(|| run::chat(cli.run)).await);
        }
        let interrupt = interrupt_on_signals()?;
        return Ok(on_heap(|| run::main(cli.run, &interrupt)).await);
    };
    on_heap(|| subcommand(command)).await
}

/// A front end's future is large. Inline, each would add its size to the stack that every run
/// touches, and to its start-up time.
#[inline(never)]
fn on_heap<'a, F: Future + 'a>(
    make: impl FnOnce() -> F,
) -> Pin<Box<dyn Future<Output = F::Output> + 'a>> {
    Box::pin(make())
}

async fn subcommand(command: Command) -> anyhow::Result<u8> {
    Ok(match command {
        Command::Review(args) => review::main(*args, &interrupt_on_signals()?).await,
        Command::Publish(command) => publish::main(*command, &interrupt_on_signals()?).await,
        Command::Batch(args) => batch::main(*args).await?,
        Command::Action => action::main(&interrupt_on_signals()?).await?,
        Command::Demo(args) => demo::main(*args, &interrupt_on_signals()?).await,
        Command::Sandbox(args) => sandbox::main(*args, &interrupt_on_signals()?).await,
        Command::Resource(step) => resource::main(step).await?,
        Command::Trace(args) => trace::main(&args),
        #[cfg(feature = "notes")]
        Command::Notes(args) => notes::main(args, interrupt_on_signals).await?,
        #[cfg(feature = "bridge")]
        Command::Mcp(command) => attend(mcp::main(command)).await?,
        #[cfg(feature = "bridge")]
        Command::Space(args) => space::main(*args, interrupt_on_signals).await?,
        Command::Completions(args) => completions::main(&args)?,
        #[cfg(feature = "man")]
        Command::Man(args) => man::main(&args)?,
        #[cfg(feature = "repl")]
        Command::Chats(command) => attend(chats::main(command)).await?,
        Command::Doctor(args) => doctor::main(*args).await?,
        Command::Models(args) => attend(models::main(args)).await?,
        Command::Init(args) => attend(init::main(*args)).await?,
        Command::Login(args) => attend(login::main(args)).await?,
    })
}

/// Runs a helper that may wait for a person. A signal drops it, so that it can put the terminal
/// right.
async fn attend(helper: impl Future<Output = Result<(), Stop>>) -> anyhow::Result<u8> {
    let end = interrupt_on_signals()?
        .guard(helper)
        .await
        .unwrap_or_else(|signal| Err(Stop::Interrupted(signal)));
    Ok(end
        .inspect_err(|stop| console::log().error(&stop.to_string()))
        .map_or_else(|stop| stop.exit_code(), |()| 0))
}

/// The usual soft limit of 1,024 is too few for a batch of many jobs, or a busy server.
fn allow_more_open_files() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // Where this fails, a file that can't be opened says so itself.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(MAX_OPEN_FILES)), hard);
    }
}
