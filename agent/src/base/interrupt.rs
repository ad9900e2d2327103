//! Ending a run from outside.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::watch;

/// Whether SIGHUP, which comes to the whole process, is what ends it. [`Signal`] is released with
/// two variants, and so can't say.
static IS_HANGUP: AtomicBool = AtomicBool::new(false);

/// Why a run is ended from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGINT, or a person's Ctrl-C.
    Interrupt,
    /// SIGTERM, or SIGHUP.
    Terminate,
}

impl Signal {
    /// The status that a shell gives a process which the signal has killed.
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Interrupt => 130,
            Self::Terminate if IS_HANGUP.load(Relaxed) => 129,
            Self::Terminate => 143,
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupt => "SIGINT",
            Self::Terminate if IS_HANGUP.load(Relaxed) => "SIGHUP",
            Self::Terminate => "SIGTERM",
        })
    }
}

/// A switch that stays thrown. Its clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(watch::Sender<Option<Signal>>);

impl Interrupt {
    /// Throws the switch. The first signal is the one that counts.
    pub fn raise(&self, signal: Signal) {
        self.0.send_modify(|first| *first = first.or(Some(signal)));
    }

    /// Throws the switch because the process got SIGHUP. If no signal came before it,
    /// [`Signal::Terminate`] has that name and the exit status 129 from then on.
    pub fn hang_up(&self) {
        IS_HANGUP.fetch_or(self.0.borrow().is_none(), Relaxed);
        self.raise(Signal::Terminate);
    }

    /// Runs `work` until it ends or the switch is thrown, which drops it.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Signal> {
        let mut switch = self.0.subscribe();
        let thrown =
            async { switch.wait_for(Option::is_some).await.ok().and_then(|signal| *signal) };
        tokio::select! {
            biased;
            Some(signal) = thrown => Err(signal),
            done = work => Ok(done),
        }
    }
}
