//! Changes to a file's mode, owner, times and extended attributes.
//!
//! Landlock has no say in these, and without namespaces no mount is read-only. So the supervisor
//! finds the file, judges where it lies, and makes the change itself.
//!
//! It also stands in for the capabilities that programs expect of root, with namespaces too. In a
//! writable path, root may change the mode and times of another user's file, and giving a file away
//! succeeds without effect.

use std::ffi::CString;
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown};
use std::path::Path;

use libc::*;
use nix::errno::Errno;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::geteuid;

use super::caller::Caller;
use super::{Supervisor, errno};
use crate::Access;
use crate::paths::{Files, Level, SHARED_MEMORY, identity, location, through};
use crate::sys::{self, Call, Reply};

/// Not yet in libc for every architecture.
const SYS_FCHMODAT2: i64 = 452;
/// The kernel's own limit.
const MAX_VALUE_BYTES: u64 = 64 << 10;

/// How a call's first arguments name its file.
#[derive(Clone, Copy)]
enum Naming {
    Path,
    /// A path whose last link is not followed.
    Link,
    Descriptor,
    /// A folder's descriptor and a path, with `AT_*` flags in this argument.
    At(Option<usize>),
}

/// What the arguments after those hold.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Mode,
    Owner,
    /// Two times, each in seconds and then in units of this many nanoseconds, if any.
    Times(Option<i64>),
    SetAttribute,
    RemoveAttribute,
}

const CALLS: &[(i64, Naming, Change)] = &[
    (SYS_fchmod, Naming::Descriptor, Change::Mode),
    (SYS_fchmodat, Naming::At(None), Change::Mode),
    (SYS_FCHMODAT2, Naming::At(Some(3)), Change::Mode),
    (SYS_fchown, Naming::Descriptor, Change::Owner),
    (SYS_fchownat, Naming::At(Some(4)), Change::Owner),
    (SYS_utimensat, Naming::At(Some(3)), Change::Times(Some(1))),
    (SYS_setxattr, Naming::Path, Change::SetAttribute),
    (SYS_lsetxattr, Naming::Link, Change::SetAttribute),
    (SYS_fsetxattr, Naming::Descriptor, Change::SetAttribute),
    (SYS_removexattr, Naming::Path, Change::RemoveAttribute),
    (SYS_lremovexattr, Naming::Link, Change::RemoveAttribute),
    (SYS_fremovexattr, Naming::Descriptor, Change::RemoveAttribute),
    #[cfg(target_arch = "x86_64")]
    (SYS_chmod, Naming::Path, Change::Mode),
    #[cfg(target_arch = "x86_64")]
    (SYS_chown, Naming::Path, Change::Owner),
    #[cfg(target_arch = "x86_64")]
    (SYS_lchown, Naming::Link, Change::Owner),
    #[cfg(target_arch = "x86_64")]
    (SYS_utime, Naming::Path, Change::Times(None)),
    #[cfg(target_arch = "x86_64")]
    (SYS_utimes, Naming::Path, Change::Times(Some(1000))),
    #[cfg(target_arch = "x86_64")]
    (SYS_futimesat, Naming::At(None), Change::Times(Some(1000))),
];

pub(in crate::warden) fn attribute_calls() -> impl Iterator<Item = i64> {
    CALLS.iter().map(|(number, ..)| *number)
}

pub(in crate::warden) fn owner_calls() -> impl Iterator<Item = i64> {
    CALLS.iter().filter(|(.., change)| *change == Change::Owner).map(|(number, ..)| *number)
}

impl Supervisor {
    /// `None` for a call of another kind.
    pub(super) fn change_attribute(&self, call: &Call) -> Option<nix::Result<Reply>> {
        let &(_, naming, change) = CALLS.iter().find(|(number, ..)| *number == call.number)?;
        let caller = self.caller(call);
        let changed = find(&caller, call, naming, change).and_then(|(file, rest)| {
            self.calls.confirm(call)?;
            let found = file.metadata().map_err(errno)?;
            if succeeds_without_effect(&found, naming, change, rest) {
                return Ok(());
            }
            self.judge_change(&file, &found, change)?;
            apply(&caller, &through(&file), change, rest)
        });
        Some(changed.map(|()| Reply::Return(0)))
    }

    fn judge_change(&self, file: &File, found: &Metadata, change: Change) -> nix::Result<()> {
        let real = location(file).map_err(errno)?;
        let kind = found.file_type();
        let is_times = matches!(change, Change::Times(_));
        let is_nameless =
            found.nlink() == 0 || !real.is_absolute() && (kind.is_fifo() || kind.is_socket());
        if self.is_writable(&real, found) {
            return Ok(());
        }
        let is_shared = real.parent() == Some(Path::new(SHARED_MEMORY))
            && self.rules.shares_memory()
            && found.is_file()
            && is_at(&real, found);
        if is_nameless || is_shared {
            // These lie in no writable path, so root may not open up those of another user.
            let is_foreign = geteuid().is_root() && found.uid() != 0;
            return if is_foreign { Err(Errno::EPERM) } else { Ok(()) };
        }
        // It may have been renamed just now.
        if location(file).is_ok_and(|now| self.is_writable(&now, found)) {
            return Ok(());
        }
        // Git and package managers touch what they read in a cache, and do without. Recording that
        // would be noise.
        let files = Files { workspace: Path::new("/"), scratch: None, rules: Some(&self.rules) };
        if !is_times && let Err(denial) = files.judge(&real, Access::Write) {
            self.denials.record(denial);
        }
        Err(Errno::EACCES)
    }

