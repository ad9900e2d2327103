//! Skills: instructions in folders of their own, which join a turn when they are named, picked or
//! loaded.

mod file;
mod find;
mod mention;
mod tool;

use std::path::{Path, PathBuf};

pub(crate) use find::folders;
pub(crate) use tool::LoadSkill;

use crate::base::lenient;
use crate::base::text::{quoted, shorten};
use crate::config::Config;
use crate::extend::instructions::read_guidance;
use crate::report::outcome::Stop;
use crate::tool::ToolContext;
use crate::tool::filter::Narrowing;

const MAX_SKILLS: usize = 1000;
const MAX_NAME_BYTES: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 1024;
/// With many skills, their descriptions share this much of the system prompt.
const CATALOG_BYTES: usize = 16 << 10;

/// Instructions for one kind of task, from a `SKILL.md`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skill {
    /// What the user and the model call it by.
    pub name: String,
    /// One line, which may be empty.
    pub description: String,
    /// The folder that holds its file.
    pub folder: PathBuf,
    /// The instructions, without the frontmatter.
    pub body: String,
    pub(crate) narrowing: Narrowing,
    only_by_name: bool,
    has_allowed_tools: bool,
}

impl Skill {
    fn read(folder: &Path, ctx: &ToolContext) -> Result<Self, String> {
        let text = read_guidance(&folder.join(find::FILE), ctx)?;
        let (frontmatter, body) = file::parse(&text)?;
        // A name such as "PDF tools" is a title: nobody could write it after a `+`.
        let is_word = |name: &String| {
            (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(mention::is_name_char)
        };
        let name = frontmatter.name.filter(is_word).unwrap_or_else(|| folder_name(folder));
        let description = frontmatter.description.unwrap_or_default();
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self {
            narrowing: Narrowing {
                source: format!("the skill {name}"),
                allow: frontmatter.tools_allow,
                deny: frontmatter.tools_deny.unwrap_or_default(),
            },
            name,
            description: shorten(&description, MAX_DESCRIPTION_BYTES).into(),
            folder: folder.into(),
            body: body.into(),
            only_by_name: frontmatter.only_by_name,
            has_allowed_tools: frontmatter.has_allowed_tools,
        })
    }

    /// The skill as the model gets it.
    pub(crate) fn block(&self) -> String {
        let Self { name, folder, body, narrowing: Narrowing { allow, deny, .. }, .. } = self;
        let mut rules = String::new();
        if let Some(tools) = allow {
            rules += &format!("Of your tools, only these work now: [{}]\n", tools.join(", "));
        }
        if !deny.is_empty() {
            rules += &format!("These tools don't work now: [{}]\n", deny.join(", "));
        }
        let (name, folder) = (quoted(name), quoted(&folder.to_string_lossy()));
        format!("<skill name={name} folder={folder}>\n{rules}{body}\n</skill>")
    }
}

/// The skills of one conversation, as they were at its start.
#[derive(Default)]
pub(crate) struct Skills {
    usable: Vec<Skill>,
    /// The folder's name, and what is wrong.
    broken: Vec<(String, String)>,
}

impl Skills {
    /// Of two with one name, the first counts. One that can't be read is a warning, until it is
    /// asked for.
    pub(crate) fn read(folders: &[PathBuf], ctx: &ToolContext) -> Self {
        let mut skills = Self::default();
        if folders.len() > MAX_SKILLS {
            ctx.events
                .warn(format!("only the first {MAX_SKILLS} of {} skills are used", folders.len()));
        }
        for folder in folders.iter().take(MAX_SKILLS) {
            match Skill::read(folder, ctx) {
                Ok(skill) if skills.usable.iter().any(|other| other.name == skill.name) => {}
                Ok(skill) if skills.named(&skill.name).is_err() => {}
                Ok(skill) => skills.usable.push(skill),
                Err(problem) => {
                    let file = folder.join(find::FILE);
                    let problem = format!("the skill {} can't be used: {problem}", file.display());
                    ctx.events.warn(&problem);
                    skills.broken.push((folder_name(folder), problem));
                }
            }
        }
        skills
    }

    pub(crate) fn all(&self) -> &[Skill] {
        &self.usable
    }

    /// Those that may join a turn without the user's naming them.
    pub(crate) fn on_offer(&self) -> impl Iterator<Item = &Skill> {
        self.usable.iter().filter(|skill| !skill.only_by_name)
    }

    /// To go on without a broken skill would also be to go on without its limits on tools.
    fn named(&self, name: &str) -> Result<Option<&Skill>, Stop> {
        let by_name = self.usable.iter().find(|skill| skill.name == name);
        let found =
            by_name.or_else(|| self.usable.iter().find(|skill| skill.folder.ends_with(name)));
        match self.broken.iter().find(|(folder, _)| found.is_none() && folder == name) {
            Some((_, problem)) => Err(Stop::Usage(problem.clone())),
            None => Ok(found),
        }
    }

    pub(crate) fn preloaded(&self, config: &Config) -> Result<Vec<&Skill>, Stop> {
        let names =
            config.preload_skills.iter().map(|name| name.trim().trim_start_matches(['+', '@']));
        let find =
            |name| self.named(name)?.ok_or_else(|| Stop::Usage(unknown(name, self.usable.iter())));
        let found = names.filter(|name| !name.is_empty()).map(find);
        found.collect::<Result<_, _>>().map(without_repeats)
    }

    pub(crate) fn mentioned(&self, prompt: &str) -> Result<Vec<&Skill>, Stop> {
        let found = mention::mentions(prompt).filter_map(|name| self.named(name).transpose());
        found.collect::<Result<_, _>>().map(without_repeats)
    }

    /// The names and descriptions, for the system prompt.
    pub(crate) fn catalog(&self) -> String {
        let share = CATALOG_BYTES / self.on_offer().count().max(1);
        let lines = self
            .on_offer()
            .map(|skill| format!("\n- {}: {}", skill.name, shorten(&skill.description, share)));
        let list: String = lines.collect();
        format!("Where one of these skills fits the task, get it with load_skill first:{list}")
    }
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a Skill>) -> String {
    let advice = match lenient::nearest(name, known.map(|skill| skill.name.as_str())) {
        Some(nearest) => format!("the nearest is `{nearest}`"),
        None => "none was found, and a skill is a file such as skills/NAME/SKILL.md".into(),
    };
    format!("there is no skill `{}`; {advice}", shorten(name, MAX_NAME_BYTES))
}

fn without_repeats(mut skills: Vec<&Skill>) -> Vec<&Skill> {
    let mut seen = std::collections::HashSet::new();
    skills.retain(|skill| seen.insert(&skill.name));
    skills
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into()
}
