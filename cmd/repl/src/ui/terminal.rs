//! The terminal itself: its modes, its size, its keys and its signals.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::terminal;
use nix::sys::signal::{Signal as Kill, kill};
use nix::unistd::Pid;
use rune_agent::Signal;
use tokio::signal::unix::{SignalKind, signal};

use super::{Notice, Notifier, graphics};
use crate::bar::Pair;

const PASTE_ON: &str = "\x1b[?2004h";
const PASTE_OFF: &str = "\x1b[?2004l";
/// An answer in the graphics protocol arrives as keys, between these two.
const ANSWER_START: KeyEvent = KeyEvent::new(KeyCode::Char('_'), KeyModifiers::ALT);
const ANSWER_END: KeyEvent = KeyEvent::new(KeyCode::Char('\\'), KeyModifiers::ALT);
const ANSWER_PAUSE: Duration = Duration::from_millis(100);

/// Puts the terminal right when it is dropped, so also after a panic.
pub(super) struct Terminal {
    out: Box<dyn Write>,
    is_raw: bool,
}

impl Terminal {
    pub(super) fn open(
        out: Box<dyn Write>,
        is_rich: bool,
        notifier: &Notifier,
    ) -> io::Result<Self> {
        forward_signals(notifier)?;
        let mut terminal = Self { out, is_raw: false };
        if is_rich {
            terminal.enter()?;
        }
        let notifier = notifier.clone();
        std::thread::Builder::new().spawn(move || {
            // An error is a terminal that has gone, which ends the chat as the end of input does.
            let _ = if is_rich { read_keys(&notifier) } else { read_lines(&notifier) };
            notifier.send(Notice::Closed);
        })?;
        Ok(terminal)
    }

    /// A terminal that reports no size gets the usual one.
    pub(super) fn size() -> (usize, usize) {
        let size = terminal::window_size().ok().filter(|size| size.columns > 0 && size.rows > 0);
        size.map_or((80, 24), |size| (usize::from(size.columns).max(2), size.rows.into()))
    }

    /// In pixels. A terminal that reports none gets a small one.
    pub(super) fn cell_size() -> Pair {
        let reported = terminal::window_size().ok().and_then(|size| {
            let width = size.width.checked_div(size.columns)?;
            Some((i64::from(width), i64::from(size.height.checked_div(size.rows)?)))
        });
        reported.filter(|(width, height)| width * height > 0).unwrap_or((8, 16))
    }

    /// One that can draw them answers, which becomes [`Notice::CanDraw`].
    pub(super) fn ask_about_pictures(&mut self) {
        // These two would take the question for a window's title.
        let name = std::env::var("TERM").unwrap_or_default();
        if !name.starts_with("tmux") && !name.starts_with("screen") {
            self.write(&graphics::question());
        }
    }

    /// A terminal that has gone sends SIGHUP, and ends its input.
    pub(super) fn write(&mut self, text: &str) {
        let _ = self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush());
    }

    /// Returns once the shell has brought Rune back.
    pub(super) fn suspend(&mut self) {
        self.leave();
        let _ = kill(Pid::from_raw(0), Kill::SIGTSTP);
        let _ = self.enter();
    }

    fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        self.is_raw = true;
        self.write(PASTE_ON);
        Ok(())
    }

    fn leave(&mut self) {
        if std::mem::take(&mut self.is_raw) {
            self.write(PASTE_OFF);
            let _ = terminal::disable_raw_mode();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.leave();
    }
}

fn forward_signals(notifier: &Notifier) -> io::Result<()> {
    for (kind, meaning) in [
        (SignalKind::interrupt(), Signal::Interrupt),
        (SignalKind::terminate(), Signal::Terminate),
        (SignalKind::hangup(), Signal::Terminate),
        (SignalKind::quit(), Signal::Terminate),
    ] {
        let mut signals = signal(kind)?;
        let notifier = notifier.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                notifier.send(Notice::Signal(meaning));
            }
        });
    }
    Ok(())
}

fn read_keys(notifier: &Notifier) -> io::Result<()> {
    loop {
        match event::read()? {
            Event::Key(key) if key == ANSWER_START => read_answer(notifier)?,
            Event::Key(key) if key.kind != KeyEventKind::Release => notifier.send(Notice::Key(key)),
            Event::Paste(text) => notifier.send(Notice::Paste(text)),
            Event::Resize(..) => notifier.send(Notice::Resized),
            _ => {}
        }
    }
}

fn read_answer(notifier: &Notifier) -> io::Result<()> {
    let mut answer = String::new();
    while event::poll(ANSWER_PAUSE)?
        && let Event::Key(key) = event::read()?
        && key != ANSWER_END
    {
        answer.extend(key.code.as_char());
    }
    if answer == graphics::YES {
        notifier.send(Notice::CanDraw);
    }
    Ok(())
}

fn read_lines(notifier: &Notifier) -> io::Result<()> {
    for line in io::stdin().lock().split(b'\n') {
        notifier.send(Notice::Typed(String::from_utf8_lossy(&line?).trim_end_matches('\r').into()));
    }
    Ok(())
}
