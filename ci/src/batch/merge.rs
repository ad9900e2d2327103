//! `rune batch merge`: joins the results of shards, one line an item.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rune_agent::{Config, Log, Outcome, OutputFile, Stop};

use super::Options;
use super::item_index::{ItemIndex, Queue, Selection};
use super::items::{Items, Rules};
use super::places::within;
use super::row::{self, Stored};
use super::sheet::Sheet;
use super::summary::Summary;
use crate::report::Reporter;

/// Joins results files into one, with a line for each item.
pub struct Merge {
    /// The shards' results files.
    pub results: Vec<PathBuf>,
    /// What the batch was given. Without it, nothing can be known to be missing.
    pub items: Option<Items>,
    /// The file to write. It must not exist yet.
    pub output: PathBuf,
    /// Where to write a JUnit report, with a case for each item.
    pub junit: Option<PathBuf>,
}

/// Where an item's row is.
struct Found {
    file: usize,
    offset: u64,
    length: usize,
    /// Of two rows for one item, a success wins, then a finished run, then the later row.
    merit: (bool, bool),
    standing: Standing,
}

/// The items that results must have been written for.
struct Expected {
    items: ItemIndex,
    queue: Queue,
    /// A file is an item with its `content` only if the prompt names it, which a merge can't know.
    with_content: Option<ItemIndex>,
}

impl Expected {
    fn read(items: &Items, rules: &Rules) -> Result<Self, Stop> {
        let read = |with_content| {
            let rules = Rules { with_content, ..*rules };
            ItemIndex::plan(|visit| items.each(&rules, visit), Selection::default(), |_| Ok(()))
        };
        let with_content = match items {
            // What fails here would have failed a batch that used the content.
            Items::Globs(_) => read(true).ok().map(|(item_index, _)| item_index),
            Items::File(_) => None,
        };
        let (items, queue) = read(false)?;
        Ok(Self { items, queue, with_content })
    }