    fn is_writable(&self, real: &Path, found: &Metadata) -> bool {
        let is_private = self.private_devices.contains(&found.dev());
        (self.rules.level(real) == Level::Write || is_private) && is_at(real, found)
    }
}

/// Such a call needs no verdict.
fn succeeds_without_effect(found: &Metadata, naming: Naming, change: Change, args: &[u64]) -> bool {
    match (change, naming) {
        // Scripts touch /dev/null.
        (Change::Times(_), _) => found.file_type().is_char_device(),
        // Root gives each file that it unpacks to itself. A real call would clear the set-ID bits.
        (Change::Owner, Naming::Descriptor) => {
            (args[0] as u32, args[1] as u32) == (found.uid(), found.gid())
                && found.mode() & (S_ISUID | S_ISGID) == 0
        }
        _ => false,
    }
}

/// A link in /proc can lead into another container, where the path means something else.
fn is_at(real: &Path, found: &Metadata) -> bool {
    real.as_os_str().as_encoded_bytes().ends_with(b" (deleted)")
        || fs::symlink_metadata(real).is_ok_and(|there| identity(&there) == identity(found))
}

/// Returns the file, and the arguments that follow its name.
fn find<'a>(
    caller: &Caller,
    call: &'a Call,
    naming: Naming,
    change: Change,
) -> nix::Result<(File, &'a [u64])> {
    let (folder, path, flags, rest) = match naming {
        Naming::Descriptor => return Ok((caller.descriptor(call.int(0))?, &call.args[1..])),
        Naming::Path => (AT_FDCWD, call.args[0], 0, 1),
        Naming::Link => (AT_FDCWD, call.args[0], AT_SYMLINK_NOFOLLOW, 1),
        Naming::At(flags) => {
            (call.int(0), call.args[1], flags.map_or(0, |place| call.int(place)), 2)
        }
    };
    if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
        return Err(Errno::EINVAL);
    }
    // This is how libc spells `futimens`.
    let file = if path == 0 && folder != AT_FDCWD && matches!(change, Change::Times(_)) {
        caller.descriptor(folder)?
    } else {
        match caller.string(path)?.as_bytes() {
            b"" if flags & AT_EMPTY_PATH == 0 => return Err(Errno::ENOENT),
            b"" if folder != AT_FDCWD => caller.descriptor(folder)?,
            path => caller.file(folder, path, flags & AT_SYMLINK_NOFOLLOW == 0)?,
        }
    };
    Ok((file, &call.args[rest..]))
}

fn apply(caller: &Caller, file: &Path, change: Change, args: &[u64]) -> nix::Result<()> {
    match change {
        Change::Mode => {
            fs::set_permissions(file, Permissions::from_mode(args[0] as u32)).map_err(errno)
        }
        Change::Owner => {
            match chown(file, Some(args[0] as u32), Some(args[1] as u32)).map_err(errno) {
                // As root, tar and its kind restore owners, and fail if they can't. In a user
                // namespace, other owners are invalid.
                Err(Errno::EPERM | Errno::EINVAL) if geteuid().is_root() => Ok(()),
                changed => changed,
            }
        }
        Change::Times(unit) => {
            let [accessed, modified] = times(caller, args[0], unit)?;
            let follow = UtimensatFlags::FollowSymlink;
            utimensat(nix::fcntl::AT_FDCWD, file, &accessed, &modified, follow)
        }
        Change::SetAttribute if args[2] > MAX_VALUE_BYTES => Err(Errno::E2BIG),
        Change::SetAttribute => {
            let (name, mut value): (CString, _) =
                (caller.string(args[0])?, vec![0; args[2] as usize]);
            caller.read(args[1], &mut value)?;
            sys::set_attribute(file, &name, &value, args[3] as i32)
        }
        Change::RemoveAttribute => sys::remove_attribute(file, &caller.string(args[0])?),
    }
}

fn times(caller: &Caller, address: u64, unit: Option<i64>) -> nix::Result<[TimeSpec; 2]> {
    if address == 0 {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let mut words = [[0; 8]; 4];
    caller.read(address, words[..if unit.is_some() { 4 } else { 2 }].as_flattened_mut())?;
    let [first, second, third, fourth] = words.map(i64::from_ne_bytes);
    Ok(match unit {
        Some(unit) => [(first, second), (third, fourth)]
            .map(|(seconds, units)| TimeSpec::new(seconds, units.saturating_mul(unit))),
        None => [first, second].map(|seconds| TimeSpec::new(seconds, 0)),
    })
}
