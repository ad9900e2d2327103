//! The manual stays in step with the product.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let folders = ["docs", "docs/concepts", "docs/reference"];
    let entries = folders.into_iter().flat_map(|name| fs::read_dir(root().join(name)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

/// A table with no entries by default is one key: the user names what goes in it.
fn keys_of(table: &Value, prefix: &str) -> BTreeSet<String> {
    let entries = table.as_object().unwrap().iter();
    entries
        .flat_map(|(key, value)| match value {
            Value::Object(inner) if !inner.is_empty() => keys_of(value, &format!("{prefix}{key}.")),
            _ => BTreeSet::from([format!("{prefix}{key}")]),
        })
        .collect()
}

#[test]
fn the_configuration_page_lists_every_key_and_no_other() {
    let page = fs::read_to_string(root().join("docs/reference/configuration.md")).unwrap();
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let listed: BTreeSet<String> =
        first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(Into::into).collect();
    let mut real = keys_of(&serde_json::to_value(rune_agent::Config::default()).unwrap(), "");
    // An empty one is left out.
    real.insert("mcp".into());
    assert_eq!(real.difference(&listed).collect::<Vec<_>>(), [""; 0], "keys that the page lacks");
    assert_eq!(listed.difference(&real).collect::<Vec<_>>(), [""; 0], "keys that don't exist");
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let at_root = ["README.md", "CONTRIBUTING.md", "SECURITY.md"].map(|name| root().join(name));
    for page in pages().into_iter().chain(at_root) {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String =
            text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect();
        let targets = prose.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for page in pages() {
        let link = format!("({})", page.strip_prefix(root()).unwrap().display());
        assert!(readme.contains(&link), "the README lacks {link}");
    }
}
