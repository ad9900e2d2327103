//! Keeps blocking work off the one thread that serves connections.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::error::{Error, Result};

/// Each kind of work has threads of its own, so that a flood of one doesn't hold up the others.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Store,
    /// Rendering and searching.
    Heavy,
    /// Each hash takes tens of megabytes.
    Password,
}

pub(crate) struct Workers([Arc<Semaphore>; 3]);

impl Workers {
    pub(crate) fn new() -> Self {
        Self([8, 2, 1].map(|threads| Arc::new(Semaphore::new(threads))))
    }

    /// Once begun, `work` runs to its end, also if its client leaves.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.0[lane as usize].clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        done.await.map_err(|error| Error::Internal(error.to_string()))?
    }
}
