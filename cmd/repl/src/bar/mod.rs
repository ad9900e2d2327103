//! The status bar: one row, as a pure function of its settings, the readings and the width.

mod layout;
mod picture;
mod settings;
mod shader;
#[cfg(test)]
mod tests;

use std::time::Duration;

use rune_agent::Usage;
use rune_text::{Line, Style, count};
use unicode_segmentation::UnicodeSegmentation;

use self::layout::{Element, Item};
pub(crate) use self::picture::{Pair, Picture};
pub(crate) use self::settings::{BarSettings, State};
use self::shader::Shader;

const SHADES: [char; 4] = ['█', '▓', '▒', '░'];
pub(crate) const SPINNER_FRAME: Duration = Duration::from_millis(100);

/// What goes when the row is too narrow, first to last.
const DROP_ORDER: [&[Element]; 11] = [
    &[Element::MaxTokens],
    &[Element::Conversation],
    &[Element::CacheGauge],
    &[Element::Cache, Element::CachePct],
    &[Element::Provider],
    &[Element::Effort],
    &[Element::TokensSent, Element::TokensReceived],
    &[Element::ContextTokens, Element::ContextWindow, Element::ContextPct],
    &[Element::Model],
    &[Element::ContextGauge],
    &[Element::Elapsed],
];

#[derive(Clone, Default)]
pub(crate) struct Readings {
    pub(crate) state: State,
    /// Stands in for the state's name.
    pub(crate) task: Option<String>,
    pub(crate) conversation: String,
    /// Of the turn that is under way.
    pub(crate) elapsed: Option<Duration>,
    pub(crate) model: String,
    pub(crate) provider: String,
    pub(crate) effort: String,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) turn: Usage,
    pub(crate) total: Usage,
    pub(crate) context_tokens: u64,
    pub(crate) context_window: u64,
    /// The numbers of the pictures that are drawn, and so need no alt text.
    pub(crate) pictures: Vec<usize>,
}

impl Readings {
    pub(crate) fn context_share(&self) -> f32 {
        self.context_tokens as f32 / self.context_window.max(1) as f32
    }

    fn cache_share(&self) -> Option<f32> {
        let Usage { input_tokens, cached_tokens, .. } = self.total;
        (input_tokens > 0).then(|| cached_tokens as f32 / input_tokens as f32)
    }

    fn text(&self, element: Element) -> Option<String> {
        let percent = |share: f32| format!("{:.0}%", share * 100.0);
        let text = match element {
            Element::Status => match &self.task {
                Some(task) if self.state.is_busy() && self.state != State::Asking => task.clone(),
                _ => format!("{:?}", self.state).to_uppercase(),
            },
            Element::Conversation => self.conversation.clone(),
            Element::Elapsed => match self.elapsed?.as_secs() {
                seconds @ 0..60 => format!("{seconds}s"),
                seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
            },
            Element::Model => self.model.clone(),
            Element::Provider => self.provider.clone(),
            Element::Effort => self.effort.clone(),
            Element::MaxTokens => count(self.max_tokens?),
            Element::TokensSent => count(self.turn.input_tokens),
            Element::TokensReceived => count(self.turn.output_tokens),
            Element::ContextTokens => count(self.context_tokens),
            Element::ContextWindow => count(self.context_window),
            Element::ContextPct => percent(self.context_share()),
            Element::CachePct => percent(self.cache_share().unwrap_or(0.0)),
            Element::Cache | Element::CacheGauge => percent(self.cache_share()?),
            Element::ContextGauge => {
                format!("{}/{}", count(self.context_tokens), count(self.context_window))
            }
            Element::Spinner | Element::Image | Element::ShiftRight | Element::Nothing => {
                String::new()
            }
        };
        Some(text).filter(|text| !text.is_empty())
    }
}

impl BarSettings {
    /// The time between two drawings during a turn.
    pub(crate) fn frame_time(&self) -> Duration {
        if self.shader == Shader::None {
            SPINNER_FRAME
        } else {
            self.shader_frame().min(SPINNER_FRAME)
        }
    }

    fn shader_frame(&self) -> Duration {
        Duration::from_secs(1) / self.shader_fps as u32
    }

    pub(crate) fn pictures(&self) -> impl Iterator<Item = &Picture> {
        let images = self.layout.0.iter().filter(|item| item.element == Element::Image);
        images.map(|item| &item.picture)
    }

    /// Each picture, with the column at which its element starts.
    pub(crate) fn picture_columns(
        &self,
        readings: &Readings,
        width: usize,
    ) -> Vec<(&Picture, usize)> {
        let pieces = self.pieces(readings, width);
        let gap = width.saturating_sub(pieces.iter().map(|(_, piece)| piece.width()).sum());
        let mut columns = Vec::new();
        let mut used = 0;
        for (item, piece) in pieces {
            if item.element == Element::Image {
                let start = used + Line::of(&item.before, Style::PLAIN).width();
                columns.push((&item.picture, if item.is_right { start + gap } else { start }));
            }
            used += piece.width();
        }
        columns
    }

