//! `rune batch` and `rune batch merge`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::ArgGroup;
use rune_agent::Interrupt;
use rune_ci::Prompt;
use rune_ci::batch::{Batch, Items, Merge, Options, Shard, Terminal};

use crate::console;
use crate::flags::{OutputFlags, Place, RunFlags};

const AFTER_HELP: &str = "\
The items share --token-budget and --max-cost-usd; other limits are each item's own. --patch, --output-dir, \
--record and --replay name folders, with an entry for each item, and --branch is a prefix.

Examples:
  rune batch tickets.csv -p 'Label this: {{title}}' -o labels.jsonl --csv labels.csv --jobs 16
  rune batch repos.csv --clone '{{url}}' -p 'Use the new API' -M --verify 'make test' -o out.jsonl --output-dir out
  rune batch --glob 'src/**/*.py' -p 'Add type hints to {{path}}' -M --output hints.jsonl";

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    args_override_self = true
)]
#[command(after_help = AFTER_HELP, disable_help_subcommand = true)]
#[group(skip)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    work: WorkFlags,
    #[command(flatten)]
    settings: RunFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Join the results of shards, and name the items that are missing
    Merge(MergeArgs),
}

#[derive(clap::Args)]
#[command(next_help_heading = "The items and their results")]
#[command(group = ArgGroup::new("source").args(["items", "glob"]).required(true))]
#[command(group = ArgGroup::new("task").args(["prompt", "prompt_file"]).required(true))]
struct WorkFlags {
    /// CSV, TSV, JSON Lines or a JSON array; - is stdin
    items: Option<PathBuf>,
    /// Make an item of each matching file in the workspace, with the fields `path` and `content`
    #[arg(long, value_name = "PATTERN")]
    glob: Vec<String>,
    /// The task, in which {{field}} stands for an item's field
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the task from a file
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// Where the results go, one line for each item
    #[arg(short, long, value_name = "FILE", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Items to run at a time
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: u16,
    /// Skip the items that the output file has finished, and add the rest to it
    #[arg(long)]
    resume: bool,
    /// Split the items into N parts, and do only part I, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Do only the first N items
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Check the items, show the first prompts and estimate the cost, with no request
    #[arg(long)]
    dry_run: bool,
    /// Run each item in a shallow clone of this repository, such as '{{url}}'
    #[arg(long, value_name = "URL", conflicts_with = "glob")]
    clone: Option<String>,
    /// The branch, tag or commit to clone, such as '{{branch}}' [default: the default branch]
    #[arg(long = "ref", value_name = "REF", requires = "clone")]
    reference: Option<String>,
    /// Also write a JUnit report, with a case for each item
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
}

#[derive(clap::Args)]
#[group(skip)]
struct TableFlags {
    /// The field that holds an item's id [default: id, or else the item's position]
    #[arg(long, value_name = "NAME", conflicts_with = "glob")]
    id_field: Option<String>,
    /// Also write a table, with a row for each item and its answer
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

impl TableFlags {
    fn into_options(self) -> Options {
        let mut options = Options::default();
        options.id_field = self.id_field;
        options.csv = self.csv;
        options
    }
}

#[derive(clap::Args)]
#[group(skip)]
struct MergeArgs {
    /// The shards' output files
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// The batch's items, to find those that are missing
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// The same for a batch over files
    #[arg(long, value_name = "PATTERN", conflicts_with = "items")]
    glob: Vec<String>,
    /// Where the joined results go
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Also write a JUnit report, with a case for each item
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    format: OutputFlags,
    #[command(flatten)]
    place: Place,
}

pub(crate) async fn main(args: Args) -> anyhow::Result<u8> {
    match args.command {
        Some(Command::Merge(args)) => Ok(merge(args)),
        None => Ok(run(args, &crate::interrupt_on_signals()?).await),
    }
}

async fn run(args: Args, interrupt: &Interrupt) -> u8 {
    let Args { work, settings, .. } = args;
    let config = match settings.load() {
        Ok(config) => config,
        Err(error) => return console::refuse(&error.into()),
    };
    console::start_diagnostics(&config);
    let batch = Batch {
        items: work.items.map_or(Items::Globs(work.glob), Items::File),
        prompt: work
            .prompt_file
            .map_or(Prompt::Text(work.prompt.unwrap_or_default()), Prompt::File),
        // A dry run needs none, and never writes it.
        output: work.output.unwrap_or("results.jsonl".into()),
        junit: work.junit,
        jobs: work.jobs.into(),
        shard: work.shard.unwrap_or_default(),
        resume: work.resume,
    };
    let mut options = work.table.into_options();
    options.limit = work.limit;
    options.dry_run = work.dry_run;
    options.clone = work.clone;
    options.reference = work.reference;
    let reporter = console::reporter(&config);
    batch.run_with(options, config, &reporter, terminal(), interrupt).await
}

/// Some CI systems give a job a terminal, and would keep every frame of a bar in its log.
fn terminal() -> Option<Terminal> {
    let is_watched = std::env::var_os("TERM").is_some_and(|name| name != "dumb")
        && std::env::var_os("CI").is_none();
    (is_watched && io::stderr().is_terminal()).then(|| Box::new(io::stderr()) as Terminal)
}

fn merge(args: MergeArgs) -> u8 {
    let globs = (!args.glob.is_empty()).then_some(Items::Globs(args.glob));
    let items = args.items.map(Items::File).or(globs);
    let merge = Merge { results: args.results, items, output: args.output, junit: args.junit };
    let options = args.table.into_options();
    match args.place.load(&[&args.format]) {
        Ok(config) => merge.run_with(&options, &config, &console::reporter(&config)),
        Err(error) => console::refuse(&error.into()),
    }
}
