//! What Rune and a warden say to each other: JSON with its length in front, and descriptors
//! alongside.
//!
//! Rune sends a [`Setup`] and gets [`Ready`]. Then, for each command, it sends a [`Job`] and gets
//! [`Update`]s until the last. Meanwhile it may send [`STOP`]. When Rune's end
//! closes, for whatever reason, the warden ends the command and itself.

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::net::Domains;
use crate::paths::Rules;
use crate::shared::Role;
use crate::symptoms::Suspicion;
use crate::{Denial, End, Limits, Program, sys};

/// A bare byte, which has the warden send `SIGTERM` to the command's processes, and kill what is
/// left of them after a moment. It may cross the outcome, so that warden takes no further job.
pub(crate) const STOP: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    /// Of the descriptors that come along.
    pub(crate) roles: Vec<Role>,
    pub(crate) env: Vec<(OsString, OsString)>,
    /// `None` when the policy is lifted.
    pub(crate) confinement: Option<Confinement>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Confinement {
    /// Includes the scratch folder.
    pub(crate) rules: Rules,
    pub(crate) scratch: PathBuf,
    pub(crate) domains: Domains,
    pub(crate) syscalls: Vec<String>,
    pub(crate) limits: Limits,
    pub(crate) cgroup: Option<PathBuf>,
    pub(crate) try_namespaces: bool,
    pub(crate) landlock_abi: u8,
    /// With no supervisor, leave the network open instead of closing it.
    pub(crate) open_if_unsupervised: bool,
    /// Rune is root and the checkout belongs to someone else.
    pub(crate) override_modes: bool,
}

/// Comes with a descriptor for each role.
pub(crate) type Ready = Result<(Abilities, Vec<Role>), Failure>;

/// What the warden could set up. Each error says why not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Abilities {
    pub(crate) seccomp: Result<(), String>,
    pub(crate) supervisor: Result<(), String>,
    pub(crate) namespaces: Result<(), String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    /// Namespaces failed halfway, which only a new warden can undo.
    Namespaces(String),
    Other(String),
}

/// Comes with the command's input, if it has any, and its two outputs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) program: Program,
    pub(crate) cwd: OsString,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Update {
    Denied(Denial),
    Suspected(Suspicion),
    Ended(Outcome),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) end: End,
    /// No process is left, so the warden can take another job.
    pub(crate) clean: bool,
}

/// A message on its way out. `send` can be called again after `WouldBlock`.
pub(crate) struct Outgoing<'a> {
    bytes: Vec<u8>,
    sent: usize,
    fds: &'a [BorrowedFd<'a>],
}

impl<'a> Outgoing<'a> {
    pub(crate) fn new(message: &impl Serialize, fds: &'a [BorrowedFd<'a>]) -> io::Result<Self> {
        let body = serde_json::to_vec(message)?;
        Ok(Self { bytes: [&body.len().to_le_bytes()[..], &body].concat(), sent: 0, fds })
    }

    pub(crate) fn send(&mut self, socket: &UnixStream) -> io::Result<()> {
        while self.sent < self.bytes.len() {
            let fds: Vec<_> = self.fds.iter().map(AsRawFd::as_raw_fd).collect();
            let rights = [ControlMessage::ScmRights(&fds)];
            let rights = if fds.is_empty() { &[][..] } else { &rights };
            let rest = [IoSlice::new(&self.bytes[self.sent..])];
            self.sent +=
                sendmsg::<()>(socket.as_raw_fd(), &rest, rights, MsgFlags::MSG_NOSIGNAL, None)?;
            self.fds = &[];
        }
        Ok(())
    }
}

/// A message on its way in. `receive` can be called again after `WouldBlock`.
#[derive(Default)]
pub(crate) struct Incoming {
    bytes: Vec<u8>,
    fds: Vec<OwnedFd>,
}

impl Incoming {
    pub(crate) fn receive<T: DeserializeOwned>(
        &mut self,
        socket: &UnixStream,
    ) -> io::Result<(T, Vec<OwnedFd>)> {
        loop {
            // Not a byte more is read, since it belongs to whatever follows.
            let missing = match self.bytes.split_first_chunk() {
                None => size_of::<usize>() - self.bytes.len(),
                Some((length, body)) if body.len() < usize::from_le_bytes(*length) => {
                    usize::from_le_bytes(*length) - body.len()
                }
                Some((_, body)) => {
                    return Ok((serde_json::from_slice(body)?, std::mem::take(&mut self.fds)));
                }
            };
            let mut chunk = [0; 8192];
            let room = missing.min(chunk.len());
            match sys::receive(socket, &mut chunk[..room], &mut self.fds)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.bytes.extend_from_slice(&chunk[..count]),
            }
        }
    }
}
