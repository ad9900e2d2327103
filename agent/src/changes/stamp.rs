//! What tells that a file has changed, without reading it.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use git2::FileMode;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::libc::{S_IFDIR, S_IFLNK, S_IFMT, S_IFREG};
use nix::sys::stat::{FileStat, fstat, fstatat};
use nix::sys::statfs::{self, FsType, fstatfs};
use nix::time::{ClockId, clock_gettime};

/// The longest that a kernel's file clock stands still.
pub(super) const TICK: Duration = Duration::from_millis(10);

/// These give a new stamp for every change to a file or to a folder's entries. Shares and mounted
/// buckets may not. On tmpfs, a write through mapped memory can leave a file's old stamp.
const STAMP_EVERY_CHANGE: [FsType; 4] = [
    statfs::BTRFS_SUPER_MAGIC,
    statfs::EXT4_SUPER_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
    FsType(0x5846_5342), // XFS
];

/// Seconds and nanoseconds.
pub(super) type Time = (i64, i64);

/// Differs after any change to a file, or to a folder's entries: no program can set the change
/// time.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub(super) identity: (u64, u64),
    pub(super) size: u64,
    pub(super) modified: Time,
    pub(super) changed: Time,
    /// `Tree` for a folder.
    pub(super) mode: FileMode,
}

impl Stamp {
    /// A link is not followed. `None` for what is absent, and for a pipe, a socket or a device.
    pub(super) fn at(path: &Path) -> Option<Self> {
        Self::within(AT_FDCWD, path.as_os_str())
    }

    /// The same for an entry of an open folder, which spares the kernel the way there.
    pub(super) fn within(folder: impl AsFd, name: &OsStr) -> Option<Self> {
        Self::from_status(&fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW).ok()?)
    }

    pub(super) fn of(file: impl AsFd) -> Option<Self> {
        Self::from_status(&fstat(file).ok()?)
    }

    /// The stamp of an open folder, if its file system can be relied on to change it.
    pub(super) fn of_folder(folder: impl AsFd) -> Option<Self> {
        let kind = fstatfs(&folder).ok()?.filesystem_type();
        if STAMP_EVERY_CHANGE.contains(&kind) { Self::of(folder) } else { None }
    }

    fn from_status(found: &FileStat) -> Option<Self> {
        let mode = match found.st_mode & S_IFMT {
            S_IFDIR => FileMode::Tree,
            S_IFLNK => FileMode::Link,
            S_IFREG if found.st_mode & 0o100 == 0 => FileMode::Blob,
            S_IFREG => FileMode::BlobExecutable,
            _ => return None,
        };
        Some(Self {
            identity: (found.st_dev, found.st_ino),
            size: found.st_size as u64,
            modified: (found.st_mtime, found.st_mtime_nsec),
            changed: (found.st_ctime, found.st_ctime_nsec),
            mode,
        })
    }

    /// One that no file has.
    pub(super) fn unseen(mode: FileMode) -> Self {
        Self { identity: (0, 0), size: 0, modified: (0, 0), changed: (0, 0), mode }
    }

    /// Whether it was so old at `moment` that any later write gives another stamp.
    pub(super) fn is_settled(&self, moment: SystemTime) -> bool {
        self.changed_at() + self.tick() < moment
    }

    /// Waits until the file clock has moved on, since a second write in the same tick would leave
    /// the same stamp.
    pub(super) fn outwait(&self) {
        const STEP: Duration = Duration::from_micros(500);
        let age = self.changed_at().elapsed().unwrap_or_default();
        for _ in 0..self.tick().saturating_sub(age).as_micros().div_ceil(STEP.as_micros()) {
            let now = clock_gettime(ClockId::CLOCK_REALTIME_COARSE);
            let has_moved_on = now.is_ok_and(|now| (now.tv_sec(), now.tv_nsec()) > self.changed);
            if has_moved_on && self.tick() == TICK {
                return;
            }
            std::thread::sleep(STEP);
        }
    }

    fn changed_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32)
    }

    /// How long the clock of its file system may stand still.
    fn tick(&self) -> Duration {
        if self.changed.1 == 0 { Duration::from_secs(1) } else { TICK }
    }
}
