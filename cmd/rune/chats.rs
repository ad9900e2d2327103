//! `rune chats`: the conversations that the REPL saved.

use std::io::{self, ErrorKind, Write};

use rune_agent::Stop;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List them, latest first
    List,
    /// Print one as Markdown
    Export {
        /// The start of its ID [default: the latest chat]
        id: Option<String>,
        /// Print the tokens and the cost of each request instead, as JSON Lines
        #[arg(long)]
        audit: bool,
    },
}

pub(crate) async fn main(command: Command) -> Result<(), Stop> {
    let text = match command {
        Command::List => rune_repl::list_chats(),
        Command::Export { id, audit: false } => rune_repl::export_chat(id.as_deref()),
        Command::Export { id, audit: true } => rune_repl::export_audit(id.as_deref()),
    }?;
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Stop::Failed(format!("can't print: {error}")))
        }
        _ => Ok(()),
    }
}
