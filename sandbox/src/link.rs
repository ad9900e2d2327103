//! Rune's hold on one warden.

use std::ffi::OsString;
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{MsgFlags, send};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;

use crate::cgroup::Cgroup;
use crate::denial::Denials;
use crate::error::During;
use crate::net::{self, Egress};
use crate::protocol::{Abilities, Failure, Incoming, Job, Outcome, Outgoing, Ready, Setup, Update};
use crate::shared::{Role, Shared};
use crate::{End, Limit, warden};

/// Longer than the warden itself waits for a process that won't die.
const EXIT_TIMEOUT: Duration = Duration::from_millis(1500);

/// Dropping it ends the warden and its command, and waits for both.
pub(crate) struct Link {
    process: Child,
    socket: UnixStream,
    proxy: Option<TcpListener>,
    cgroup: Option<Cgroup>,
}

impl Link {
    /// Starts the process, which then waits for [`Self::set_up`].
    pub(crate) fn spawn(
        library_path: Option<OsString>,
        cgroup: Option<Cgroup>,
    ) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let process = Command::new("/proc/self/exe")
            .arg0(warden::NAME)
            .env_clear()
            .env(warden::NAME, "1")
            .envs(library_path.map(|path| ("LD_LIBRARY_PATH", path)))
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .during("can't start the sandbox's warden")?;
        Ok(Self { process, socket, proxy: None, cgroup })
    }

    pub(crate) fn cgroup(&self) -> Option<&Cgroup> {
        self.cgroup.as_ref()
    }

    /// The warden is sent `lent` with its set-up, and gives back what the next one is to be lent.
    pub(crate) async fn set_up(
        &mut self,
        setup: &Setup,
        lent: Vec<OwnedFd>,
    ) -> io::Result<Result<(Abilities, Shared), Failure>> {
        let failure = "the sandbox's warden didn't start";
        self.send(setup, lent).await.during(failure)?;
        let (ready, fds) = self.receive::<Ready>().await.during(failure)?;
        let (abilities, roles) = match ready {
            Ok(started) => started,
            Err(failure) => return Ok(Err(failure)),
        };
        let mut shared = Shared::from_parts(roles, fds);
        self.proxy = shared.remove(&Role::Proxy).map(TcpListener::from);
        if let Some(proxy) = &self.proxy {
            proxy.set_nonblocking(true)?;
        }
        Ok(Ok((abilities, shared)))
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Runs a command, and serves its proxy meanwhile. `order` gives a byte for the warden.
    pub(crate) async fn run(
        &self,
        job: &Job,
        streams: Vec<OwnedFd>,
        egress: &Arc<Egress>,
        denials: &Denials,
        order: impl Future<Output = u8>,
    ) -> io::Result<Outcome> {
        let proxy = self.proxy.as_ref().map(TcpListener::try_clone).transpose()?;
        let proxy = proxy.map(tokio::net::TcpListener::from_std).transpose()?;
        let serve = async {
            if let Some(proxy) = &proxy {
                net::serve(proxy, egress, denials).await;
            }
            std::future::pending().await
        };
        let mut was_terminated = false;
        let pass_on = async {
            let order = order.await;
            was_terminated = true;
            // If the warden has gone, the wait for its answer says so.
            let _ = send(self.socket.as_raw_fd(), &[order], MsgFlags::MSG_NOSIGNAL);
            std::future::pending().await
        };
        let answer = async {
            self.send(job, streams).await?;
            tokio::select! {
                answer = self.follow(denials) => answer,
                never = serve => never,
                never = pass_on => never,
            }
        };
        let answer = answer.await;
        let mut outcome = match answer {
            Ok(outcome) => outcome,
            // The warden shares the cgroup, and the kernel may pick it.
            Err(_) if self.cgroup.as_ref().is_some_and(Cgroup::ran_out_of_memory) => {
                Outcome { end: End::Limit(Limit::Memory), clean: false }
            }
            Err(error) => {
                return Err(error).during("the sandbox's warden ended before the command did");
            }
        };
        outcome.clean &= !was_terminated;
        Ok(outcome)
    }

    async fn follow(&self, denials: &Denials) -> io::Result<Outcome> {
        loop {
            match self.receive().await?.0 {
                Update::Denied(denial) => denials.record(denial),
                Update::Suspected(suspicion) => denials.suspect(suspicion),
                Update::Ended(outcome) => return Ok(outcome),
            }
        }
    }

    async fn send(&self, message: &impl Serialize, fds: Vec<OwnedFd>) -> io::Result<()> {
        let borrowed: Vec<BorrowedFd> = fds.iter().map(AsFd::as_fd).collect();
        let mut outgoing = Outgoing::new(message, &borrowed)?;
        match outgoing.send(&self.socket) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let events = tokio::net::UnixStream::from_std(self.socket.try_clone()?)?;
                events.async_io(Interest::WRITABLE, || outgoing.send(&self.socket)).await
            }
            sent => sent,
        }
    }

    async fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let events = tokio::net::UnixStream::from_std(self.socket.try_clone()?)?;
        let mut incoming = Incoming::default();
        events.async_io(Interest::READABLE, || incoming.receive(&self.socket)).await
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let hang_up = |mut socket: &UnixStream| {
            socket.shutdown(Shutdown::Write)?;
            socket.set_nonblocking(false)?;
            socket.set_read_timeout(Some(EXIT_TIMEOUT))?;
            socket.read_to_end(&mut Vec::new())
        };
        if hang_up(&self.socket).is_err() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}
