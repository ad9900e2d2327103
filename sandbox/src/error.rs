use std::io;

use crate::Denial;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The policy is malformed.
    #[error("{0}")]
    Policy(String),
    /// This host can't enforce the policy.
    #[error("{0}")]
    Unenforceable(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Names the step that failed: a bare errno from deep in the set-up helps nobody.
pub(crate) trait During<T> {
    fn during(self, step: impl std::fmt::Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, step: impl std::fmt::Display) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("{step}: {error}"))
        })
    }
}
