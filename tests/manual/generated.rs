//! The parts of the manual that are made from the code. `REWRITE` below brings them up to date.
//!
//! In a page, a generated table follows a line such as `<!-- settings from max_steps -->`. That one
//! has the fields of `Config` from `max_steps` up to where another table starts.

use std::fs;

use rune_agent::{Key, KeyGroup};

use super::schema::{self, Setting};
use super::source::Source;
use crate::support::*;

const REWRITE: &str = "UPDATE_MANUAL=1 cargo test --workspace --test integration manual::generated";
const SETTINGS_PAGE: &str = "docs/reference/configuration.md";
const ACTION_PAGE: &str = "docs/reference/github-actions.md";
/// A longer default is left to the description.
const MAX_DEFAULT: usize = 50;

#[test]
fn the_tables_the_schema_and_the_actions_inputs_are_current() {
    let read = |path: &str| fs::read_to_string(in_project(path)).unwrap_or_default();
    let source = Source::read();
    let settings = schema::settings(&source);
    let action = describe_inputs(&read("action.yml"), &settings);
    let files = [
        (SETTINGS_PAGE, settings_page(&read(SETTINGS_PAGE), &settings)),
        (ACTION_PAGE, action_page(&read(ACTION_PAGE), &action)),
        ("action.yml", action),
        (schema::FILE, format!("{:#}\n", schema::schema(&source))),
    ];
    for (path, current) in files {
        if std::env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(in_project(path), &current).unwrap();
        }
        assert!(read(path) == current, "{path} is out of date. Run: {REWRITE}");
    }
}

/// Puts a new table under each line that is a comment.
fn with_tables(page: &str, table: impl Fn(&str) -> String) -> String {
    let mut text = String::new();
    let mut lines = page.lines().peekable();
    while let Some(line) = lines.next() {
        text += &format!("{line}\n");
        if let Some(name) = line.strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->")) {
            while lines.next_if(|line| line.starts_with('|')).is_some() {}
            text += &table(name);
        }
    }
    text
}

/// A column in which every cell is empty is left out.
fn table<const N: usize>(head: [&str; N], rows: &[[String; N]]) -> String {
    let used: Vec<_> = (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
    let line = |cells: [&str; N]| {
        let cells: Vec<_> = used.iter().map(|at| cells[*at]).collect();
        format!("| {} |\n", cells.join(" | ")).replace("|  |", "| |")
    };
    let mut text = line(head) + &"|---".repeat(used.len()) + "|\n";
    for row in rows {
        text += &line(row.each_ref().map(String::as_str));
    }
    text
}

fn settings_page(page: &str, settings: &[Setting]) -> String {
    let starts_table =
        |setting: &Setting| page.contains(&format!("<!-- settings from {} -->", setting.root));
    assert!(starts_table(&settings[0]), "no table has `{}`", settings[0].name);
    with_tables(page, |name| {
        let first = name.strip_prefix("settings from ").unwrap();
        let rest = settings.iter().skip_while(|setting| setting.root != first);
        let own = rest.take_while(|setting| setting.root == first || !starts_table(setting));
        let rows: Vec<_> = own.map(setting_row).collect();
        assert!(!rows.is_empty(), "`Config` has no field {first}");
        table(["Key", "Default", "Meaning", "Workspace"], &rows)
    })
}

fn setting_row(setting: &Setting) -> [String; 4] {
    let mut key = format!("`{}`", setting.name);
    let mut workspace = String::new();
    if let Some(row) = setting.row {
        if let Some(flag) = row.flag
            && flag.long != row.name.rsplit('.').next().unwrap().replace('_', "-")
        {
            key += &format!(" (`--{}`)", flag.long);
        }
        if row.workspace_may() != "no" {
            workspace = row.workspace_may().to_owned() + if row.steers { "" } else { " always" };
        }
    }
    [key, default_cell(setting), as_markdown(&setting.description), workspace]
}

fn default_cell(setting: &Setting) -> String {
    let code = |text: &Value| format!("`{}`", text.as_str().unwrap());
    match &setting.default {
        Value::Null => setting.unset.unwrap_or_default().into(),
        Value::Number(number) => number.as_f64().unwrap().to_string(),
        Value::Bool(true) => "true".into(),
        Value::String(text) if text.len() <= MAX_DEFAULT => code(&setting.default),
        Value::Array(items) => items.iter().map(code).collect::<Vec<_>>().join(", "),
        _ => String::new(),
    }
}

/// A flag's help is plain text, in which a star is no emphasis.
fn as_markdown(text: &str) -> String {
    text.replace("\"*\"", "`*`").replace(" *.suffix", " `*.suffix`")
}

/// Gives each input that is a setting that setting's description.
fn describe_inputs(action: &str, settings: &[Setting]) -> String {
    let mut lines: Vec<String> = action.lines().map(String::from).collect();
    for setting in settings {
        let Some(input) = setting.row.and_then(|row| row.input) else { continue };
        let at = lines.iter().position(|line| *line == format!("  {input}:"));
        let at = at.unwrap_or_else(|| panic!("action.yml lacks the input {input}"));
        let mut text = format!("{}.", setting.description);
        match default_cell(setting).as_str() {
            _ if setting.default.is_boolean() => text += " True or false.",
            "" | "0" => {}
            _ if text.contains("Unset") => {}
            default => text += &format!(" Default: {default}."),
        }
        lines[at + 1] = format!("    description: {}", Value::from(text));
    }
    lines.join("\n") + "\n"
}

fn action_page(page: &str, action: &str) -> String {
    let action: Value = serde_saphyr::from_str(action).unwrap();
    let described = |(name, entry): (&String, &Value)| {
        [format!("`{name}`"), entry["description"].as_str().unwrap().trim_end_matches('.').into()]
    };
    with_tables(page, |name| match name {
        "inputs that are settings" => table(["For", "Inputs"], &inputs_by_group()),
        "other inputs" => {
            let is_setting = |name: &str| Key::all().any(|(_, row)| row.input == Some(name));
            let inputs = action["inputs"].as_object().unwrap().iter();
            let own = inputs.filter(|(name, _)| !is_setting(name));
            table(["Input", "Meaning"], &own.map(described).collect::<Vec<_>>())
        }
        "outputs" => {
            let outputs = action["outputs"].as_object().unwrap().iter();
            table(["Output", "Holds"], &outputs.map(described).collect::<Vec<_>>())
        }
        _ => panic!("no table is called {name}"),
    })
}

fn inputs_by_group() -> Vec<[String; 2]> {
    let inputs: Vec<(KeyGroup, String)> =
        Key::all().filter_map(|(group, row)| Some((group, format!("`{}`", row.input?)))).collect();
    let row = |group: &[(KeyGroup, String)]| {
        let names: Vec<_> = group.iter().map(|(_, name)| name.as_str()).collect();
        [format!("{:?}", group[0].0), names.join(", ")]
    };
    inputs.chunk_by(|one, other| one.0 == other.0).map(row).collect()
}
