//! The worktrees of runs that have ended, from which later runs make their own.

use std::sync::{Arc, Mutex};

use nix::sys::statfs::{
    BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, F2FS_SUPER_MAGIC, FsType, OVERLAYFS_SUPER_MAGIC, statfs,
};
use rune_sandbox::Policy;

use super::copy::Replica;
use super::off_thread;
use crate::base::interrupt::Interrupt;
use crate::base::lock;

/// A spare is trusted by its stamps. These file systems give a new one for every write. On tmpfs, a
/// write through mapped memory can leave the old one.
const STAMP_EVERY_WRITE: [FsType; 5] = [
    BTRFS_SUPER_MAGIC,
    EXT4_SUPER_MAGIC,
    F2FS_SUPER_MAGIC,
    OVERLAYFS_SUPER_MAGIC,
    FsType(0x5846_5342), // XFS
];

/// Its clones are the same store. It never holds more worktrees than there were runs at one time.
#[derive(Clone, Default)]
pub(crate) struct Spares(Arc<Mutex<Vec<Replica>>>);

impl Spares {
    /// This blocks: it removes a worktree that no later run could use.
    pub(super) fn keep(&self, replica: Replica) {
        let is_stamped = statfs(&replica.top)
            .is_ok_and(|found| STAMP_EVERY_WRITE.contains(&found.filesystem_type()));
        if is_stamped && !replica.sandbox.policy().unrestricted {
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
