//! The terminal's side of a chat. Keys, signals, events and questions all arrive on one queue, in
//! order.

mod bitmap;
mod composer;
mod graphics;
mod input;
mod narrator;
mod question;
mod screen;
mod terminal;

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use rune_agent::{Event, Interrupt, Signal};
use rune_text::{Depth, Line, Style};
use tokio::sync::mpsc;

use self::bitmap::Bitmap;
use self::composer::Composer;
pub(crate) use self::composer::Draft;
use self::narrator::Narrator;
pub(crate) use self::narrator::marked;
use self::question::Open;
pub(crate) use self::question::Question;
use self::screen::Screen;
use self::terminal::Terminal;
use crate::Console;
use crate::bar::{Readings, State};
use crate::editor::{Editor, History};
use crate::settings::Settings;

/// Faster changes are gathered into one drawing.
const SHORTEST_FRAME: Duration = Duration::from_millis(16);
const PIN_BYTES: usize = 4096;

pub(crate) enum Notice {
    Event(Event),
    Question(Question),
    Key(KeyEvent),
    Paste(String),
    /// A whole line, from a terminal that does its own editing.
    Typed(String),
    Resized,
    Closed,
    Signal(Signal),
    Files(Vec<String>),
    /// The terminal says that it can draw pictures.
    CanDraw,
    /// The bar's picture of this number, or why it can't be shown.
    Picture(usize, Result<Bitmap, String>),
}

/// The way to the terminal from anywhere else.
#[derive(Clone)]
pub(crate) struct Notifier(mpsc::UnboundedSender<Notice>);

impl Notifier {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Notice>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// After the chat's end, nobody listens.
    pub(crate) fn send(&self, notice: Notice) {
        let _ = self.0.send(notice);
    }
}

pub(crate) enum Input {
    Draft(Draft),
    /// Ctrl-C, with nothing to stop or to clear.
    Cancel,
    End,
}

pub(crate) struct Ui {
    settings: Arc<Settings>,
    workspace: PathBuf,
    notifier: Notifier,
    notices: mpsc::UnboundedReceiver<Notice>,
    terminal: Terminal,
    /// `None` on a terminal that can only print lines.
    screen: Option<Screen>,
    narrator: Narrator,
    pub(crate) composer: Composer,
    pub(crate) readings: Readings,
    pub(crate) placeholder: &'static str,
    /// What was sent while a turn was under way.
    queued: VecDeque<Input>,
    open: Option<Open>,
    questions: VecDeque<Question>,
    /// When the turn began, and how to end it.
    turn: Option<(Instant, Interrupt)>,
    listing_since: Option<Instant>,
    drawn_at: Instant,
    is_stale: bool,
    is_at_prompt: bool,
    /// No more input can come.
    is_closed: bool,
    pub(crate) is_terminated: bool,
}

impl Ui {
    pub(crate) fn open(
        console: Console,
        settings: Arc<Settings>,
        workspace: PathBuf,
        history: History,
        (notifier, notices): (Notifier, mpsc::UnboundedReceiver<Notice>),
    ) -> io::Result<Self> {
        let has_true_colour =
            std::env::var("COLORTERM").is_ok_and(|name| name == "truecolor" || name == "24bit");
        let depth = if has_true_colour { Depth::True } else { Depth::Indexed };
        let depth = if console.has_colour { depth } else { Depth::None };
        let screen = console
            .can_draw
            .then(|| Screen::new(Terminal::size(), depth, settings.background_attr));
        let (mut narrator, mut composer) = (Narrator::default(), Composer::default());
        narrator.answer_style = settings.assistant_msg_attr;
        let starts_inserting =
            settings.is_modal().then(|| settings.editor_modal_start_insert.unwrap_or(true));
        composer.editor = Editor::new(history, starts_inserting);
        let mut terminal = Terminal::open(console.out, console.can_draw, &notifier)?;
        let bar = &settings.status_bar;
        if console.can_draw && bar.enabled && bar.pictures().next().is_some() {
            terminal.ask_about_pictures();
        }
        Ok(Self {
            terminal,
            settings,
            workspace,
            notifier,
            notices,
            screen,
            narrator,
            composer,
            readings: Readings::default(),
            placeholder: "",
            queued: VecDeque::new(),
            open: None,
            questions: VecDeque::new(),
            turn: None,
            listing_since: None,
            drawn_at: Instant::now(),
            is_stale: true,
            is_at_prompt: false,
            is_closed: false,
            is_terminated: false,
        })
    }

    /// Waits for the user.
    pub(crate) async fn input(&mut self) -> Input {
        self.catch_up();
        if self.screen.is_none() && self.queued.is_empty() {
            self.terminal.write("> ");
            self.is_at_prompt = true;
        }
        self.is_stale = true;
        loop {
            match self.queued.pop_front() {
                _ if self.is_terminated => return Input::End,
                Some(input) => return input,
                None if self.is_closed => return Input::End,
                None => self.step().await,
            }
        }
    }

