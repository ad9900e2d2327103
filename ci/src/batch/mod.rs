//! `rune batch`: one prompt over many items, each in a run of its own.

mod clone;
mod gates;
mod id;
mod item_file;
mod item_index;
mod items;
mod lines;
mod list;
mod merge;
mod places;
mod preview;
mod progress;
mod pull_requests;
mod recipe;
mod results;
mod row;
mod sheet;
mod summary;
mod table;
mod template;
mod variables;
mod views;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rune_agent::{Config, Interrupt, Log, Outcome, Stop};

pub use id::Shard;
pub use items::Items;
pub use merge::Merge;
pub use progress::Terminal;
pub use pull_requests::{Published, PullRequests};

use crate::pipe::Prompt;
use crate::report::Reporter;
use gates::Gates;
use item_index::{ItemIndex, Queue, Selection};
use items::Rules;
use places::Places;
use preview::Preview;
use progress::Progress;
use recipe::Recipe;
use results::Results;
use sheet::Sheet;
use summary::Summary;
use workers::{BatchState, Workers};

/// One prompt over many items, each in a run of its own.
pub struct Batch {
    /// Where the items come from.
    pub items: Items,
    /// The task, in which `{{field}}` stands for an item's field.
    pub prompt: Prompt,
    /// The results file, which gets a line for each item.
    pub output: PathBuf,
    /// Where to write a JUnit report, with a case for each item.
    pub junit: Option<PathBuf>,
    /// How many items run at a time.
    pub jobs: usize,
    /// Which part of the items to do.
    pub shard: Shard,
    /// Whether to go on with an `output` that exists, rather than refuse it.
    pub resume: bool,
}

/// What else a [`Batch`] or a [`Merge`] can be asked for.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The field that holds an item's id, in place of `id`.
    pub id_field: Option<String>,
    /// Where to write a table, with a row for each item and its answer.
    pub csv: Option<PathBuf>,
    /// Does only the shard's first so many items.
    pub limit: Option<u64>,
    /// Checks the items and shows what would be asked. It sends no request and writes no file.
    pub dry_run: bool,
    /// The address of a repository for each item to work in. It may name fields, as a prompt does.
    pub clone: Option<String>,
    /// The branch, tag or commit of that repository. It may name fields too.
    pub reference: Option<String>,
}

/// A batch whose items are all checked. Nothing has been written.
struct Plan {
    recipe: Recipe,
    places: Places,
    gates: Gates,
    sheet: Option<Sheet>,
    item_index: ItemIndex,
    queue: Queue,
}

/// A batch whose files are open.
struct Ready {
    recipe: Recipe,
    places: Places,
    gates: Gates,
    sheet: Option<Sheet>,
    output: PathBuf,
    jobs: usize,
    state: BatchState,
    summary: Summary,
}

impl Batch {
    /// Gives the exit status. With a `terminal`, progress is a bar on it.
    pub async fn run(
        self,
        config: Config,
        reporter: &Reporter,
        terminal: Option<Terminal>,
        interrupt: &Interrupt,
    ) -> u8 {
        self.run_with(Options::default(), config, reporter, terminal, interrupt).await
    }

    /// The same, with more options.
    pub async fn run_with(
        self,
        options: Options,
        config: Config,
        reporter: &Reporter,
        terminal: Option<Terminal>,
        interrupt: &Interrupt,
    ) -> u8 {
        let log = reporter.log().clone();
        let ended = if options.dry_run {
            let preview = aside(interrupt, move || self.preview(&options, config, &log)).await;
            preview.and_then(|preview| reporter.show(&preview, &preview.to_text())).map(|()| 0)
        } else {
            let inputs: Vec<_> = self.files().collect();
            if let Err(stop) =
                views::begin(&inputs, self.junit.as_deref(), &options, &config, reporter)
            {
                return reporter.finish(Outcome::stopped(&stop));
            }
            match aside(interrupt, move || self.prepare(&options, config, &log)).await {
                Ok(ready) => ready.run(reporter, terminal, interrupt).await,
                Err(stop) => Err(stop),
            }
        };
        ended.unwrap_or_else(|stop| reporter.finish(Outcome::stopped(&stop)))
    }

    /// Those that a report must not replace.
    fn files(&self) -> impl Iterator<Item = &Path> {
        self.items.file().into_iter().chain([self.output.as_path()])
    }

