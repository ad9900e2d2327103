//! Where a command may connect to: the proxy, listed addresses, and the servers of its run.

use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::Arc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{SockaddrStorage, UnixAddr, connect, getpeername};

use super::listeners::Owner;
use super::sockets::{Socket, inode_of, until_nul};
use super::{Supervisor, errno};
use crate::paths::{Level, location, through};
use crate::sys::{self, Call, Reply};
use crate::{Denial, DenialKind};

/// Each connection under way takes a thread.
const MAX_UNDER_WAY: usize = 512;
/// libc tries these for every user or host lookup, and does without. Recording that would be noise.
const LOOKUP_SERVICES: [&str; 4] =
    ["/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/var/lib/sss"];

enum Destination {
    Inet(SocketAddr),
    Abstract(UnixAddr),
    /// Held open, so that its name can't be made to lead elsewhere after the check.
    Named(File),
}

impl Supervisor {
    /// On success, the call has been answered, or another thread will answer it.
    pub(super) fn connect(&mut self, call: &Call) -> nix::Result<()> {
        let held = self.held.get(inode_of(call)?);
        let caller = self.caller(call);
        let address = caller.socket_address(call)?;
        let Some(socket) = held else {
            self.connect_udp(&self.borrow_udp(call).ok_or(Errno::EISCONN)?, &address)?;
            self.calls.answer(call, Ok(Reply::Return(0)));
            return Ok(());
        };
        let (family, rest) = address.split_first_chunk().ok_or(Errno::EINVAL)?;
        let destination = match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (family, _) if family != socket.family => return Err(Errno::EAFNOSUPPORT),
            (libc::AF_UNIX, [0, name @ ..]) => self.judge_abstract(name)?,
            (libc::AF_UNIX, path) => {
                self.judge_named(caller.file(libc::AT_FDCWD, until_nul(path), true)?)?
            }
            (family, rest) => self.judge_inet(parse_inet(family, rest).ok_or(Errno::EINVAL)?)?,
        };
        if Arc::strong_count(&self.held) > MAX_UNDER_WAY {
            return Err(Errno::EAGAIN);
        }
        let calls = self.calls.clone();
        let held = self.held.clone();
        let call = *call;
        let finish = move || {
            let result = destination.dial(&socket);
            let under_way = (result == Err(Errno::EINPROGRESS)).then(|| socket.clone());
            // The copy goes first: the peer must see the end of the stream as soon as the command
            // closes it.
            if result.is_ok() {
                held.release(socket.inode);
            }
            drop(socket);
            calls.answer(&call, result.map(|()| Reply::Return(0)));
            if let Some(socket) = under_way.filter(|socket| connects(socket)) {
                held.release(socket.inode);
            }
        };
        std::thread::Builder::new().stack_size(128 << 10).spawn(finish).map(drop).map_err(errno)
    }

    fn judge_inet(&mut self, address: SocketAddr) -> nix::Result<Destination> {
        let plain = SocketAddr::new(address.ip().to_canonical(), address.port());
        if plain == self.proxy || self.domains.lists(plain) {
            return Ok(Destination::Inet(address));
        }
        let why = if may_be_own(plain) {
            match self.listeners.tcp(plain).map_err(errno)? {
                Owner::Command => return Ok(Destination::Inet(address)),
                // No denial: waiting for a server of one's own to come up looks just like this.
                Owner::Nobody => return Err(Errno::ECONNREFUSED),
                Owner::Host => "is a service outside the sandbox",
            }
        } else {
            "is not a listed address, and other hosts are reached through the proxy in HTTPS_PROXY"
        };
        self.denials.record(self.domains.refuse(plain, why));
        Err(Errno::EACCES)
    }

    fn judge_abstract(&mut self, name: &[u8]) -> nix::Result<Destination> {
        match self.listeners.abstract_unix(name).map_err(errno)? {
            Owner::Command => UnixAddr::new_abstract(name).map(Destination::Abstract),
            Owner::Nobody => Err(Errno::ECONNREFUSED),
            Owner::Host => Err(self.refuse_unix(format!("@{}", name.escape_ascii()))),
        }
    }

    fn judge_named(&self, file: File) -> nix::Result<Destination> {
        let found = file.metadata().map_err(errno)?;
        let real = location(&file).map_err(errno)?;
        // An older socket was moved in from a writable folder of the host.
        let older = sys::birth(&file).zip(self.born).is_some_and(|(made, born)| made < born);
        if self.private_devices.contains(&found.dev())
            || (real.starts_with(&self.scratch) && !older)
        {
            return Ok(Destination::Named(file));
        }
        if !found.file_type().is_socket()
            || LOOKUP_SERVICES.iter().any(|folder| real.starts_with(folder))
        {
            return Err(Errno::ECONNREFUSED);
        }
        let is_writable = self.rules.level(&real) == Level::Write;
        let owner = if is_writable { self.listeners.named_unix(&file) } else { Owner::Host };
        match owner {
            Owner::Command => Ok(Destination::Named(file)),
            // A server of the run's own has ended, or doesn't listen yet.
            Owner::Nobody if !older => Err(Errno::ECONNREFUSED),
            _ => Err(self.refuse_unix(real.display().to_string())),
        }
    }

    fn refuse_unix(&self, target: String) -> Errno {
        let reason = format!(
            "the socket {target} is closed: no command of this run is known to listen on it"
        );
        let fix = "none: start the server in this run, with its socket under $TMPDIR".into();
        self.denials.record(Denial { kind: DenialKind::Network, target, fix, reason });
        Errno::EACCES
    }
}