    pub(crate) fn draw(&self, readings: &Readings, width: usize) -> Line {
        let mut sides = [Line::default(), Line::default()];
        for (item, piece) in self.pieces(readings, width) {
            sides[usize::from(item.is_right)].append(&piece);
        }
        let [left, right] = sides;
        let mut row = left.padded(width.saturating_sub(right.width()), self.base());
        row.append(&right);
        let row = row.clipped(width).padded(width, self.base());
        let Some(elapsed) = readings.elapsed else { return row };
        let frames = elapsed.div_duration_f32(self.shader_frame()).floor();
        let loops = frames * self.shader_frame().div_duration_f32(self.shader_loop);
        if self.shader == Shader::None { row } else { self.shader.apply(&row, loops) }
    }

    /// The elements that have room, each with its text.
    fn pieces(&self, readings: &Readings, width: usize) -> Vec<(&Item, Line)> {
        let mut shown: Vec<(&Item, Line)> = self
            .layout
            .0
            .iter()
            .filter_map(|item| Some((item, self.content(item, readings)?)))
            .collect();
        let needed = |shown: &[(&Item, Line)]| -> usize {
            shown.iter().map(|(item, content)| self.framed(item, content, readings).width()).sum()
        };
        for group in DROP_ORDER {
            if needed(&shown) > width {
                shown.retain(|(item, _)| !group.contains(&item.element));
            }
        }
        let excess = needed(&shown).saturating_sub(width);
        let mut pieces = Vec::new();
        for (item, mut content) in shown {
            if item.element == Element::Status {
                content = content.clipped(content.width().saturating_sub(excess).max(1));
            }
            pieces.push((item, self.framed(item, &content, readings)));
        }
        pieces
    }

    fn style_of(&self, item: &Item, readings: &Readings) -> Style {
        let own = item.style.over(self.base());
        let has_state = matches!(item.element, Element::Spinner | Element::Status);
        if has_state { self.status_style(readings.state).over(own) } else { own }
    }

    /// `None` for an element with nothing to show.
    fn content(&self, item: &Item, readings: &Readings) -> Option<Line> {
        let style = self.style_of(item, readings);
        let gauge =
            |share, stops| Some(self.gauge(&readings.text(item.element)?, share, stops, style));
        match item.element {
            Element::Nothing => Some(Line::default()),
            Element::Spinner => {
                let (frames, own) = self.spinner(readings.state);
                let frames: Vec<_> = frames.graphemes(true).collect();
                let tick =
                    readings.elapsed.unwrap_or_default().div_duration_f32(SPINNER_FRAME) as usize;
                Some(Line::of(
                    frames.get(tick % frames.len().max(1)).unwrap_or(&" "),
                    own.over(style),
                ))
            }
            Element::Image => {
                let is_drawn = readings.pictures.contains(&item.picture.number);
                let alt = if is_drawn { "" } else { &item.picture.alt };
                let cells = item.picture.cells();
                Some(Line::of(alt, style).clipped(cells).padded(cells, style))
            }
            Element::ContextGauge => {
                gauge(readings.context_share(), &self.context_gauge_fill_attrs)
            }
            Element::CacheGauge => gauge(readings.cache_share()?, &self.cache_gauge_fill_attrs),
            element => Some(Line::of(readings.text(element)?, style)),
        }
    }

    /// The element's background reaches into its text as far as the shades, which fade it into the
    /// bar's.
    fn framed(&self, item: &Item, content: &Line, readings: &Readings) -> Line {
        let (base, own) = (self.base(), self.style_of(item, readings).bg);
        let mut line = Line::default();
        let literal = |line: &mut Line, text: &str, bg| {
            for piece in text.graphemes(true) {
                let is_fade = piece.starts_with(SHADES);
                line.push(
                    piece,
                    if is_fade { Style { fg: own, ..base } } else { Style { bg, ..base } },
                );
            }
        };
        let gap = item.before.len() - item.before.trim_start().len();
        let near = item.before.rfind(SHADES).unwrap_or(if gap > 1 { gap } else { 0 });
        literal(&mut line, &item.before[..near], base.bg);
        literal(&mut line, &item.before[near..], own);
        line.append(content);
        let far = item.after.find(SHADES).unwrap_or(item.after.len());
        literal(&mut line, &item.after[..far], own);
        literal(&mut line, &item.after[far..], base.bg);
        line
    }

    /// The ramp spans the whole track, so a cell keeps its colour as the fill grows.
    fn gauge(&self, label: &str, share: f32, stops: &[Style], base: Style) -> Line {
        let [start, end] = [&self.gauge_start_rune, &self.gauge_end_rune]
            .map(|mark| Line::of(mark, self.gauge_cap_attr.over(base)));
        let cells = self.gauge_width.saturating_sub(start.width() + end.width());
        let filled = (share.min(1.0) * cells as f32).ceil() as usize;
        let mut line = start;
        for (index, c) in format!("{label:^cells$.cells$}").chars().enumerate() {
            let place = index as f32 / cells.saturating_sub(1).max(1) as f32;
            let style =
                if index < filled { Style::ramp(stops, place) } else { self.gauge_empty_attr };
            line.push(c.encode_utf8(&mut [0; 4]), style.over(base));
        }
        line.append(&end);
        line
    }
}
