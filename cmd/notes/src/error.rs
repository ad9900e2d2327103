//! Why a call was refused.

use std::io;

use crate::merge::Conflict;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    SignedOut(&'static str),
    #[error("{0}")]
    Forbidden(String),
    /// Also for what the caller may not see, so that a private name can't be probed for.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    /// A name is taken, or the assistant is at work.
    #[error("{0}")]
    InUse(String),
    #[error("the file has changed in the meantime, and the changes can't be merged")]
    Conflict(Box<Conflict>),
    #[error("{what} may hold {} at most", size(*.limit))]
    TooLarge { what: &'static str, limit: usize },
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    TooMany(&'static str),
    #[error("can't sign in with {name}: {cause}")]
    Provider { name: String, cause: String },
    #[error("can't use the notes folder: {0}")]
    Disk(#[from] io::Error),
    #[error("can't use chat.db: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("{0}")]
    Internal(String),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

pub(crate) fn within(limit: usize, what: &'static str, bytes: usize) -> Result<()> {
    if bytes <= limit { Ok(()) } else { Err(Error::TooLarge { what, limit }) }
}

fn size(bytes: usize) -> String {
    match bytes {
        ..0x400 => format!("{bytes} bytes"),
        0x400..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{} MiB", bytes >> 20),
    }
}
