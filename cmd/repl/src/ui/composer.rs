//! The box that a message is written in, with its attachments and its menu.

use std::ops::Range;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use rune_text::{Line, Style};
use unicode_segmentation::UnicodeSegmentation;

use super::screen::Frame;
use crate::editor::{Editor, Menu, Sources};
use crate::settings::Settings;

const MENU_ROWS: usize = 6;
const TEXT_ROWS: usize = 10;
/// How much of a long draft is laid out on each side of the cursor.
const WINDOW_BYTES: usize = 4096;
const SWEEP_CELL: Duration = Duration::from_millis(20);
const SWEEP_CELLS: usize = 6;

#[derive(Default)]
pub(crate) struct Composer {
    pub(crate) editor: Editor,
    pub(crate) sources: Sources,
    menu: Option<Menu>,
    /// A file is attached for as long as its name stands in the draft.
    files: Vec<String>,
    /// They go with the next message.
    pub(crate) images: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) files: Vec<String>,
}

impl Composer {
    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Draft> {
        if let Some(mut menu) = self.menu.take().filter(|menu| !menu.choices.is_empty()) {
            match key.code {
                KeyCode::Up | KeyCode::Down | KeyCode::BackTab => {
                    menu.step(key.code != KeyCode::Down);
                    self.menu = Some(menu);
                    return None;
                }
                KeyCode::Tab | KeyCode::Enter if key.code == KeyCode::Tab || menu.was_moved => {
                    let file = menu.accept(&mut self.editor.buffer);
                    self.files.extend(file.filter(|file| !self.files.contains(file)));
                    return None;
                }
                _ => {}
            }
        }
        if self.editor.press(key) {
            return Some(self.take());
        }
        let is_typing = key.modifiers.difference(crossterm::event::KeyModifiers::SHIFT).is_empty()
            && matches!(key.code, KeyCode::Char(_) | KeyCode::Backspace | KeyCode::Tab);
        if is_typing && self.editor.mode() != Some("NORMAL") {
            self.menu = Menu::at(&self.editor.buffer, &self.sources);
        }
        None
    }

    pub(super) fn paste(&mut self, text: &str) -> bool {
        self.menu = None;
        self.editor.insert(text)
    }

    pub(super) fn take(&mut self) -> Draft {
        let files = self.attached().cloned().collect();
        // The next message may be about files that don't exist yet.
        self.menu = None;
        self.files.clear();
        self.sources.files = None;
        Draft { text: self.editor.take(), files }
    }

    pub(super) fn wants_files(&self) -> bool {
        self.sources.files.is_none() && self.menu.as_ref().is_some_and(|menu| menu.mark == '#')
    }

    pub(super) fn set_files(&mut self, files: Vec<String>) {
        self.sources.files = Some(files);
        self.menu = self.menu.take().and_then(|_| Menu::at(&self.editor.buffer, &self.sources));
    }

    fn attached(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter(|file| self.editor.buffer.text.contains(*file))
    }

    /// `waited` is how long the list of files has been loading.
    pub(super) fn draw(
        &self,
        settings: &Settings,
        (width, height): (usize, usize),
        placeholder: &str,
        waited: Option<Duration>,
    ) -> Frame<'static> {
        let mut footer = self.menu_rows(settings, width, MENU_ROWS.min(height / 3));
        let names = self.attached().chain(&self.images);
        let chips: String = names.map(|name| format!(" [{name}]")).collect();
        if !chips.is_empty() {
            footer.push(Line::of(chips, Style::ACTION).clipped(width));
        }

