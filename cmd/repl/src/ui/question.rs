//! A question that waits for yes or no.

use rune_text::{Line, Style};
use tokio::sync::oneshot;

use super::screen::Frame;

const MAX_ANSWER_BYTES: usize = 8;

pub(crate) struct Question {
    /// What is to be decided on. It joins the transcript when the question's turn comes.
    pub(crate) details: Vec<Line>,
    /// Shown whole after the details, unless it is the last thing in view.
    pub(crate) subject: Option<String>,
    pub(crate) prompt: String,
    pub(crate) reply: oneshot::Sender<bool>,
}

pub(super) struct Open {
    pub(super) question: Question,
    pub(super) typed: String,
    /// False if the question broke into a draft: that Enter may have been meant for the draft.
    pub(super) enter_is_yes: bool,
}

impl Open {
    pub(super) fn prompt(&self) -> Line {
        let choices = if self.enter_is_yes { "[Y/n]" } else { "[y/n]" };
        Line::of(format!("{} {choices} ", self.question.prompt), Style::WARNING.over(Style::BOLD))
    }

    pub(super) fn add(&mut self, c: char) {
        if self.typed.len() < MAX_ANSWER_BYTES {
            self.typed.push(c);
        }
    }

    /// `None` if what was typed is no answer. It is then thrown away.
    pub(super) fn answer(&mut self) -> Option<bool> {
        match std::mem::take(&mut self.typed).trim().to_lowercase().as_str() {
            "" => self.enter_is_yes.then_some(true),
            "y" | "yes" => Some(true),
            "n" | "no" => Some(false),
            _ => None,
        }
    }

    pub(super) fn draw(&self, width: usize) -> Frame<'static> {
        let footer = self.prompt().and(&self.typed, Style::PLAIN).wrap(width);
        let cursor = (footer.len() - 1, footer.last().map_or(0, Line::width));
        Frame { raised: footer.len(), footer, cursor, ..Frame::default() }
    }
}
