//! The template of the status bar: `text {{ .Element | style "value" }} text`.

use rune_text::Style;
use serde::Deserialize;

use super::picture::Picture;
use crate::nearest;

const DEFAULT: &str = " {{ .Spinner }} {{ .Status | bold }} █▓▒░  {{ .Model | fg \"white\" }}  {{ .Effort }}\
    {{ .ShiftRight }}  cache {{ .Cache }}  {{ .Elapsed }}  {{ .Conversation | bold | fg \"white\" }}  \
    {{ .ContextGauge }} ";
const MAX_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    Spinner,
    Status,
    Conversation,
    Elapsed,
    Model,
    Provider,
    Effort,
    MaxTokens,
    TokensSent,
    TokensReceived,
    ContextTokens,
    ContextWindow,
    ContextPct,
    CachePct,
    Cache,
    ContextGauge,
    CacheGauge,
    Image,
    ShiftRight,
    /// A side of the bar that has only text.
    Nothing,
}

const ELEMENTS: [(&str, Element); 19] = [
    ("Spinner", Element::Spinner),
    ("Status", Element::Status),
    ("Conversation", Element::Conversation),
    ("Elapsed", Element::Elapsed),
    ("Model", Element::Model),
    ("Provider", Element::Provider),
    ("Effort", Element::Effort),
    ("MaxTokens", Element::MaxTokens),
    ("TokensSent", Element::TokensSent),
    ("TokensReceived", Element::TokensReceived),
    ("ContextTokens", Element::ContextTokens),
    ("ContextWindow", Element::ContextWindow),
    ("ContextPct", Element::ContextPct),
    ("CachePct", Element::CachePct),
    ("Cache", Element::Cache),
    ("ContextGauge", Element::ContextGauge),
    ("CacheGauge", Element::CacheGauge),
    ("Image", Element::Image),
    ("ShiftRight", Element::ShiftRight),
];

/// An element, with the text that comes and goes with it.
pub(super) struct Item {
    pub(super) element: Element,
    pub(super) style: Style,
    pub(super) before: String,
    pub(super) after: String,
    pub(super) is_right: bool,
    pub(super) picture: Picture,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Layout(pub(super) Vec<Item>);

impl Default for Layout {
    fn default() -> Self {
        Self::try_from(DEFAULT.to_owned()).unwrap_or(Self(Vec::new()))
    }
}

impl TryFrom<String> for Layout {
    type Error = String;

    fn try_from(template: String) -> Result<Self, String> {
        if template.len() > MAX_BYTES {
            return Err(format!("a layout may hold {MAX_BYTES} bytes at most"));
        }
        let (mut layout, mut is_right) = (Self(Vec::new()), false);
        let mut rest = template.trim_end_matches(['\r', '\n']);
        let whole = rest;
        while let Some((text, opened)) = rest.split_once("{{") {
            let column = whole[..whole.len() - opened.len()].chars().count() - 1;
            let place = |problem: String| format!("at column {column}: {problem}");
            let (pipeline, after) = split_pipeline(opened).map_err(place)?;
            let item = parse_item(&pipeline, is_right).map_err(place)?;
            match item.element {
                Element::ShiftRight if is_right => {
                    return Err(place("ShiftRight may stand only once".into()));
                }
                Element::ShiftRight => {
                    layout.end_side(text, is_right);
                    is_right = true;
                }
                _ => layout.add(text, item),
            }
            rest = after;
        }
        layout.end_side(rest, is_right);
        Ok(layout)
    }
}

impl Layout {
    /// Text belongs to the element on its left, up to a double space.
    fn add(&mut self, text: &str, mut item: Item) {
        item.before = spaced(text);
        item.picture.number = self.0.len();
        if let Some(left) = self.0.last_mut().filter(|left| left.is_right == item.is_right) {
            let own = item.before.split_off(item.before.find("  ").unwrap_or(item.before.len()));
            left.after = std::mem::replace(&mut item.before, own);
        }
        self.0.push(item);
    }

    fn end_side(&mut self, text: &str, is_right: bool) {
        match self.0.last_mut().filter(|last| last.is_right == is_right) {
            Some(last) => last.after = spaced(text),
            None => self.add(text, Item::of(Element::Nothing, is_right)),
        }
    }
}

impl Item {
    fn of(element: Element, is_right: bool) -> Self {
        let (style, before, after, picture) = Default::default();
        Self { element, style, before, after, is_right, picture }
    }
}

fn spaced(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The words of each stage up to `}}`, and what follows.
fn split_pipeline(mut rest: &str) -> Result<(Vec<Vec<String>>, &str), String> {
    let (mut stages, mut words) = (Vec::new(), Vec::new());
    loop {
        rest = rest.trim_start();
        if let Some(after) = rest.strip_prefix("}}") {
            stages.push(words);
            return Ok((stages, after));
        } else if let Some(after) = rest.strip_prefix('|') {
            stages.push(std::mem::take(&mut words));
            rest = after;
        } else if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            words.push(
                strings
                    .next()
                    .and_then(Result::ok)
                    .ok_or("a quoted value is broken or not closed")?,
            );
            rest = &rest[strings.byte_offset()..];
        } else {
            let end = rest
                .find(|c: char| c.is_whitespace() || "|{}\"".contains(c))
                .filter(|end| *end > 0);
            let (word, after) = rest.split_at(end.ok_or("this `{{` has no `}}`")?);
            words.push(word.into());
            rest = after;
        }
    }
}

fn parse_item(stages: &[Vec<String>], is_right: bool) -> Result<Item, String> {
    let name = stages.first().map(|words| words.join(" ")).unwrap_or_default();
    let Some((_, element)) =
        ELEMENTS.iter().find(|(known, _)| name.strip_prefix('.') == Some(known))
    else {
        let best = nearest(name.trim_start_matches('.'), ELEMENTS.map(|(name, _)| name));
        return Err(format!("`{name}` is no element; the nearest is `.{best}`"));
    };
    let mut item = Item::of(*element, is_right);
    for stage in stages.iter().skip(1) {
        let words: Vec<_> = stage.iter().map(String::as_str).collect();
        match (words.as_slice(), words.first().copied().and_then(Style::flag)) {
            ([_], Some(flag)) => item.style = item.style.with(flag),
            (["fg", colour], _) => item.style.fg = Some(colour.parse()?),
            (["bg", colour], _) => item.style.bg = Some(colour.parse()?),
            ([name, value], _) if *element == Element::Image => item.picture.direct(name, value)?,
            _ => {
                let styles =
                    "bold, italic, underline, reverse, dim, fg \"COLOUR\" or bg \"COLOUR\"";
                if words != ["overflow"] || *element != Element::Image {
                    return Err(format!("`{}` is not one of {styles}", words.join(" ")));
                }
            }
        }
    }
    if *element == Element::Image && item.picture.source.is_empty() {
        return Err("Image needs `src \"URI\"`".into());
    }
    Ok(item)
}
