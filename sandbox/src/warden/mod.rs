//! The warden: a second, small process of Rune's own executable that runs commands, one at a time.
//!
//! It holds no secret, sets up the confinement once, adopts every orphan, and outlives Rune just
//! long enough to end them. Its main thread watches the command. The launcher thread, which alone
//! is under the seccomp filters, starts it. The supervisor thread answers the system calls that
//! those filters hand over.

mod filters;
mod launcher;
mod mounts;
mod namespaces;
mod ruleset;
mod supervisor;
mod syscalls;
mod tree;
mod watchdog;

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use launcher::Launcher;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, setsid};
use supervisor::{Held, Listeners, Supervisor};
pub(crate) use syscalls::check_syscall_names;
use watchdog::Watchdog;

use crate::denial::Denials;
use crate::error::During;
use crate::protocol::{
    Abilities, Confinement, Failure, Incoming, Job, Outcome, Outgoing, Ready, Setup, Update,
};
use crate::shared::{Role, Shared};
use crate::{End, sys};

/// A process is a warden if this is both its name and a variable in its environment.
pub(crate) const NAME: &str = "rune-warden";
/// The first Landlock ABI that keeps signals inside the sandbox.
pub(crate) const SCOPED_ABI: u8 = 6;
/// What a command that is stopped has between `SIGTERM` and `SIGKILL`.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// Lets root read and write in another user's checkout.
const CAP_DAC_OVERRIDE: u32 = 1 << 1;
/// Lets the supervisor change modes and times there. No command gets it.
const CAP_FOWNER: u32 = 1 << 3;

/// Serves Rune, whose socket is standard input, until it hangs up.
pub(crate) fn serve() -> io::Result<()> {
    sys::start_afresh()?;
    // A signal meant for Rune or its process group must leave the warden alive to clean up.
    setsid()?;
    SigSet::all().thread_block()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (setup, lent) = Incoming::default().receive::<Setup>(&socket)?;
    let mut shared = Shared::from_parts(setup.roles.clone(), lent);
    let (mut warden, abilities) = match Warden::start(setup, &mut shared) {
        Ok(started) => started,
        Err(failure) => return Outgoing::new(&Ready::Err(failure), &[])?.send(&socket),
    };
    let (roles, fds) = shared.into_parts();
    let borrowed: Vec<_> = fds.iter().map(AsFd::as_fd).collect();
    Outgoing::new(&Ready::Ok((abilities, roles)), &borrowed)?.send(&socket)?;
    drop(fds);
    loop {
        let (job, mut streams) = Incoming::default().receive::<Job>(&socket)?;
        if streams.len() == 2 {
            // Opened by Rune, it would lie on the host's mount, where root can change its mode.
            streams.insert(0, std::fs::File::open("/dev/null")?.into());
        }
        let streams =
            streams.try_into().map_err(|_| io::Error::other("a job needs three streams"))?;
        let end = warden.run(job, streams, &socket);
        let clean = tree::end_all();
        let end = warden.watchdog.as_mut().and_then(Watchdog::last_look).map_or(end?, End::Limit);
        // Else a port that the command had bound would stay taken for other wardens' commands.
        warden.held.clear();
        warden.pass_on_denials(&socket)?;
        warden.denials.clear();
        Outgoing::new(&Update::Ended(Outcome { end, clean }), &[])?.send(&socket)?;
    }
}

struct Warden {
    launcher: Launcher,
    watchdog: Option<Watchdog>,
    child_ended: SignalFd,
    denials: Denials,
    held: Arc<Held>,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl Warden {
    fn start(
        Setup { env, confinement, .. }: Setup,
        shared: &mut Shared,
    ) -> Result<(Self, Abilities), Failure> {
        let lifted = || Err("the policy is lifted".into());
        let mut abilities =
            Abilities { seccomp: lifted(), supervisor: lifted(), namespaces: lifted() };
        let denials = Denials::default();
        let held = Arc::default();
        let (mut launcher, watchdog, proxy) = match confinement {
            Some(confinement) => {
                let (launcher, watchdog, proxy) =
                    confine(confinement, shared, &mut abilities, &denials, &held)?;
                (launcher, Some(watchdog), proxy)
            }
            None => (Launcher::start(None, || Ok(()))?.0, None, None),
        };
        launcher.set_environment(env, proxy.as_ref().map(TcpListener::local_addr).transpose()?);
        if let Some(proxy) = proxy {
            shared.insert(Role::Proxy, proxy);
        }
        prctl::set_child_subreaper(true).during("can't adopt orphans")?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let child_ended =
            SignalFd::with_flags(&Signal::SIGCHLD.into(), flags).during("signalfd")?;
        Ok((Self { launcher, watchdog, child_ended, denials, held }, abilities))
    }

    fn pass_on_denials(&self, rune: &UnixStream) -> io::Result<()> {
        for denial in self.denials.take_new() {
            Outgoing::new(&Update::Denied(denial), &[])?.send(rune)?;
        }
        for suspicion in self.denials.take_suspicions() {
            Outgoing::new(&Update::Suspected(suspicion), &[])?.send(rune)?;
        }
        Ok(())
    }

    /// Returns when the command's first process ends or must be ended. The rest of its tree may
    /// still run.
    fn run(&mut self, job: Job, streams: [OwnedFd; 3], rune: &UnixStream) -> io::Result<End> {
        let deadline = job.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.begin();
        }
        match self.launcher.launch(job, streams)? {
            Ok(leader) => self.watch(leader, deadline, rune),
            Err(end) => Ok(end),
        }
    }

