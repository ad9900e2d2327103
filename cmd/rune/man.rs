//! `rune man`: the man pages, from the command line's definition.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use crate::cli::Cli;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rune man ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// Where to write rune.1, and a page for each subcommand
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) fn main(Args { folder }: &Args) -> anyhow::Result<u8> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| format!("can't write the man pages in {}", folder.display()))?;
    Ok(0)
}
