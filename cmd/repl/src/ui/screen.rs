//! Turns frames into the bytes that bring a terminal up to date. It uses the terminal's main
//! screen, and scrolls finished rows off the top, so that they land in the terminal's own
//! scrollback.

use std::collections::VecDeque;
use std::fmt::Write;

use rune_text::{Depth, Line, Style};

use super::graphics::Graphics;
use crate::bar::Picture;

/// Draw at once, hide the cursor, and never wrap: a terminal may find a character wider than we do.
const BEGIN: &str = "\x1b[?2026h\x1b[?25l\x1b[?7l";
const END: &str = "\x1b[?7h\x1b[?25h\x1b[?2026l";

/// What stands below the transcript, and may still change.
#[derive(Default)]
pub(super) struct Frame<'a> {
    pub(super) unfinished: Vec<Line>,
    /// Rows, at the foot of the screen.
    pub(super) footer: Vec<Line>,
    /// How many of them stand right below the transcript instead, while the screen isn't full.
    pub(super) raised: usize,
    /// The row in the footer, and the column.
    pub(super) cursor: (usize, usize),
    /// The bar's, each with its column.
    pub(super) pictures: Vec<(&'a Picture, usize)>,
}

/// A line of the transcript, while some of it is on the screen.
struct Block {
    /// Gone once its first row has scrolled away.
    line: Option<Line>,
    rows: VecDeque<Line>,
}

pub(super) struct Screen {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) graphics: Graphics,
    depth: Depth,
    backdrop: Style,
    blocks: VecDeque<Block>,
    /// The last message, the rows that it may take, and how many blocks must go before it is out of
    /// sight.
    pin: Option<(Line, usize, usize)>,
    /// What each row holds now, where that is known.
    shown: Vec<Option<String>>,
    bytes: String,
}

impl Screen {
    pub(super) fn new((width, height): (usize, usize), depth: Depth, backdrop: Style) -> Self {
        let (graphics, blocks, pin, shown, bytes) = Default::default();
        let mut screen =
            Self { width, height, graphics, depth, backdrop, blocks, pin, shown, bytes };
        screen.claim();
        screen
    }

    /// Scrolls away what stands above the cursor, wherever that is.
    pub(super) fn claim(&mut self) {
        self.bytes += &"\r\n".repeat(self.height - 1);
        self.forget();
    }

    pub(super) fn forget(&mut self) {
        self.shown = vec![None; self.height];
        self.bytes += &self.graphics.remove();
    }

    pub(super) fn add(&mut self, line: Line) {
        self.blocks.push_back(Block { rows: line.wrap(self.width).into(), line: Some(line) });
    }

    /// For the message that was just added.
    pub(super) fn pin(&mut self, message: Line, rows: usize) {
        self.pin = Some((message, rows, self.blocks.len()));
    }

    pub(super) fn clear(&mut self) {
        self.pin = None;
        self.scroll_down_to(|_| 0);
    }

    pub(super) fn resize(&mut self, (width, height): (usize, usize)) {
        // A terminal that grows pulls rows back from its scrollback, and drawing over them would
        // lose them.
        let grown = height.saturating_sub(self.height);
        let _ = write!(self.bytes, "\x1b[{height};1H{}", "\n".repeat(grown));
        self.width = width;
        self.height = height;
        for Block { line, rows } in &mut self.blocks {
            let rewrapped = || rows.iter().flat_map(|row| row.wrap(width)).collect();
            *rows = line.as_ref().map_or_else(rewrapped, |line| line.wrap(width).into());
        }
        self.forget();
    }

