//! What each notice does.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use rune_agent::Signal;
use rune_text::Style;

use super::bitmap::Bitmap;
use super::question::Open;
use super::terminal::Terminal;
use super::{Draft, Input, Notice, Ui, marked};
use crate::editor::workspace_files;

const MAX_PICTURES: usize = 8;

impl Ui {
    pub(super) fn handle(&mut self, notice: Notice) {
        self.is_stale = true;
        match notice {
            Notice::Event(event) => {
                self.readings.note(&event);
                self.tell(&event);
            }
            Notice::Question(question) => {
                self.questions.push_back(question);
                self.ask_next();
            }
            Notice::Key(key) => self.press(key),
            Notice::Paste(text) if self.composer.paste(&text) => {}
            Notice::Paste(_) => {
                self.complain("a message may hold 1 MiB at most; attach a file with # instead")
            }
            Notice::Typed(text) => self.take_line(text),
            Notice::Resized if let Some(screen) = &mut self.screen => {
                screen.resize(Terminal::size())
            }
            Notice::Resized => {}
            Notice::Closed => {
                self.is_closed = true;
                self.settle(false);
            }
            Notice::Signal(signal) => self.interrupt(signal),
            Notice::Files(files) => {
                self.listing_since = None;
                self.composer.set_files(files);
            }
            Notice::CanDraw => self.load_pictures(),
            Notice::Picture(number, Ok(bitmap)) if let Some(screen) = &mut self.screen => {
                screen.graphics.add(number, bitmap)
            }
            Notice::Picture(_, Ok(_)) => {}
            Notice::Picture(_, Err(problem)) => self.warn(&problem),
        }
    }

    /// The chat goes on meanwhile, with the alt texts.
    fn load_pictures(&self) {
        for picture in self.settings.status_bar.pictures().take(MAX_PICTURES) {
            let (number, source) = (picture.number, picture.source.clone());
            let notifier = self.notifier.clone();
            tokio::spawn(async move {
                notifier.send(Notice::Picture(number, Bitmap::load(&source).await));
            });
        }
    }

    fn press(&mut self, mut key: KeyEvent) {
        let control =
            if key.modifiers == KeyModifiers::CONTROL { key.code.as_char() } else { None };
        // A newline that was typed before the terminal was raw.
        if control == Some('j') {
            key = KeyCode::Enter.into();
        }
        match (control, &mut self.open, key.code) {
            (Some('c'), ..) => self.interrupt(Signal::Interrupt),
            (Some('z'), ..) => self.suspend(),
            (Some('l'), ..) if let Some(screen) = &mut self.screen => screen.forget(),
            (Some('l'), ..) => {}
            (Some('d'), Some(_), _) | (_, Some(_), KeyCode::Esc) => self.settle(false),
            (_, Some(open), KeyCode::Enter) => {
                if let Some(yes) = open.answer() {
                    self.settle(yes);
                }
            }
            (_, Some(open), KeyCode::Backspace) => drop(open.typed.pop()),
            (None, Some(open), KeyCode::Char(c)) => open.add(c),
            (_, Some(_), _) => {}
            (Some('d'), ..) if self.composer.editor.buffer.text.is_empty() => {
                self.queued.push_back(Input::End)
            }
            _ => self.queued.extend(self.composer.press(key).map(Input::Draft)),
        }
        if self.composer.wants_files() && self.listing_since.is_none() {
            self.listing_since = Some(Instant::now());
            let (notifier, workspace) = (self.notifier.clone(), self.workspace.clone());
            tokio::task::spawn_blocking(move || {
                notifier.send(Notice::Files(workspace_files(&workspace)))
            });
        }
    }

    fn take_line(&mut self, text: String) {
        self.is_at_prompt = false;
        let Some(open) = &mut self.open else {
            return self.queued.push_back(Input::Draft(Draft { text, files: Vec::new() }));
        };
        open.typed = text;
        match open.answer() {
            Some(yes) => self.settle(yes),
            None => self.prompt_plainly(),
        }
    }

    fn interrupt(&mut self, signal: Signal) {
        self.is_terminated |= signal == Signal::Terminate;
        // The terminal has echoed `^C`.
        self.is_at_prompt = true;
        match &self.turn {
            Some((_, interrupt)) => {
                interrupt.raise(signal);
                // Whatever waits was written for a turn that went well.
                for input in self.queued.drain(..) {
                    if let (Input::Draft(draft), Some(_)) = (input, &self.screen) {
                        self.composer.paste(&(draft.text + "\n"));
                    }
                }
            }
            None if self.composer.take().text.is_empty() => self.queued.push_back(Input::Cancel),
            None => {}
        }
    }

    fn suspend(&mut self) {
        let Some(screen) = &mut self.screen else { return };
        self.terminal.write(&screen.release());
        self.terminal.suspend();
        screen.set_backdrop(self.settings.background_attr);
        (screen.width, screen.height) = Terminal::size();
        screen.claim();
    }

    fn ask_next(&mut self) {
        let Some(mut question) = self.questions.pop_front_if(|_| self.open.is_none()) else {
            return;
        };
        let in_view = self.narrator.subject_in_view.take();
        if let Some(subject) =
            question.subject.take().filter(|subject| Some(subject) != in_view.as_ref())
        {
            self.print(marked("? ", &subject, Style::BOLD));
        }
        self.print(std::mem::take(&mut question.details));
        let enter_is_yes = self.composer.editor.buffer.text.is_empty();
        self.open = Some(Open { question, typed: String::new(), enter_is_yes });
        self.prompt_plainly();
        if self.is_closed {
            self.settle(false);
        }
    }

    fn prompt_plainly(&mut self) {
        if let (Some(open), None) = (&self.open, &self.screen) {
            self.terminal.write(&open.prompt().to_string());
            self.is_at_prompt = true;
        }
    }

    /// Answers the open question, if there is one.
    pub(super) fn settle(&mut self, yes: bool) {
        let Some(open) = self.open.take() else { return };
        if self.screen.is_some() {
            let answer = format!("{} {}", open.question.prompt, if yes { "yes" } else { "no" });
            self.print(marked("  ", &answer, Style::QUIET));
        }
        // The turn that asked may have been interrupted.
        let _ = open.question.reply.send(yes);
        self.ask_next();
    }
}