    /// Keeps the terminal alive during `work`, which must end once `interrupt` is raised.
    pub(crate) async fn during<T>(
        &mut self,
        interrupt: &Interrupt,
        work: impl Future<Output = T>,
    ) -> T {
        if self.is_terminated {
            interrupt.raise(Signal::Terminate);
        }
        self.turn = Some((Instant::now(), interrupt.clone()));
        self.readings.state = State::Sending;
        self.is_stale = true;
        let mut work = std::pin::pin!(work);
        let done = loop {
            tokio::select! {
                done = &mut work => break done,
                () = self.step() => {}
            }
        };
        self.turn = None;
        self.catch_up();
        let rest = self.narrator.end_reply();
        self.print(rest);
        self.questions.clear();
        self.settle(false);
        self.readings.state = State::Idle;
        done
    }

    pub(crate) fn print(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            match &mut self.screen {
                Some(screen) => screen.add(line),
                None => {
                    let fresh = if std::mem::take(&mut self.is_at_prompt) { "\n" } else { "" };
                    self.terminal.write(&format!("{fresh}{line}\n"));
                }
            }
        }
        self.is_stale = true;
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.print(marked("", text, Style::PLAIN));
    }

    pub(crate) fn warn(&mut self, text: &str) {
        self.print(marked("warning: ", text, Style::WARNING));
    }

    pub(crate) fn complain(&mut self, text: &str) {
        self.print(marked("error: ", text, Style::BAD));
    }

    pub(crate) fn tell(&mut self, event: &Event) {
        let lines = self.narrator.tell(event);
        self.print(lines);
    }

    /// Shows what the user said, unless it is `just_typed` on a terminal that has shown it already.
    pub(crate) fn echo(&mut self, text: &str, just_typed: bool) {
        if self.screen.is_some() || !just_typed {
            let style = self.user_style();
            let lines = marked("> ", text, Style::PLAIN).into_iter().map(|line| line.over(style));
            self.print([Line::default()].into_iter().chain(lines));
        }
    }

    /// A further line of the same message.
    pub(crate) fn echo_more(&mut self, text: &str) {
        let style = self.user_style();
        let lines = marked("  ", text, Style::PLAIN).into_iter().map(|line| line.over(style));
        if self.screen.is_some() {
            self.print(lines);
        }
    }

    /// Keeps the message that was just echoed in sight.
    pub(crate) fn pin(&mut self, text: &str) {
        let words =
            rune_agent::shorten(text, PIN_BYTES).split_whitespace().collect::<Vec<_>>().join(" ");
        let line =
            Line::of("> ", Style::PLAIN).hanging().and(words, Style::PLAIN).over(self.user_style());
        if let Some(screen) = &mut self.screen {
            screen.pin(line, self.settings.pinned_user_msg_max_lines);
        }
    }

    pub(crate) fn clear(&mut self) {
        if let Some(screen) = &mut self.screen {
            screen.clear();
        }
    }

    fn user_style(&self) -> Style {
        let (text, ground) = (self.settings.user_msg_attr, self.settings.user_msg_background_attr);
        Style { bg: ground.bg.or(text.bg), ..text.over(ground) }
    }

    /// Waits for one notice or the next frame. With nothing to draw, no timer runs.
    async fn step(&mut self) {
        let is_moving = self.turn.is_some() || self.listing_since.is_some();
        let pause =
            if self.is_stale { SHORTEST_FRAME } else { self.settings.status_bar.frame_time() };
        let is_due = self.screen.is_some() && (self.is_stale || is_moving);
        tokio::select! {
            biased;
            () = tokio::time::sleep_until((self.drawn_at + pause).into()), if is_due => self.draw(),
            Some(notice) = self.notices.recv() => self.handle(notice),
        }
    }

    fn catch_up(&mut self) {
        while let Ok(notice) = self.notices.try_recv() {
            self.handle(notice);
        }
    }

    fn draw(&mut self) {
        let Some(screen) = &mut self.screen else { return };
        let size = (screen.width, screen.height);
        let waited = self.listing_since.map(|since| since.elapsed());
        let placeholder = match (&self.turn, self.queued.len()) {
            (None, _) => self.placeholder.into(),
            (_, 0) => "Ctrl-C interrupts".into(),
            (_, count) => format!("{count} waiting to be sent"),
        };
        let mut frame = match &self.open {
            Some(open) => open.draw(screen.width),
            None => self.composer.draw(&self.settings, size, &placeholder, waited),
        };
        frame.unfinished = self.narrator.unfinished();
        if self.settings.status_bar.enabled {
            let state = if self.open.is_some() { State::Asking } else { self.readings.state };
            let elapsed = self.turn.as_ref().map(|(since, _)| since.elapsed());
            let pictures = screen.graphics.numbers();
            let readings = Readings { state, elapsed, pictures, ..self.readings.clone() };
            frame.footer.push(self.settings.status_bar.draw(&readings, screen.width));
            if !readings.pictures.is_empty() {
                frame.pictures = self.settings.status_bar.picture_columns(&readings, screen.width);
            }
        }
        self.terminal.write(&screen.draw(&frame));
        self.drawn_at = Instant::now();
        self.is_stale = false;
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        match &mut self.screen {
            Some(screen) => self.terminal.write(&screen.release()),
            None => self.terminal.write(if self.is_at_prompt { "\n" } else { "" }),
        }
    }
}
