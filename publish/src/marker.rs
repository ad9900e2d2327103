//! The hidden first line by which Rune knows its own text again:
//! `<!-- rune:1 KIND NAME=VALUE ... -->`.
//!
//! Anybody can type one, so it counts only on the first line of what the token's user wrote.

use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rune_agent::sha256;

const START: &str = "<!-- rune:1 ";
const END: &str = " -->";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marked {
    Comment,
    Review,
    Finding,
    Change,
}

impl Marked {
    fn name(self) -> &'static str {
        match self {
            Self::Comment => "comment",
            Self::Review => "review",
            Self::Finding => "finding",
            Self::Change => "change",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Marker {
    kind: Marked,
    fields: BTreeMap<String, String>,
}

impl Marker {
    pub(crate) fn new(kind: Marked, key: &str) -> Self {
        Self { kind, fields: BTreeMap::new() }.with("key", key)
    }

    /// An empty value is left out.
    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.fields.insert(name.into(), value.into());
        }
        self
    }

    /// Whether `body` starts with a marker of any kind.
    pub(crate) fn starts(body: &str) -> bool {
        body.starts_with(START)
    }

    /// The marker that `body` starts with, if it has this kind and key.
    pub(crate) fn find(body: &str, kind: Marked, key: &str) -> Option<Self> {
        let mut words = body.lines().next()?.strip_prefix(START)?.strip_suffix(END)?.split(' ');
        if words.next()? != kind.name() {
            return None;
        }
        let mut marker = Self::new(kind, "");
        for word in words {
            let (name, value) = word.split_once('=')?;
            marker = marker.with(name, &percent_decode_str(value).decode_utf8_lossy());
        }
        (marker.get("key") == key).then_some(marker)
    }

    /// Empty if there is no such field.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{START}{}", self.kind.name())?;
        for (name, value) in &self.fields {
            write!(out, " {name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))?;
        }
        out.write_str(END)
    }
}

/// A short digest of `text` in its `place`, for a marker's field.
pub(crate) fn digest_in(place: &str, text: &str) -> String {
    sha256(format!("{place}\0{text}").as_bytes())[..16].into()
}
