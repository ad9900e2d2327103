//! `rune init --ci`: writes a pipeline that runs the project's tests, and has the model fix them
//! when they fail.

mod folder;
mod pipeline;
mod project;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rune_agent::Stop;

use self::folder::Folder;
use self::pipeline::{GITLAB_INCLUDED, System};
use self::project::Language;
use crate::console;

/// The flags with which `rune init` saves settings.
const SETTINGS: [&str; 10] = [
    "config",
    "provider",
    "api_key",
    "base_url",
    "model",
    "thinking",
    "openrouter_zdr",
    "allow_command",
    "allow_domain",
    "set",
];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Write a pipeline")]
pub(super) struct Flags {
    /// Write a pipeline that runs this project's tests, and has the model fix them when they fail
    #[arg(long, value_name = "SYSTEM", conflicts_with_all = SETTINGS)]
    pub(super) ci: Option<System>,
    /// Which project to take, if the folder holds several
    #[arg(long, value_name = "NAME", requires = "ci", conflicts_with_all = SETTINGS)]
    toolchain: Option<Language>,
    /// The command that runs the tests [default: the project's usual one]
    #[arg(long, value_name = "COMMAND", requires = "ci", conflicts_with_all = SETTINGS)]
    verify: Option<String>,
}

pub(super) fn main(system: System, flags: &Flags) -> Result<(), Stop> {
    let folder = Folder::current()?;
    let project = project::find(&folder, flags.toolchain, flags.verify.as_deref())?;
    let file = system.file(&folder);
    let text = pipeline::write(system, file, &project, &folder.place)?;
    let path = folder.top.join(file);
    let is_new = create(&path, &text)?;

    let log = console::log();
    log.note(&format!("Found {}, so the tests run with: {}", project.marker, project.test));
    if is_new {
        log.note(&format!("Wrote {}", path.display()));
    } else {
        log.note(&format!("{} is up to date", path.display()));
    }
    if project.needs_namespaces && system != System::Github {
        log.warn(
            "Gradle needs UDP, which the sandbox offers only with user namespaces. Stock \
             containers have none, so choose a worker where `rune doctor` shows them",
        );
    }
    log.note("Next:");
    for (index, step) in next_steps(system, file).iter().enumerate() {
        log.note(&format!("{}. {step}", index + 1));
    }
    Ok(())
}

/// False if the file holds that text already. Any other file there is the user's, and stays.
fn create(path: &Path, text: &str) -> Result<bool, Stop> {
    let fail = |error: io::Error| Stop::Failed(format!("can't write {}: {error}", path.display()));
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).map_err(fail)?;
    }
    match File::create_new(path) {
        Ok(mut file) => file.write_all(text.as_bytes()).map(|()| true).map_err(fail),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(fail(error)),
        Err(_) if folder::read(path).is_ok_and(|old| old == text) => Ok(false),
        Err(_) => Err(Stop::Usage(format!(
            "{} exists, and Rune won't overwrite it; move or delete it, and run this again",
            path.display()
        ))),
    }
}

fn next_steps(system: System, file: &str) -> Vec<&'static str> {
    let mut steps = Vec::new();
    if file == GITLAB_INCLUDED {
        steps.push(
            "Your .gitlab-ci.yml is unchanged. Add `- local: .gitlab/rune.yml` to its `include:` \
             list.",
        );
    }
    steps.extend(match system {
        System::Github => &[
            "In that file, replace your-org/rune with the repository that you have Rune from.",
            "Store your provider's key as a secret: gh secret set RUNE_API_KEY",
            "Name the model: gh variable set RUNE_MODEL --body NAME",
            "In Settings > Actions > General, allow GitHub Actions to create pull requests.",
            "Commit the file, and push it to the default branch.",
        ][..],
        System::Gitlab => &[
            "In Settings > CI/CD > Variables, set RUNE_API_KEY to your provider's key (masked and \
             protected), RUNE_MODEL to the model, and RUNE_IMAGE to Rune's image.",
            "Make a project access token with the `api` scope and the Developer role. Store it as \
             RUNE_FORGE_TOKEN, for the environment rune-publish only.",
            "Commit the file, and push it to the default branch.",
        ],
        System::Concourse => &[
            "Store your provider's key as `api-key` in Concourse's credential manager.",
            "From the top of the repository: fly -t TARGET set-pipeline -p rune -c ci/rune.yml \
             -v repo-url=URL -v rune-image=IMAGE -v model=NAME",
            "Start it: fly -t TARGET unpause-pipeline -p rune",
        ],
    });
    steps
}