        let [top_left, across, top_right, side, low_left, low_right] =
            settings.input_box_frame_charset.0;
        let (frame, inner) = (settings.input_box_frame_attr, width.saturating_sub(4).max(2));
        let ground = Style { bg: settings.input_background_color, ..Style::PLAIN };
        let edge = |left: char, label: &str, right: char, sweep: Range<usize>| {
            let marks = [left].into_iter().chain(label.chars()).chain(std::iter::repeat(across));
            let mut line = Line::default();
            for (column, mark) in marks.take(inner + 3).chain([right]).enumerate() {
                let radar = sweep.contains(&column).then_some(settings.completion_radar_color);
                line.push(&mark.to_string(), Style { bg: radar, ..Style::PLAIN }.over(frame));
            }
            line.over(ground).clipped(width)
        };
        let front = waited.map_or(0, |time| 1 + time.div_duration_f32(SWEEP_CELL) as usize % width);
        footer.push(edge(top_left, "", top_right, front.saturating_sub(SWEEP_CELLS)..front));

        let (mut rows, (row, column)) = self.text_rows(settings, inner);
        if self.editor.buffer.text.is_empty() {
            rows = vec![Line::of(placeholder, settings.input_box_placeholder_attr).clipped(inner)];
        }
        let most = TEXT_ROWS.min(height / 3).max(1);
        let first = (row + 1).saturating_sub(most);
        let cursor = (footer.len() + row - first, column + 2);
        for text in rows.into_iter().skip(first).take(most) {
            let mut line = Line::of(format!("{side} "), frame);
            line.append(&text.padded(inner, Style::PLAIN));
            footer.push(line.and(format!(" {side}"), frame).over(ground).clipped(width));
        }
        let mode = self.editor.mode().map(|mode| format!("{across} {mode} ")).unwrap_or_default();
        footer.push(edge(low_left, &mode, low_right, 0..0));
        Frame { footer, cursor, ..Frame::default() }
    }

    /// The draft in rows of `width`, and the cursor's row and column.
    fn text_rows(&self, settings: &Settings, width: usize) -> (Vec<Line>, (usize, usize)) {
        let (text, cursor) = (&self.editor.buffer.text, self.editor.buffer.cursor);
        // It moves in whole steps, so that the rows stand still while one types.
        let start =
            text.floor_char_boundary((cursor / WINDOW_BYTES).saturating_sub(1) * WINDOW_BYTES);
        let window = &text[start..text.ceil_char_boundary(cursor + WINDOW_BYTES)];
        let names = self.files.iter().flat_map(|file| window.match_indices(file.as_str()));
        let links: Vec<_> = names.map(|(at, name)| at..at + name.len()).collect();
        let (mut rows, mut row, mut used, mut place) = (Vec::new(), Line::default(), 0, (0, 0));
        for (at, piece) in window.grapheme_indices(true).chain([(window.len(), "\n")]) {
            let link = links
                .iter()
                .any(|link| link.contains(&at))
                .then_some(settings.inline_attachment_attr);
            let style = link.unwrap_or_default().over(settings.input_box_attr);
            let cell = Line::of(if piece == "\n" { "" } else { piece }, style).clipped(width);
            if used + cell.width() > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            if start + at <= cursor {
                place = (rows.len(), used);
            }
            used += cell.width();
            row.append(&cell);
            if piece == "\n" {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
        }
        (rows, place)
    }

    fn menu_rows(&self, settings: &Settings, width: usize, most: usize) -> Vec<Line> {
        let Some(menu) = &self.menu else { return Vec::new() };
        let shown =
            menu.choices.iter().enumerate().skip((menu.focus + 1).saturating_sub(most)).take(most);
        let rows = shown.map(|(index, choice)| {
            let (pointer, style) = if index == menu.focus {
                ('>', settings.completion_focus_element_attr)
            } else {
                (' ', settings.completion_element_attr)
            };
            let (name, found) = (&choice.name, &choice.matched);
            let ground = Style { bg: style.bg, ..Style::PLAIN };
            let line = Line::of(format!("{pointer} {}{}", menu.mark, &name[..found.start]), style)
                .and(&name[found.clone()], settings.completion_matched_text_attr.over(ground))
                .and(&name[found.end..], style);
            match choice.about.lines().next() {
                Some(about) => {
                    line.padded(14, style).and(format!("  {about}"), Style::QUIET).clipped(width)
                }
                None => line.clipped(width),
            }
        });
        rows.collect()
    }
}