    fn watch(
        &mut self,
        leader: Pid,
        mut deadline: Option<Instant>,
        mut rune: &UnixStream,
    ) -> io::Result<End> {
        let mut is_terminating = false;
        let mut leaders_end = None;
        let mut end_at_deadline = End::TimedOut;
        loop {
            let wake =
                deadline.into_iter().chain(self.watchdog.as_ref().map(Watchdog::next_look)).min();
            let wait = wake.map(|wake| {
                wake.saturating_duration_since(Instant::now()) + Duration::from_millis(1)
            });
            let wait =
                wait.map_or(PollTimeout::NONE, |wait| wait.try_into().unwrap_or(PollTimeout::MAX));
            let mut events = [rune.as_fd(), self.child_ended.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            match poll(&mut events, wait) {
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
            if events[0].any() != Some(false) {
                // The only order is to stop.
                rune.read_exact(&mut [0])?;
                deadline = deadline.into_iter().chain([Instant::now() + STOP_GRACE]).min();
                end_at_deadline = End::Signalled(libc::SIGKILL);
                is_terminating = true;
                tree::terminate_all();
            }
            self.child_ended.read_signal()?;
            leaders_end = tree::reap(leader).or(leaders_end);
            // A wrapper, such as a shell, dies of the signal while its child still cleans up.
            if let Some(end) = leaders_end
                && (!is_terminating || tree::is_gone())
            {
                return Ok(end);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(end_at_deadline);
            }
            if let Some(limit) = self.watchdog.as_mut().and_then(Watchdog::look_if_due) {
                return Ok(End::Limit(limit));
            }
            self.pass_on_denials(rune)?;
        }
    }
}

/// Sets up all that this host allows, and notes it in `abilities`. Whether that is enough is for
/// Rune to judge.
fn confine(
    confinement: Confinement,
    shared: &mut Shared,
    abilities: &mut Abilities,
    denials: &Denials,
    held: &Arc<Held>,
) -> Result<(Launcher, Watchdog, Option<TcpListener>), Failure> {
    if let Some(cgroup) = &confinement.cgroup {
        crate::cgroup::join(cgroup)?;
    }
    let mut listeners = Listeners::of_host(shared)?;
    let private = namespaces::enter(&confinement, shared)
        .map_err(|error| Failure::Namespaces(error.to_string()))?;
    abilities.namespaces = private.as_ref().map(drop).map_err(String::clone);
    let private = private.ok();
    if private.as_ref().is_some_and(|private| private.network) {
        listeners.add_own_namespace()?;
    }
    // From here on no command can read the warden, even without Landlock.
    prctl::set_dumpable(false).during("can't hide the warden's memory")?;
    prctl::set_no_new_privs().during("can't set no-new-privs")?;
    let kept = if confinement.override_modes { CAP_DAC_OVERRIDE | CAP_FOWNER } else { 0 };
    sys::keep_only_capabilities(kept).during("can't drop capabilities")?;

    let ruleset = |closed| ruleset::build(&confinement, private.as_ref(), closed);
    let (launcher, listener) =
        filters::start_launcher(&confinement, private.is_some(), abilities, ruleset)?;
    let memory_folders = private.as_ref().map_or(&[][..], |private| &private.memory_folders);
    let watchdog = Watchdog::new(&confinement, memory_folders);
    let Some(listener) = listener else { return Ok((launcher, watchdog, None)) };
    let proxy =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).during("can't open the proxy's port")?;
    nix::sys::socket::listen(&proxy, nix::sys::socket::Backlog::MAXCONN)
        .during("can't open the proxy's port")?;
    let address = proxy.local_addr()?;
    Supervisor::new(
        listener,
        confinement,
        private,
        listeners,
        address,
        denials.clone(),
        held.clone(),
    )?
    .start()?;
    Ok((launcher, watchdog, Some(proxy)))
}