    pub(super) fn draw(&mut self, frame: &Frame) -> String {
        let cut = frame.footer.len().saturating_sub(self.height);
        let footer = &frame.footer[cut..];
        let room = self.height - footer.len();
        let unfinished: Vec<_> =
            frame.unfinished.iter().flat_map(|line| line.wrap(self.width)).collect();
        let unfinished = &unfinished[unfinished.len().saturating_sub(room)..];
        let room = room - unfinished.len();
        self.scroll_down_to(|screen| room - screen.pinned_rows(room).len());

        let mut rows = self.pinned_rows(room);
        rows.extend(self.blocks.iter().flat_map(|block| &block.rows).chain(unfinished).cloned());
        let (raised, foot) = footer.split_at(frame.raised.saturating_sub(cut));
        let top = if raised.is_empty() { self.height - foot.len() } else { rows.len() };
        rows.extend_from_slice(raised);
        rows.resize(self.height - foot.len(), Line::default());
        for (index, row) in rows.iter().chain(foot).enumerate() {
            self.paint(index, row);
        }
        let screen = (self.width as i64, self.height as i64);
        for (picture, column) in &frame.pictures {
            self.bytes += &self.graphics.place(picture, *column, screen);
        }
        let (row, column) = frame.cursor;
        self.flush(top + row.saturating_sub(cut), column)
    }

    /// Leaves the transcript alone on the screen, with the cursor below it.
    pub(super) fn release(&mut self) -> String {
        self.pin = None;
        self.backdrop = Style::PLAIN;
        self.bytes += &self.graphics.remove();
        let drawn = self.draw(&Frame { footer: vec![Line::default()], ..Frame::default() });
        let used = self.blocks.drain(..).map(|block| block.rows.len()).sum();
        drawn + &self.flush(used, 0)
    }

    pub(super) fn set_backdrop(&mut self, backdrop: Style) {
        self.backdrop = backdrop;
    }

    /// The pin takes room of its own: a row beneath it could be read neither here nor in the
    /// scrollback.
    fn pinned_rows(&self, room: usize) -> Vec<Line> {
        let Some((message, most, 0)) = &self.pin else { return Vec::new() };
        let (mut rows, most) = (message.wrap(self.width), (*most).min(room / 3));
        let is_cut = rows.len() > most;
        rows.truncate(most);
        if is_cut && let Some(last) = rows.last_mut() {
            *last = last.clone().and("…", Style::PLAIN).clipped(self.width);
        }
        rows
    }

    fn scroll_down_to(&mut self, room: impl Fn(&Self) -> usize) {
        let mut left: usize = self.blocks.iter().map(|block| block.rows.len()).sum();
        let mut leaving = 0;
        while left > room(self)
            && let Some(row) = self.pop_row()
        {
            self.paint(leaving, &row);
            left -= 1;
            leaving += 1;
            if leaving == self.height {
                self.scroll(std::mem::take(&mut leaving));
            }
        }
        self.scroll(leaving);
    }

    fn pop_row(&mut self) -> Option<Line> {
        let first = self.blocks.front_mut()?;
        let row = first.rows.pop_front();
        first.line = None;
        if first.rows.is_empty() {
            self.blocks.pop_front();
            if let Some((_, _, before)) = &mut self.pin {
                *before = before.saturating_sub(1);
            }
        }
        row
    }

    fn scroll(&mut self, rows: usize) {
        if rows > 0 {
            let _ = write!(self.bytes, "\x1b[{};1H{}", self.height, "\n".repeat(rows));
            self.shown.drain(..rows);
            self.shown.resize(self.height, Some(String::new()));
        }
    }

    fn paint(&mut self, index: usize, row: &Line) {
        let encoded = Some(row.clone().over(self.backdrop).encode(self.width, self.depth));
        if let Some(shown) = self.shown.get_mut(index).filter(|shown| **shown != encoded) {
            let _ = write!(
                self.bytes,
                "\x1b[{};1H\x1b[2K{}",
                index + 1,
                encoded.as_deref().unwrap_or_default()
            );
            *shown = encoded;
        }
    }

    fn flush(&mut self, row: usize, column: usize) -> String {
        format!("{BEGIN}{}\x1b[{};{}H{END}", std::mem::take(&mut self.bytes), row + 1, column + 1)
    }
}