impl Destination {
    fn dial(&self, socket: &Socket) -> nix::Result<()> {
        let fd = socket.fd.as_raw_fd();
        match self {
            Self::Inet(address) => connect(fd, &SockaddrStorage::from(*address)),
            Self::Abstract(name) => connect(fd, name),
            Self::Named(file) => connect(fd, &UnixAddr::new(&through(file))?),
        }
    }
}

/// Docker redirects a loopback address's DNS port to its resolver, whoever listens there.
pub(super) fn may_be_own(address: SocketAddr) -> bool {
    const DNS_PORT: u16 = 53;
    address.ip().to_canonical().is_loopback() && address.port() != DNS_PORT
}

/// Waits for a non-blocking connection to succeed or fail.
fn connects(socket: &Socket) -> bool {
    let _ = poll(&mut [PollFd::new(socket.fd.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE);
    getpeername::<SockaddrStorage>(socket.fd.as_raw_fd()).is_ok()
}

/// Reads what follows the family in a `sockaddr_in` or `sockaddr_in6`. "Any address" means loopback
/// to `connect`.
pub(super) fn parse_inet(family: i32, bytes: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = bytes.split_first_chunk()?;
    let port = u16::from_be_bytes(*port);
    if family == libc::AF_INET {
        let address = Ipv4Addr::from(*rest.first_chunk::<4>()?);
        return Some(
            (if address.is_unspecified() { Ipv4Addr::LOCALHOST } else { address }, port).into(),
        );
    }
    let (address, scope) = rest.get(4..)?.split_first_chunk::<16>()?;
    let address = match Ipv6Addr::from(*address).to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.to_ipv6_mapped(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST,
        _ => Ipv6Addr::from(*address),
    };
    let scope = scope.first_chunk().map_or(0, |id| u32::from_ne_bytes(*id));
    Some(SocketAddrV6::new(address, port, 0, scope).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_can_be_a_commands_own_and_never_its_dns_port() {
        let own = |address: &str| may_be_own(address.parse().unwrap());
        assert!(own("127.0.0.11:8053") && own("[::1]:80"));
        assert!(!own("127.0.0.11:53") && !own("192.0.2.1:80"));
    }

    #[test]
    fn any_address_is_judged_as_loopback() {
        let parsed = |family, rest: &[u8]| {
            let address = parse_inet(family, &[&[0, 80], rest].concat())?;
            Some(format!("{} {}", address.ip().to_canonical(), address.port()))
        };
        let mapped = [&[0; 4][..], &Ipv4Addr::UNSPECIFIED.to_ipv6_mapped().octets()].concat();
        assert_eq!(parsed(libc::AF_INET, &[0; 12]).unwrap(), "127.0.0.1 80");
        assert_eq!(parsed(libc::AF_INET6, &[0; 24]).unwrap(), "::1 80");
        assert_eq!(parsed(libc::AF_INET6, &mapped).unwrap(), "127.0.0.1 80");
        assert_eq!(parsed(libc::AF_INET6, &[0; 19]), None);
    }
}
