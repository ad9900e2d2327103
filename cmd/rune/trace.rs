//! `rune trace`: a trace as a timeline.

use std::io;
use std::path::PathBuf;

use crate::console;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file that a run with --trace wrote
    file: PathBuf,
    /// Show system prompts, and every text whole
    #[arg(long)]
    full: bool,
}

pub(crate) fn main(args: &Args) -> u8 {
    match rune_agent::write_timeline(&args.file, args.full, &mut io::stdout().lock()) {
        Ok(()) => 0,
        Err(stop) => {
            console::log().error(&stop.to_string());
            stop.exit_code()
        }
    }
}