    fn plan(&self, options: &Options, mut config: Config, log: &Log) -> Result<Plan, Stop> {
        if let Items::File(path) = &self.items {
            config.check_input(path)?;
        }
        let others = self.files().chain(self.junit.as_deref());
        let sheet = options.csv.as_deref().map(|path| Sheet::new(path, others)).transpose()?;
        let recipe = Recipe::new(&self.prompt.clone().into_text(&config)?, options, &mut config)?;
        let gates = Gates::of(&config)?;
        let (junit, csv) = (self.junit.as_deref(), options.csv.as_deref());
        let places = Places::new(config, &self.output, junit, csv)?;
        let rules = Rules {
            config: &places.config,
            own_paths: &places.own_paths,
            with_content: recipe.names_field("content"),
            id_field: options.id_field.as_deref(),
            log,
        };
        let (item_index, queue) = ItemIndex::plan(
            |visit| self.items.each(&rules, visit),
            Selection { shard: self.shard, limit: options.limit },
            |fields| recipe.work(fields).map(drop),
        )?;
        Ok(Plan { recipe, places, gates, sheet, item_index, queue })
    }

    fn preview(self, options: &Options, config: Config, log: &Log) -> Result<Preview, Stop> {
        let mut plan = self.plan(options, config, log)?;
        for warning in plan.places.config.warnings() {
            log.warn(warning);
        }
        if self.resume {
            results::mark_finished(&self.output, &mut plan.item_index, &plan.gates)?;
        }
        Preview::new(&plan.recipe, &plan.item_index, &mut plan.queue, &plan.places.config)
    }

    fn prepare(self, options: &Options, config: Config, log: &Log) -> Result<Ready, Stop> {
        let Plan { recipe, places, gates, sheet, mut item_index, queue } =
            self.plan(options, config, log)?;
        let summary = Summary::new(self.junit.as_deref(), &places.config)?;
        if let Some(sheet) = &sheet {
            sheet.prepare(&places.config)?;
        }
        places.make_folders(&self.output)?;
        let results = if self.resume {
            Results::resume(&self.output, &mut item_index, &gates, &recipe.digest, log)
        } else {
            Results::create(&self.output)
        }?;
        let state = BatchState { item_index, queue, results };
        let jobs = self.jobs.max(1);
        Ok(Ready { recipe, places, gates, sheet, output: self.output, jobs, state, summary })
    }
}

impl Ready {
    /// Gives the exit status. An error is what kept the batch from starting.
    async fn run(
        self,
        reporter: &Reporter,
        terminal: Option<Terminal>,
        interrupt: &Interrupt,
    ) -> Result<u8, Stop> {
        let Self { recipe, places, gates, sheet, output, jobs, mut state, mut summary } = self;
        let all = state.item_index.len();
        let left = state.item_index.not_done().len() as u64;
        match all {
            0 => reporter.log().warn("there are no items to do"),
            _ => reporter.log().note(&format!("{left} of {all} items to do, {jobs} at a time")),
        }
        let progress = Arc::new(Progress::new(reporter.log().clone(), terminal, left));
        let workers = Workers {
            jobs,
            recipe: &recipe,
            places: &places,
            gates: &gates,
            is_resumed: state.results.is_resumed,
            progress,
            reporter,
            interrupt,
        };
        let halt = workers.run(&mut state).await.err();
        workers.progress.clear();

        let BatchState { item_index, mut queue, results } = state;
        if let Some(stop @ (Stop::Usage(_) | Stop::Unenforceable(_))) = halt {
            results.discard_if_empty();
            return Err(stop);
        }
        let mut closed = results.close(|row| {
            if item_index.get(&row.id.to_string()).is_some() {
                summary.add(row);
            }
        });
        if let (Ok(()), Some(sheet)) = (&closed, sheet) {
            closed = sheet.write(&output, Some((&item_index, &mut queue)), &places.config);
        }
        summary.add_missing(item_index.not_done());
        Ok(summary.finish(halt.or(closed.err()), reporter))
    }
}

/// Works on another thread, so that a signal is heard while a pipe keeps the items waiting.
async fn aside<T: Send + 'static>(
    interrupt: &Interrupt,
    work: impl FnOnce() -> Result<T, Stop> + Send + 'static,
) -> Result<T, Stop> {
    match interrupt.guard(tokio::task::spawn_blocking(work)).await {
        Ok(done) => done.unwrap_or_else(|error| Err(Stop::Failed(error.to_string()))),
        Err(signal) => Err(Stop::Interrupted(signal)),
    }
}
