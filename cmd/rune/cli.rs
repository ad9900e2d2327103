//! The shape of the command line.

use std::ffi::OsString;
use std::path::Path;

use clap::{Parser, Subcommand};

use crate::{
    batch, completions, demo, doctor, init, login, models, publish, resource, review, run, sandbox,
    trace, usage_hints,
};

const HELP: &str = "\
{about}

Examples:
  Watch a run, with no key:    rune demo
  Save your key and model:     rune init
  Explain a log:               make test 2>&1 | rune -p 'Why did this fail?'
  Fix a test, and check it:    rune -p 'Fix the test' -M --allow-command make --verify 'make test'
  Review a branch:             rune review --base main
  Write a CI pipeline:         rune init --ci github

{usage-heading} {usage}

{all-args}{after-help}";

const AFTER_HELP: &str = "\
Exit status:
  0 a whole answer   1 the run failed   2 usage or configuration   3 a limit stopped it
  4 a gate failed    5 this host can't enforce the policy          129, 130, 143 interrupted";

/// Runs an AI agent unattended, in a sandbox that holds in an unprivileged CI container.
#[derive(Parser)]
#[command(
    name = "rune",
    version,
    args_conflicts_with_subcommands = true,
    args_override_self = true
)]
#[command(help_template = HELP, after_help = AFTER_HELP, max_term_width = 110)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) run: run::Args,
}

// Building the flags of every subcommand would be a tenth of a short run.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Review what a branch changed
    Review(Box<review::Args>),
    /// Post a review or an answer on a pull request, or open one for a patch
    #[command(subcommand)]
    Publish(Box<publish::Command>),
    /// Run one prompt over many items
    Batch(Box<batch::Args>),
    /// Run as the GitHub Actions step, from its INPUT_* variables
    Action,
    /// Watch Rune fix a tiny project; needs no key
    Demo(Box<demo::Args>),
    /// Run one command under the policy, with no model
    Sandbox(Box<sandbox::Args>),
    /// Print a trace as a timeline
    Trace(trace::Args),
    /// Show what this host can enforce, and whether the model can be reached
    Doctor(Box<doctor::Args>),
    /// List the models that Rune knows, with their limits and prices
    Models(models::Args),
    /// Save a provider and a model, or write a CI pipeline
    Init(Box<init::Args>),
    /// Sign in to GitHub Copilot
    Login(login::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the man pages in a folder
    #[cfg(feature = "man")]
    Man(crate::man::Args),
    /// Serve shared Markdown notebooks, each with an assistant
    #[cfg(feature = "notes")]
    Notes(crate::notes::Args),
    /// Offer Rune's sandbox or a space's terminals to other agents
    #[cfg(feature = "bridge")]
    #[command(subcommand)]
    Mcp(crate::mcp::Command),
    /// Open the repository in a tmux window that the agents in it can act on
    #[cfg(feature = "bridge")]
    Space(Box<crate::space::Args>),
    /// List and export saved chats
    #[cfg(feature = "repl")]
    #[command(subcommand)]
    Chats(crate::chats::Command),
    #[command(flatten)]
    Resource(resource::Script),
}

impl Cli {
    /// Linked as `check`, `in` or `out`, the executable takes its own name for the subcommand.
    /// `--rune-mcp` is `mcp terminal`.
    pub(crate) fn from_command_line() -> Result<Self, clap::Error> {
        let mut args: Vec<OsString> = std::env::args_os().collect();
        let name = args.first().and_then(|path| Path::new(path).file_name()?.to_str());
        if let Some(script) =
            name.filter(|name| resource::Script::has_subcommand(name)).map(OsString::from)
        {
            args.splice(..1, ["rune".into(), script]);
        }
        if args.get(1).is_some_and(|first| first == "--rune-mcp") {
            args.splice(1..2, ["mcp".into(), "terminal".into()]);
        }
        usage_hints::check_prompt(&args)?;
        Self::try_parse_from(&args).map_err(|error| usage_hints::explain(error, &args))
    }
}
