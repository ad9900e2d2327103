//! A batch's HTML report and its spans.

use std::path::Path;

use rune_agent::{Config, PageItem, Stop, Work};

use super::places::real_path;
use super::row::Stored;
use crate::report::Reporter;

/// `others` are the batch's own files, which the report must not replace.
fn open<'a>(
    config: &Config,
    mut others: impl Iterator<Item = &'a Path>,
    reporter: &Reporter,
) -> Result<(), Stop> {
    if let Some(report) = config.report.as_deref().map(real_path)
        && let Some(other) = others.find(|other| real_path(other) == report)
    {
        return Err(Stop::Usage(format!("--report would replace {}", other.display())));
    }
    reporter.open_views(config, Work::Batch)
}

pub(super) fn page_item(row: &Stored) -> PageItem {
    let id = row.id.to_string();
    let item = match row.exit_code {
        0 => PageItem::succeeded(&id, row.answer.as_deref().unwrap_or_default()),
        _ => PageItem::failed(&id, row.stop_reason, row.error.as_deref().unwrap_or_default()),
    };
    item.with_figures(row.duration_ms, row.usage, row.denials.len())
}

/// Removes an earlier JUnit report, then opens the views. Neither may take the place of an input.
pub(super) fn begin(
    inputs: &[&Path],
    junit: Option<&Path>,
    options: &super::Options,
    config: &Config,
    reporter: &Reporter,
) -> Result<(), Stop> {
    super::places::clear_report(junit, inputs.iter().copied(), config);
    open(config, inputs.iter().copied().chain(junit).chain(options.csv.as_deref()), reporter)
}
