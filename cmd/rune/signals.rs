//! The signals that end a run, and output that doesn't keep them from being heard.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use anyhow::Context;
use nix::errno::Errno;
use nix::libc::{PIPE_BUF, SIGHUP, SIGINT, SIGTERM};
use nix::poll::{PollFd, PollFlags, poll};
use rune_agent::{Interrupt, Signal};
use tokio::signal::unix::{SignalKind, signal};

/// After a signal, a reader that takes nothing for this long has stalled.
const STALL_MILLISECONDS: u16 = 250;

/// Set by the signal handler itself, since a blocked write holds up the runtime.
static IS_SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub(crate) fn interrupt_on_signals() -> anyhow::Result<Interrupt> {
    let mut handled = vec![SIGINT, SIGTERM];
    if !ignores_hangups() {
        handled.push(SIGHUP);
    }
    let interrupt = Interrupt::default();
    for number in handled {
        let cannot = || format!("can't handle signal {number}");
        let mut signals = signal(SignalKind::from_raw(number)).with_context(cannot)?;
        signal_hook::flag::register(number, IS_SIGNALLED.clone()).with_context(cannot)?;
        let interrupt = interrupt.clone();
        tokio::spawn(async move {
            signals.recv().await;
            match number {
                SIGINT => interrupt.raise(Signal::Interrupt),
                SIGHUP => interrupt.hang_up(),
                _ => interrupt.raise(Signal::Terminate),
            }
        });
    }
    Ok(interrupt)
}

/// As under `nohup`, whose user wants the run to go on.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}

/// Stdout or stderr. It waits for a slow reader without end, but not once a signal has come.
pub(crate) struct Stream<S> {
    stream: S,
    has_stalled: bool,
}

impl<S: AsFd> Stream<S> {
    pub(crate) fn of(stream: S) -> Self {
        Self { stream, has_stalled: false }
    }
}

impl<S: AsFd> Write for Stream<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let descriptor = self.stream.as_fd();
        while !self.has_stalled {
            let was_signalled = IS_SIGNALLED.load(Relaxed);
            match poll(&mut [PollFd::new(descriptor, PollFlags::POLLOUT)], STALL_MILLISECONDS) {
                Ok(0) if was_signalled => self.has_stalled = true,
                Ok(0) | Err(Errno::EINTR) => {}
                // A pipe that is ready takes this much without blocking.
                _ => {
                    return Ok(nix::unistd::write(
                        descriptor,
                        &bytes[..bytes.len().min(PIPE_BUF)],
                    )?);
                }
            }
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "its reader has stalled"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
