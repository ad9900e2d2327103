//! Git's objects and their names. A folder is known only by its listing, so a git library, which
//! wants every object at hand, can't write these.

use std::fmt;

use ring::digest::{self, Algorithm};
use serde::{Deserialize, Serialize};

/// A whole SHA-1 or SHA-256 name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ObjectId(String);

impl TryFrom<String> for ObjectId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if matches!(text.len(), 40 | 64) && text.chars().all(|c| c.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err("expected a commit's whole id")
        }
    }
}

impl ObjectId {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn short(&self) -> &str {
        &self.0[..10]
    }

    /// The hash function of the repository that this name is from.
    pub(crate) fn algorithm(&self) -> &'static Algorithm {
        if self.0.len() == 64 { &digest::SHA256 } else { &digest::SHA1_FOR_LEGACY_USE_ONLY }
    }

    fn bytes(&self) -> impl Iterator<Item = u8> {
        (0..self.0.len())
            .step_by(2)
            .filter_map(|at| u8::from_str_radix(&self.0[at..at + 2], 16).ok())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    #[serde(rename = "100644", alias = "100664")]
    Regular = 0o100644,
    #[serde(rename = "100755")]
    Executable = 0o100755,
    #[serde(rename = "120000")]
    Link = 0o120000,
    #[serde(rename = "040000", alias = "40000")]
    Folder = 0o040000,
    #[serde(rename = "160000")]
    Submodule = 0o160000,
}

/// A line of a folder's listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) mode: Mode,
    pub(crate) id: ObjectId,
}

/// Each has the number that a pack gives it.
#[derive(Clone, Copy)]
pub(crate) enum ObjectKind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

impl ObjectKind {
    pub(crate) fn id_of(self, bytes: &[u8], algorithm: &'static Algorithm) -> ObjectId {
        let name = match self {
            Self::Commit => "commit",
            Self::Tree => "tree",
            Self::Blob => "blob",
        };
        let mut hash = digest::Context::new(algorithm);
        hash.update(format!("{name} {}\0", bytes.len()).as_bytes());
        hash.update(bytes);
        ObjectId(rune_agent::hex(hash.finish().as_ref()))
    }
}

pub(crate) struct Object {
    pub(crate) kind: ObjectKind,
    pub(crate) bytes: Vec<u8>,
}

impl Object {
    pub(crate) fn tree(mut entries: Vec<Entry>) -> Self {
        // Git sorts a folder as if its name ended in a slash.
        entries.sort_by_cached_key(|entry| match entry.mode {
            Mode::Folder => format!("{}/", entry.name),
            _ => entry.name.clone(),
        });
        let mut bytes = Vec::new();
        for Entry { name, mode, id } in entries {
            bytes.extend(format!("{:o} {name}\0", mode as u32).as_bytes());
            bytes.extend(id.bytes());
        }
        Self { kind: ObjectKind::Tree, bytes }
    }

    pub(crate) fn id(&self, algorithm: &'static Algorithm) -> ObjectId {
        self.kind.id_of(&self.bytes, algorithm)
    }
}