    fn standing(&self, row: &Stored) -> Standing {
        let id = row.id.to_string();
        let Some(entry) = self.items.get(&id) else { return Standing::Stranger };
        let with_content = self.with_content.as_ref().and_then(|items| items.get(&id));
        if row.is_for(entry.digest) || with_content.is_some_and(|entry| row.is_for(entry.digest)) {
            Standing::Current
        } else {
            Standing::Outdated
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Current,
    /// Written for other values of its item's fields.
    Outdated,
    /// Of no item. It was paid for, so it is kept, but it doesn't count.
    Stranger,
}

impl Merge {
    /// Gives the exit status.
    pub fn run(&self, config: &Config, reporter: &Reporter) -> u8 {
        self.run_with(&Options::default(), config, reporter)
    }

    /// The same with the `id_field` and the `csv` of `options`. The others don't concern a merge.
    pub fn run_with(&self, options: &Options, config: &Config, reporter: &Reporter) -> u8 {
        let inputs: Vec<_> = self.files().collect();
        if let Err(stop) =
            super::views::begin(&inputs, self.junit.as_deref(), options, config, reporter)
        {
            return reporter.finish(Outcome::stopped(&stop));
        }
        match self.join(options, config, reporter.log()) {
            Ok((summary, unwritten)) => summary.finish(unwritten, reporter),
            Err(stop) => reporter.finish(Outcome::stopped(&stop)),
        }
    }

    /// Those that a report must not replace.
    fn files(&self) -> impl Iterator<Item = &Path> {
        let items = self.items.as_ref().and_then(Items::file);
        self.results.iter().chain([&self.output]).map(PathBuf::as_path).chain(items)
    }

    /// Also gives what kept the CSV file from being written.
    fn join(
        &self,
        options: &Options,
        config: &Config,
        log: &Log,
    ) -> Result<(Summary, Option<Stop>), Stop> {
        let others = self.files().chain(self.junit.as_deref());
        let sheet = options.csv.as_deref().map(|path| Sheet::new(path, others)).transpose()?;
        if self.output.exists() {
            return Err(Stop::Usage(format!(
                "{} exists already; name a new file",
                self.output.display()
            )));
        }
        OutputFile::prepare(&self.output, config)?;
        if let Some(sheet) = &sheet {
            sheet.prepare(config)?;
        }
        let written = self.results.iter().chain(&self.junit).chain(&options.csv);
        let own_paths = &within(config, written.map(PathBuf::as_path));
        let id_field = options.id_field.as_deref();
        let rules = Rules { config, own_paths, with_content: false, id_field, log };
        let read = |items| Expected::read(items, &rules);
        let mut expected = self.items.as_ref().map(read).transpose()?;
        let mut rows = self.find_rows(expected.as_ref(), log)?;
        let place = |id: &str| expected.as_ref()?.items.get(id).map(|entry| entry.number);
        rows.sort_by_cached_key(|(id, found)| {
            (place(id).unwrap_or(u64::MAX), found.file, found.offset)
        });
        let strangers = rows.iter().filter(|(_, it)| it.standing == Standing::Stranger).count();
        if expected.is_none() {
            log.warn("without --items or --glob, missing items go unnoticed");
        } else if strangers > 0 {
            let warning =
                format!("results that belong to no item are kept, but don't count: {strangers}");
            log.warn(&warning);
        }
        let mut summary = Summary::new(self.junit.as_deref(), config)?;
        let copied = self.copy(&rows, |stored| {
            if let Some(expected) = &mut expected {
                expected.items.mark_done(&stored.id);
            }
            summary.add(stored);
        });
        copied.map_err(|error| {
            Stop::Failed(format!("can't write {}: {error}", self.output.display()))
        })?;
        if let Some(expected) = &expected {
            summary.add_missing(expected.items.not_done());
        }
        let items = expected.as_mut().map(|it| (&it.items, &mut it.queue));
        let unwritten = sheet.and_then(|sheet| sheet.write(&self.output, items, config).err());
        Ok((summary, unwritten))
    }

    fn find_rows(
        &self,
        expected: Option<&Expected>,
        log: &Log,
    ) -> Result<Vec<(String, Found)>, Stop> {
        let mut best: HashMap<String, Found> = HashMap::new();
        let mut gates = FirstGates::default();
        let mut outdated = 0;
        for (file, path) in self.results.iter().enumerate() {
            // A shard that died may have left nothing. Its items are then named as missing.
            if self.items.is_some() && !path.exists() {
                log.warn(&format!("there is no {}", path.display()));
                continue;
            }
            let unreadable = |error| Stop::Usage(format!("can't read {}: {error}", path.display()));
            for row in row::read(File::open(path).map_err(unreadable)?) {
                let (line, stored) = row.map_err(unreadable)?;
                let standing = expected.map_or(Standing::Current, |it| it.standing(&stored));
                match standing {
                    Standing::Current => gates.check(&stored, path)?,
                    Standing::Stranger => {}
                    Standing::Outdated => {
                        outdated += 1;
                        continue;
                    }
                }
                let id = stored.id.to_string();
                let merit = (stored.exit_code == 0, stored.is_finished());
                if best.get(&id).is_none_or(|other| other.merit <= merit) {
                    let length = line.bytes.len();
                    best.insert(id, Found { file, offset: line.offset, length, merit, standing });
                }
            }
        }
        if outdated > 0 {
            let warning =
                format!("results of items that have changed since are left out: {outdated}");
            log.warn(&warning);
        }
        Ok(best.into_iter().collect())
    }

    /// Hands the rows that count to `visit`. The output appears whole or not at all. Files are
    /// opened row by row, since there may be thousands.
    fn copy(&self, rows: &[(String, Found)], mut visit: impl FnMut(Stored)) -> io::Result<()> {
        let folder = self.output.parent().unwrap_or(Path::new("."));
        let joined = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let mut writer = BufWriter::new(joined.as_file());
        for (_, found) in rows {
            let mut line = vec![0; found.length];
            File::open(&self.results[found.file])?.read_exact_at(&mut line, found.offset)?;
            if found.standing == Standing::Current {
                visit(serde_json::from_slice(&line)?);
            }
            writer.write_all(&line).and_then(|()| writer.write_all(b"\n"))?;
        }
        writer.into_inner()?.sync_data()?;
        joined.persist(&self.output)?;
        Ok(())
    }
}

/// The gates' digest in the first row that has one, and that row's file.
#[derive(Default)]
struct FirstGates<'a>(Option<(String, &'a Path)>);

impl<'a> FirstGates<'a> {
    /// A merge is not told which gates are wanted, so all rows must agree.
    fn check(&mut self, row: &Stored, file: &'a Path) -> Result<(), Stop> {
        let Some(digest) = &row.gates_digest else { return Ok(()) };
        let (first, first_file) = self.0.get_or_insert_with(|| (digest.clone(), file));
        if first == digest {
            return Ok(());
        }
        Err(Stop::Failed(format!(
            "{} and {} hold results from different gates; resume each under the same gates",
            first_file.display(),
            file.display()
        )))
    }
}
