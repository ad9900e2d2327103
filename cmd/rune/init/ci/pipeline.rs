//! Fills a CI system's template with a project. In a template, `@NAME@` marks a blank.

use rune_agent::Stop;
use serde_json::Value;

use super::folder::{self, Folder};
use super::project::Project;

const GITLAB_MAIN: &str = ".gitlab-ci.yml";
/// Where the jobs go if the project has a pipeline of its own.
pub(super) const GITLAB_INCLUDED: &str = ".gitlab/rune.yml";
const HEADER: &str = "# Written by `rune init --ci`, and yours to edit.\n";
/// What the model may run in any project, beside the project's own tools.
const COMMANDS: [&str; 2] = ["git diff", "git log"];
const ALLOW_NAMESPACES: &str = "\
# Gradle needs UDP, which Rune's sandbox offers only with user namespaces.
- run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum System {
    Concourse,
    Github,
    Gitlab,
}

impl System {
    /// The pipeline's path from the top of the repository.
    pub(super) fn file(self, folder: &Folder) -> &'static str {
        match self {
            Self::Concourse => "ci/rune.yml",
            Self::Github => ".github/workflows/rune.yml",
            Self::Gitlab => {
                let main = folder.top.join(GITLAB_MAIN);
                let is_ours = || folder::read(&main).is_ok_and(|text| text.starts_with(HEADER));
                if main.symlink_metadata().is_err() || is_ours() {
                    GITLAB_MAIN
                } else {
                    GITLAB_INCLUDED
                }
            }
        }
    }

    fn template(self) -> &'static str {
        match self {
            Self::Concourse => include_str!("concourse.yml.in"),
            Self::Github => include_str!("github.yml.in"),
            Self::Gitlab => include_str!("gitlab.yml.in"),
        }
    }

    /// Refuses what no quotes keep as text: the system expands these marks wherever they stand.
    fn check(self, what: &str, text: &str) -> Result<(), Stop> {
        let mark = match self {
            Self::Concourse => "((",
            Self::Github => "${{",
            Self::Gitlab => "$[[",
        };
        let breaks_yaml =
            |c: char| c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c);
        if text.contains(mark) || text.contains(breaks_yaml) {
            return Err(Stop::Usage(format!(
                "{what} can't go in a pipeline, since it holds `{mark}`, a line break or a control \
                 character"
            )));
        }
        Ok(())
    }
}

/// The text of `file`, for a project at `place` in its repository.
pub(super) fn write(
    system: System,
    file: &str,
    project: &Project,
    place: &str,
) -> Result<String, Stop> {
    system.check("the folder's name", place)?;
    system.check("the test command", &project.test)?;
    let within = |line: &str| match place {
        "" => line.to_owned(),
        _ => format!("cd {} && {line}", word(&format!("./{place}"))),
    };
    let test = within(&project.test);
    let prompt = format!("`{test}` fails. Find the cause and fix it. Do not weaken a test.");
    let mut commands = project.commands.clone();
    commands.extend(COMMANDS);

    // The flags and the Action's inputs have the same names.
    let mut settings = vec![
        ("prompt", prompt),
        ("verify", test.clone()),
        ("toolchain", project.toolchain.into()),
        ("mount-rw", ".".into()),
        ("max-steps", "40".into()),
        ("deadline-secs", "1200".into()),
    ];
    if project.downloads {
        settings.push(("allow-http", project.toolchain.into()));
    }
    let mut flags: Vec<_> = settings.iter().map(|(name, value)| flag(name, value)).collect();
    flags.extend(commands.iter().map(|command| flag("allow-command", command)));
    let mut inputs: Vec<_> = settings.iter().map(|(name, value)| entry(name, value)).collect();
    inputs.push(format!("allow-command: |\n  {}", commands.join("\n  ")));

    let install: Vec<_> = project.install.iter().map(|line| within(line)).collect();
    // In a script, a `cd` must not outlast its line.
    let script = install.iter().map(|line| match place {
        "" => line.clone(),
        _ => format!("({line})"),
    });
    let blanks = [
        ("VERSION", env!("CARGO_PKG_VERSION").into()),
        ("IMAGE", project.image.0.into()),
        ("TAG", project.image.1.clone()),
        // `.post` is the one stage that every pipeline has, but it never runs alone.
        ("STAGE", if file == GITLAB_INCLUDED { ".post" } else { "test" }.into()),
        ("STEPS", github_steps(project, &install)),
        ("INSTALL", script.collect::<Vec<_>>().join("\n")),
        ("TEST_AS_YAML", scalar(&test)),
        ("TEST_AS_WORD", word(&test)),
        ("INPUTS", inputs.join("\n")),
        ("FLAGS", flags.join("\n")),
    ];
    Ok(HEADER.to_owned() + &fill(system.template(), &blanks))
}

fn github_steps(project: &Project, install: &[String]) -> String {
    let mut lines = Vec::new();
    for action in &project.actions {
        lines.push(format!("- uses: {}\n  with:", action.uses));
        for (name, value) in &action.inputs {
            lines.push(format!("    {}", entry(name, value)));
        }
    }
    if project.needs_namespaces {
        lines.push(ALLOW_NAMESPACES.into());
    }
    for line in install {
        lines.push(format!("- {}", entry("run", line)));
    }
    lines.join("\n")
}

/// What fills a blank is not searched for blanks. Each of its lines gets the blank's indent, and an
/// empty one takes its line away.
fn fill(template: &str, blanks: &[(&str, String)]) -> String {
    let mut text = String::new();
    for line in template.split_inclusive('\n') {
        let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
        let mut filled = String::new();
        let mut parts = line.split('@').peekable();
        while let Some(part) = parts.next() {
            filled += part;
            let Some(next) = parts.peek() else { break };
            match blanks.iter().find(|(name, _)| name == next) {
                Some((_, value)) => {
                    filled += &value.replace('\n', &format!("\n{indent}"));
                    parts.next();
                }
                None => filled.push('@'),
            }
        }
        if line == "\n" || !filled.trim().is_empty() {
            text += &filled;
        }
    }
    text
}

/// One line of a shell command that goes on.
fn flag(name: &str, value: &str) -> String {
    format!("--{name} {} \\", word(value))
}

fn entry(name: &str, value: &str) -> String {
    format!("{name}: {}", scalar(value))
}

/// `text` as a YAML string, which JSON's strings are.
fn scalar(text: &str) -> String {
    Value::from(text).to_string()
}

/// `text` as one word of a shell.
fn word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "./-_".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
