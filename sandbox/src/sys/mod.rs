//! All of Rune's unsafe code: thin wrappers for calls that no dependency offers safely. No policy
//! lives here.
#![allow(unsafe_code)]

mod mount;
mod notify;
mod spawn;

use std::ffi::CStr;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;

pub(crate) use mount::{attach_tree, clone_tree, raise_loopback, set_mount_attributes};
use nix::NixPath;
use nix::errno::Errno;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{ForkResult, Pid};
pub(crate) use notify::{Call, Listener, Reply};
pub(crate) use spawn::{Launch, spawn};

use crate::End;

/// Takes ownership of the descriptor that a system call returned.
///
/// # Safety
/// `result` must be negative, or a descriptor that nothing else owns.
unsafe fn owned(result: libc::c_long) -> nix::Result<OwnedFd> {
    let fd = Errno::result(result)? as RawFd;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Reads from a unix socket, and adds the descriptors that came along to `fds`.
pub(crate) fn receive(
    socket: impl AsFd,
    buffer: &mut [u8],
    fds: &mut Vec<OwnedFd>,
) -> io::Result<usize> {
    let (mut space, mut slices) = (nix::cmsg_space!([RawFd; 8]), [IoSliceMut::new(buffer)]);
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_fd().as_raw_fd(), &mut slices, Some(&mut space), flags)?;
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(received) = control {
            // SAFETY: the kernel has just made these descriptors for this process.
            fds.extend(received.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok(message.bytes)
}

pub(crate) fn socket(domain: i32, kind: i32, protocol: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointers and returns a new descriptor.
    unsafe { owned(libc::socket(domain, kind | libc::SOCK_CLOEXEC, protocol).into()) }
}

/// `connect`, with the address as the kernel takes it.
pub(crate) fn connect(socket: impl AsFd, address: &[u8]) -> nix::Result<()> {
    let (fd, length) = (socket.as_fd().as_raw_fd(), address.len() as libc::socklen_t);
    // SAFETY: the kernel copies `length` bytes, which need no alignment.
    Errno::result(unsafe { libc::connect(fd, address.as_ptr().cast(), length) }).map(drop)
}

/// A copy of another process's descriptor.
pub(crate) fn copy_descriptor(process: Pid, number: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: neither call takes a pointer, and each returns a new descriptor.
    unsafe {
        let process = owned(libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0))?;
        owned(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0))
    }
}

pub(crate) fn set_attribute(file: &Path, name: &CStr, value: &[u8], flags: i32) -> nix::Result<()> {
    // SAFETY: both strings are terminated, and the value's length is passed along.
    let result = file.with_nix_path(|file| unsafe {
        libc::setxattr(file.as_ptr(), name.as_ptr(), value.as_ptr().cast(), value.len(), flags)
    })?;
    Errno::result(result).map(drop)
}

pub(crate) fn remove_attribute(file: &Path, name: &CStr) -> nix::Result<()> {
    // SAFETY: both strings are terminated.
    let result =
        file.with_nix_path(|file| unsafe { libc::removexattr(file.as_ptr(), name.as_ptr()) })?;
    Errno::result(result).map(drop)
}

/// When a file was made, in seconds and nanoseconds, if its file system knows. On musl, `std` never
/// asks.
pub(crate) fn birth(file: impl AsFd) -> Option<(i64, u32)> {
    const BIRTH: u32 = 0x800;
    let (fd, mut found) = (file.as_fd().as_raw_fd(), [0i64; 32]);
    // SAFETY: the path is a terminated string, and the array has the 256 bytes of `struct statx`.
    let result = unsafe {
        libc::syscall(
            libc::SYS_statx,
            fd,
            c"".as_ptr(),
            libc::AT_EMPTY_PATH,
            BIRTH,
            found.as_mut_ptr(),
        )
    };
    // The mask of known fields comes first, and the time of birth at byte 80.
    (result == 0 && found[0] as u32 & BIRTH != 0).then_some((found[10], found[11] as u32))
}

/// The kernel's Landlock ABI. Zero when it has none, or a container hides it.
pub(crate) fn landlock_abi() -> u8 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    abi.clamp(0, u8::MAX.into()) as u8
}

/// Gives up, for this thread and those it starts, every capability outside the mask of the first
/// 32.
pub(crate) fn keep_only_capabilities(mask: u32) -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    for capability in (0..64u64).filter(|capability| u64::from(mask) >> capability & 1 == 0) {
        // SAFETY: no pointers. It fails past the kernel's last capability, and without CAP_SETPCAP;
        // no-new-privs makes the bounding set moot then.
        if unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0u64, 0u64, 0u64) } != 0 {
            break;
        }
    }
    // The effective, permitted and inheritable sets, for the low and the high capabilities.
    let (mut header, mut sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: both arrays have the layout that version 3 of the call reads and writes.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr())
    })?;
    let kept = [sets[1] & mask, sets[1] & mask, 0, 0, 0, 0];
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), kept.as_ptr()) })
        .map(drop)
}

/// Sheds what a new process inherits from whoever started Rune: open files, and an ignored
/// `SIGCHLD`. Call it before opening anything.
pub(crate) fn start_afresh() -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: no object of this process owns an inherited descriptor, and the listing's own is
        // closed by now.
        unsafe { libc::close(fd) };
    }
    // SAFETY: the default action runs no code of ours.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    Ok(())
}

/// Forks a process that has one thread.
pub(crate) fn fork() -> io::Result<ForkResult> {
    if fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("can't fork with threads running"));
    }
    // SAFETY: with no other thread, no lock can be held in the child.
    Ok(unsafe { nix::unistd::fork() }?)
}

/// Blanks this process's arguments after the program's name, since anyone may read them in /proc.
pub(crate) fn blank_arguments() -> io::Result<()> {
    let stat = fs::read("/proc/self/stat")?;
    let line = fs::read("/proc/self/cmdline")?;
    let stat = String::from_utf8_lossy(&stat);
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let mut bounds = after_name.split_whitespace().skip(45).map(str::parse::<usize>);
    let (Some(Ok(start @ 1..)), Some(Ok(end))) = (bounds.next(), bounds.next()) else {
        return Err(io::Error::other("/proc doesn't say where the arguments are"));
    };
    let name_length = line.iter().position(|byte| *byte == 0).unwrap_or(line.len());
    for address in start + name_length..end {
        // SAFETY: the kernel put the arguments in this writable range of the stack. Rust keeps only
        // raw pointers to them, and each still leads to a terminated string.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(0) };
    }
    Ok(())
}

/// Collects one child that has ended. Fails when there are no children at all.
///
/// Unlike nix's `waitpid`, this also reports a death by a real-time signal.
pub(crate) fn reap_one() -> nix::Result<Option<(Pid, End)>> {
    let mut status = 0;
    // SAFETY: the call writes one integer.
    let pid =
        Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) })?;
    let end = if libc::WIFEXITED(status) {
        End::Exited(libc::WEXITSTATUS(status))
    } else {
        End::Signalled(libc::WTERMSIG(status))
    };
    Ok((pid != 0).then_some((Pid::from_raw(pid), end)))
}
