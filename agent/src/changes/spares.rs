//! The worktrees of runs that have ended, from which later runs make their own.

use std::sync::{Arc, Mutex};

use rune_sandbox::Policy;

use super::copy::Replica;
use super::off_thread;
use crate::base::interrupt::Interrupt;
use crate::base::lock;

/// Its clones are the same store. It never holds more worktrees than there were runs at one time.
#[derive(Clone, Default)]
pub(crate) struct Spares(Arc<Mutex<Vec<Replica>>>);

impl Spares {
    /// This blocks: it removes a worktree that no later run could use.
    pub(super) fn keep(&self, replica: Replica) {
        if replica.can_be_checked() {
            lock(&self.0).push(replica);
        }
    }

    /// This blocks too.
    pub(super) fn take(&self, policy: &Policy) -> Option<Replica> {
        let replica = lock(&self.0).pop()?;
        (replica.sandbox.policy() == policy).then_some(replica)
    }

    /// After a signal, what can't be removed in time stays in `TMPDIR`.
    pub(crate) async fn remove_all(&self, interrupt: &Interrupt) {
        let all = std::mem::take(&mut *lock(&self.0));
        if !all.is_empty() && off_thread(interrupt, move |_| drop(all)).await.is_err() {
            tracing::warn!("there was no time to remove all worktrees from TMPDIR");
        }
    }
}
