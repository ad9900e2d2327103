//! Making sockets for a command, and letting them listen.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::sync::{Arc, Mutex};

use libc::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_CLOEXEC, SOCK_DGRAM, SOCK_NONBLOCK,
    SOCK_SEQPACKET, SOCK_STREAM,
};
use nix::errno::Errno;
use nix::sys::socket::sockopt::{BindToDevice, Ipv6V6Only};
use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockType, getsockopt, listen, setsockopt, socketpair,
};
use nix::sys::stat::fstat;

use super::servers::Server;
use super::{Supervisor, errno};
use crate::symptoms::{Suspicion, is_ungranted_temporary, tmp_denial, udp_denial};
use crate::sys::{self, Call, Reply};
use crate::warden::tree;
use crate::{Denial, lock};

pub(super) struct Socket {
    pub(super) fd: OwnedFd,
    pub(super) inode: u64,
    pub(super) family: i32,
    /// Where the command got it: the first place to look for it later.
    given_as: String,
}

/// The supervisor's copies of sockets that are neither connected nor listening, by inode.
#[derive(Default)]
pub(in crate::warden) struct Held(Mutex<HashMap<u64, Arc<Socket>>>);

impl Held {
    pub(super) fn get(&self, inode: u64) -> Option<Arc<Socket>> {
        lock(&self.0).get(&inode).cloned()
    }

    pub(super) fn release(&self, inode: u64) {
        lock(&self.0).remove(&inode);
    }

    pub(in crate::warden) fn clear(&self) {
        lock(&self.0).clear();
    }

    /// Drops the sockets that no process of the command has any more.
    fn forget_closed(&self) {
        let inode_at = |link: &std::path::Path| fs::metadata(link).ok().map(|found| found.ino());
        let mut held = lock(&self.0);
        let moved =
            held.values().filter(|socket| inode_at(socket.given_as.as_ref()) != Some(socket.inode));
        let mut closed: HashSet<_> = moved.map(|socket| socket.inode).collect();
        if !closed.is_empty() {
            let tables =
                tree::descendants().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")));
            for inode in tables.flatten().flatten().filter_map(|entry| inode_at(&entry.path())) {
                closed.remove(&inode);
            }
            held.retain(|inode, _| !closed.contains(inode));
        }
    }

    fn insert(&self, socket: Socket) {
        const SWEEP_EVERY: usize = 64;
        if lock(&self.0).len() % SWEEP_EVERY == SWEEP_EVERY - 1 {
            self.forget_closed();
        }
        lock(&self.0).insert(socket.inode, Arc::new(socket));
    }
}

/// The inode of the socket in a call's first argument.
pub(super) fn inode_of(call: &Call) -> nix::Result<u64> {
    let found = fs::metadata(descriptor(call, call.int(0))).map_err(|_| Errno::EBADF)?;
    if found.file_type().is_socket() { Ok(found.ino()) } else { Err(Errno::ENOTSOCK) }
}

/// The path in a `sockaddr_un`.
pub(super) fn until_nul(path: &[u8]) -> &[u8] {
    path.split(|byte| *byte == 0).next().unwrap_or(path)
}

fn descriptor(call: &Call, number: i32) -> String {
    format!("/proc/{}/fd/{number}", call.thread)
}

impl Supervisor {
    pub(super) fn socket(&self, call: &Call) -> nix::Result<Reply> {
        let family = call.int(0);
        let kind = call.int(1);
        let protocol = call.int(2);
        match (family, kind & !(SOCK_CLOEXEC | SOCK_NONBLOCK), protocol) {
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP)
            | (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _) => {}
            // Lists interfaces. Without capabilities it changes nothing, and talks to the kernel
            // alone.
            (AF_NETLINK, _, libc::NETLINK_ROUTE) => return Ok(Reply::Proceed),
            // Go takes this, and no other error, as a cue to use plain TCP.
            (AF_INET | AF_INET6, SOCK_STREAM, _) => return Err(Errno::EPROTONOSUPPORT),
            (AF_INET | AF_INET6, SOCK_DGRAM, _) => return self.udp_socket(kind, protocol),
            (AF_INET | AF_INET6 | libc::AF_PACKET | libc::AF_VSOCK, ..) => {
                self.denials.record(raw_denial());
                return Err(Errno::EACCES);
            }
            (AF_UNIX, SOCK_DGRAM, _) => {
                self.denials.suspect(Suspicion::UnixDatagram);
                return Err(Errno::EACCES);
            }
            // libc tries the rest for lookups, and does without.
            _ => return Err(Errno::EACCES),
        }
        let fd = sys::socket(family, kind, protocol)?;
        let inode = fstat(&fd)?.st_ino;
        let number = self.calls.give(call, &fd, kind & SOCK_CLOEXEC != 0)?;
        self.held.insert(Socket { fd, inode, family, given_as: descriptor(call, number) });
        Ok(Reply::Return(number))
    }

    /// Gives sequenced-packet sockets instead. They keep messages apart too, but only ever reach
    /// each other.
    pub(super) fn datagram_pair(&self, call: &Call) -> nix::Result<Reply> {
        let memory = self.memory(call, true)?;
        let kind = call.int(1);
        let flags = SockFlag::from_bits_truncate(kind & SOCK_NONBLOCK) | SockFlag::SOCK_CLOEXEC;
        let (first, second) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
        let give = |fd| self.calls.give(call, fd, kind & SOCK_CLOEXEC != 0).map(i32::to_ne_bytes);
        memory
            .write_all_at(&[give(first)?, give(second)?].concat(), call.args[3])
            .map_err(|_| Errno::EFAULT)?;
        Ok(Reply::Return(0))
    }

    /// Binding reaches nobody, and Landlock judges where a socket's file may be made.
    pub(super) fn bind(&self, call: &Call) -> Reply {
        // A copy held here must not keep a closed socket's port taken.
        self.held.forget_closed();
        // The command's own error seldom names the path.
        if self.guards_hosts_tmp
            && let Ok(address) = self.caller(call).socket_address(call)
            && let Some(path) = address.strip_prefix(&(AF_UNIX as u16).to_ne_bytes())
            && is_ungranted_temporary(OsStr::from_bytes(until_nul(path)).as_ref(), &self.rules)
        {
            self.denials.record(tmp_denial());
        }
        Reply::Proceed
    }

    pub(super) fn listen(&self, call: &Call) -> nix::Result<Reply> {
        let inode = inode_of(call)?;
        let Some(socket) = self.held.get(inode) else {
            return if self.listeners.own.find(inode).is_some() {
                Ok(Reply::Return(0))
            } else {
                Err(Errno::EINVAL)
            };
        };
        if socket.family != AF_UNIX {
            // Whatever address it is bound to, it now hears this machine only. Undoing that takes a
            // capability.
            setsockopt(&socket.fd, BindToDevice, &"lo".into()).or_else(|errno| {
                if getsockopt(&socket.fd, BindToDevice)? == "lo" { Ok(()) } else { Err(errno) }
            })?;
        }
        // Noted first, or another warden could take it for a service of the host.
        let ipv6_only = socket.family == AF_INET6 && getsockopt(&socket.fd, Ipv6V6Only)?;
        self.listeners.own.add(inode, Server { ipv6_only }).map_err(errno)?;
        listen(&socket.fd, Backlog::new(call.int(1)).unwrap_or(Backlog::MAXCONN))?;
        self.held.release(inode);
        Ok(Reply::Return(0))
    }
}

fn raw_denial() -> Denial {
    Denial {
        target: "raw".into(),
        reason: "raw, packet and vsock sockets are closed".into(),
        ..udp_denial()
    }
}
