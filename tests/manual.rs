//! The manual stays in step with the product.

mod generated;
mod schema;
mod source;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::*;

/// Every file under a folder, at any depth, whose name ends in `.extension`.
fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|end| end == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}

fn pages() -> Vec<PathBuf> {
    let at_root = ["README.md", "CONTRIBUTING.md", "SECURITY.md"].map(in_project);
    files_under(&in_project("docs"), "md").into_iter().chain(at_root).collect()
}

fn markdown(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// The file and the anchor of each link that stays in the project.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let mut links = Vec::new();
    for event in markdown(&fs::read_to_string(page).unwrap()) {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            && !dest_url.contains(':')
        {
            let (name, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let file = if name.is_empty() { page.into() } else { page.with_file_name(name) };
            links.push((file, anchor.into()));
        }
    }
    links
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    let mut words = String::new();
    for event in markdown(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words += &text.to_lowercase(),
            Event::End(TagEnd::Heading(_)) => {
                words.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                let plain = words.replace(' ', "-");
                let numbered = (1..).map(|number| format!("{plain}-{number}"));
                let mut names = [plain.clone()].into_iter().chain(numbered);
                let free = names.find(|name| !anchors.contains(name)).unwrap();
                anchors.insert(free);
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn a_heading_gets_the_anchor_that_github_gives_it() {
    let page = "# A user's `rune.toml`\n```\n# no\n```\n## Limits\n## Limits\n";
    assert_eq!(Vec::from_iter(anchors(page)), ["a-users-runetoml", "limits", "limits-1"]);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            let has_anchor = || anchors(&fs::read_to_string(&file).unwrap()).contains(&anchor);
            if !file.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{} links to {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n").replace(text(&in_project("")), ""));
}

#[test]
fn links_lead_from_the_readme_to_every_page() {
    let mut reached = BTreeSet::new();
    let mut ahead = vec![in_project("README.md")];
    while let Some(path) = ahead.pop() {
        if let Ok(page) = path.canonicalize()
            && page.extension().is_some_and(|end| end == "md")
            && reached.insert(page.clone())
        {
            ahead.extend(links(&page).into_iter().map(|(file, _)| file));
        }
    }
    for page in pages() {
        assert!(reached.contains(&page.canonicalize().unwrap()), "none leads to {page:?}");
    }
}

#[test]
fn the_help_starts_with_examples_that_parse() {
    let b = Bench::new();
    let help = b.rune(&["--help"]).exits(0).out;
    let (start, _) = help.split_once("Usage:").unwrap();
    let examples: Vec<_> = start.lines().filter_map(|line| line.split_once(" rune ")).collect();
    assert!(examples.len() >= 3, "{help}");
    for (_, arguments) in examples {
        let mut command = b.program("bash");
        command.args(["-c", &format!("$0 {arguments} --help"), text(Bench::binary())]);
        Running::start(command).feed("").finish().exits(0);
    }
    assert!(!b.rune(&["review", "--help"]).exits(0).out.contains("rune demo"));
}
