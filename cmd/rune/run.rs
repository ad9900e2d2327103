//! `rune` with no subcommand: one run in pipe mode, or on a terminal a chat.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rune_agent::{Config, Interrupt, Outcome, Outputs, Stop, Work};
use rune_ci::{Pipe, Prompt, Stdin};

use crate::console;
use crate::flags::RunFlags;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    #[command(flatten)]
    input: InputFlags,
    #[cfg(feature = "repl")]
    #[command(flatten)]
    chat: crate::repl::ChatFlags,
    #[command(flatten)]
    settings: RunFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Give the task")]
struct InputFlags {
    /// The task. With this, stdin is added as context [default: stdin is the task]
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<std::ffi::OsString>,
    /// Read the task from a file, and add stdin as context
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    #[command(flatten)]
    stdin: StdinFlags,
    /// Show the model a PNG, JPEG, GIF or WebP file
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct StdinFlags {
    /// Wait for stdin however long it takes. Otherwise Rune gives up after 3 s of silence, unless
    /// another command is still writing to the pipe
    #[arg(long)]
    stdin: bool,
    /// Don't read stdin
    #[arg(long, conflicts_with = "stdin")]
    no_stdin: bool,
}

impl StdinFlags {
    pub(crate) fn usage(&self) -> Stdin {
        match (self.stdin, self.no_stdin || io::stdin().is_terminal()) {
            (true, _) => Stdin::Wait,
            (_, true) => Stdin::Ignore,
            _ => Stdin::IfItSpeaks,
        }
    }
}

impl InputFlags {
    fn into_pipe(self) -> Result<Pipe, Stop> {
        let stdin = self.stdin.usage();
        let prompt = match (self.prompt, self.prompt_file, stdin) {
            (Some(text), _, _) => Prompt::Text(text.to_string_lossy().into()),
            (_, Some(path), _) => Prompt::File(path),
            (_, _, Stdin::Ignore) => {
                let ways =
                    "pipe one in, or pass -p TEXT or --prompt-file FILE; `rune demo` shows a run";
                return Err(Stop::Usage(format!("there is no prompt: {ways}")));
            }
            _ => Prompt::Stdin,
        };
        Ok(Pipe { prompt, stdin, images: self.image })
    }
}

#[cfg(feature = "repl")]
impl Args {
    pub(crate) fn is_chat(&self) -> bool {
        use crate::flags::Flags;

        let InputFlags { prompt, prompt_file, stdin: StdinFlags { stdin, no_stdin }, .. } =
            &self.input;
        let has_input = prompt.is_some() || prompt_file.is_some() || *stdin || *no_stdin;
        let wants_json =
            self.settings.output.given().iter().any(|(key, _)| key.starts_with("json"));
        self.chat.are_given() || (io::stdin().is_terminal() && !has_input && !wants_json)
    }
}

#[cfg(feature = "repl")]
pub(crate) async fn chat(args: Args) -> u8 {
    match args.settings.load() {
        Ok(config) => {
            crate::repl::main(config, args.chat, args.input.image, args.settings.place.config).await
        }
        Err(error) => console::refuse(&error.into()),
    }
}

pub(crate) async fn main(args: Args, interrupt: &Interrupt) -> u8 {
    match (args.settings.load(), args.input.into_pipe()) {
        (Ok(config), Ok(pipe)) => pipe_mode(config, pipe, interrupt).await,
        (Err(error), _) => console::refuse(&error.into()),
        (Ok(config), Err(stop)) => {
            let mut outcome = Outcome::stopped(&stop);
            Outputs::write_if_missing(&config, &mut outcome);
            let reporter = console::reporter(&config);
            // The run has an error already, which says more than this one could.
            let _ = reporter.open_views(&config, Work::Run);
            reporter.finish(outcome)
        }
    }
}

pub(crate) async fn pipe_mode(config: Config, pipe: Pipe, interrupt: &Interrupt) -> u8 {
    console::start_diagnostics(&config);
    let reporter = console::reporter(&config);
    Outputs::clear_result(&config);
    let mut outcome = pipe.run(config.clone(), &reporter, interrupt).await;
    Outputs::write_if_missing(&config, &mut outcome);
    reporter.finish(outcome)
}
