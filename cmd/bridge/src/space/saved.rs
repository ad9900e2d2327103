//! A repository's saved commands. They lie outside the checkout, so that no branch can bring its
//! own.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rune_agent::sha256;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::control::{make_private, rune_folder};

const SCHEMA: u32 = 1;
const MAX_COMMANDS: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saved {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) command: String,
    /// From the repository's top.
    pub(super) directory: Option<String>,
    pub(super) group: Option<String>,
    #[serde(default)]
    pub(super) auto_start: bool,
    /// An agent wrote it in a sandboxed space, so no other space runs it.
    #[serde(default)]
    pub(super) sandboxed: bool,
}

impl Saved {
    pub(super) fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }

    /// The empty name stands for no group.
    pub(super) fn is_in(&self, group: &str) -> bool {
        self.group.as_deref().unwrap_or_default().to_lowercase() == group.to_lowercase()
    }

    /// Whether its line holds `$NAME` or `${NAME`.
    pub(super) fn uses(&self, variable: &str) -> bool {
        let mut mentions =
            self.command.split('$').skip(1).map(|rest| rest.strip_prefix('{').unwrap_or(rest));
        mentions.any(|rest| {
            rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next() == Some(variable)
        })
    }
}

/// The places of the commands that an id or a name stands for.
pub(super) fn named(commands: &[Saved], name: &str) -> Vec<usize> {
    let by_id = commands.iter().position(|saved| saved.id.eq_ignore_ascii_case(name));
    by_id.map_or_else(
        || (0..commands.len()).filter(|at| commands[*at].is_named(name)).collect(),
        |at| vec![at],
    )
}

pub(super) fn find(commands: &[Saved], name: &str, group: Option<&str>) -> Result<usize> {
    let mut found = named(commands, name);
    found.retain(|at| group.is_none_or(|group| commands[*at].is_in(group)));
    match (&found[..], group) {
        ([only], _) => Ok(*only),
        ([], None) => bail!("there is no saved command {name:?}; rune_list_commands lists them"),
        ([], Some(group)) => bail!("there is no saved command {name:?} in the group {group:?}"),
        _ => {
            let groups: Vec<_> =
                found.iter().map(|at| commands[*at].group.as_deref().unwrap_or_default()).collect();
            bail!(
                "several commands are named {name:?}; give an id, or one of the groups {groups:?}"
            )
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Contents {
    schema: u32,
    /// For a person who looks through the folder.
    repository: String,
    commands: Vec<Saved>,
}

pub(super) struct Store {
    repository: PathBuf,
    file: PathBuf,
}

impl Store {
    pub(super) fn of(repository: &Path) -> Result<Self> {
        let name = sha256(repository.as_os_str().as_encoded_bytes())[..32].to_owned();
        let folder = rune_folder("spaces")?;
        make_private(&folder)?;
        Ok(Self {
            repository: repository.into(),
            file: folder.canonicalize()?.join(name + ".json"),
        })
    }

    pub(super) fn read(&self) -> Result<Vec<Saved>> {
        let read = || {
            let text = match fs::read_to_string(&self.file) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
                text => text?,
            };
            let contents: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            ensure!(
                contents["schema"] == SCHEMA,
                "its `schema` is not {SCHEMA}; a newer Rune may have written it"
            );
            Ok(serde_json::from_value::<Contents>(contents)?.commands)
        };
        read().with_context(|| format!("can't read the saved commands in {}", self.file.display()))
    }

    pub(super) fn write(&self, commands: Vec<Saved>) -> Result<()> {
        ensure!(
            commands.len() <= MAX_COMMANDS,
            "a repository can have {MAX_COMMANDS} saved commands at most"
        );
        let contents = Contents {
            schema: SCHEMA,
            repository: self.repository.display().to_string(),
            commands,
        };
        let text = serde_json::to_string_pretty(&contents)? + "\n";
        rune_sandbox::replace_file(&self.file, text.as_bytes())
            .with_context(|| format!("can't write {}", self.file.display()))
    }

    /// A repository has one space at a time: this process, for as long as it keeps the file.
    pub(super) fn claim(&self) -> Result<File> {
        let mut lock =
            File::options().create(true).append(true).open(self.file.with_extension("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("{} is open in a space already", self.repository.display())
            }
            locked => locked?,
        }
        lock.set_len(0)?;
        write!(lock, "{}", std::process::id())?;
        Ok(lock)
    }

    /// The process of the repository's space, if it has one.
    pub(super) fn owner(&self) -> Option<i32> {
        let lock = File::open(self.file.with_extension("lock")).ok()?;
        let is_held = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
        std::io::read_to_string(lock).ok()?.parse().ok().filter(|pid| is_held && *pid > 0)
    }
}
