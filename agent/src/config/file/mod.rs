//! Reads one config file.

mod starlark;

use std::fs::File;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::{ConfigError, Layer};
use crate::base::read_limited;

const MAX_BYTES: u64 = 1 << 20;
/// These, and the keys that end in `_attr`, style an editor's chat tab.
const EDITOR_KEYS: [&str; 6] = [
    "completion_radar_color",
    "editor_modal_start_insert",
    "input_background_color",
    "input_box_frame_charset",
    "pinned_user_msg_max_lines",
    "review_context_lines",
];

pub(super) fn read(path: &Path) -> Result<Layer, ConfigError> {
    let origin = path.display().to_string();
    let fail = |message: String| ConfigError(format!("{origin}: {message}"));
    let text = read_text(path).map_err(|error| fail(error.to_string()))?;
    let values = match Format::of(path) {
        Format::Toml => parse_toml(&text),
        Format::Yaml => parse_yaml(&text).and_then(unwrap_extension),
        Format::Starlark => starlark::parse(&text).and_then(unwrap_extension),
    };
    Layer::new(&origin, values.map_err(fail)?)
}

#[derive(PartialEq)]
pub(super) enum Format {
    Toml,
    Yaml,
    Starlark,
}

impl Format {
    pub(super) fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("yaml" | "yml") => Self::Yaml,
            Some("star") => Self::Starlark,
            _ => Self::Toml,
        }
    }
}

/// An editor's config file holds Rune's settings under `extensions.rune-agent.config`, among its
/// own.
fn unwrap_extension(mut document: Value) -> Result<Value, String> {
    let Some(extensions) = document.get_mut("extensions") else { return Ok(document) };
    let ours = extensions.get_mut("rune-agent").ok_or("`extensions` has no `rune-agent`")?;
    let mut settings =
        ours.get_mut("config").ok_or("`extensions.rune-agent` has no `config`")?.take();
    if let Some(table) = settings.as_object_mut() {
        table.retain(|key, _| !key.ends_with("_attr") && !EDITOR_KEYS.contains(&key.as_str()));
    }
    Ok(settings)
}

/// A file of settings, without its byte order mark.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_limited(File::open(path)?, MAX_BYTES)?;
    let text = str::from_utf8(&bytes)
        .map_err(|_| io::Error::other("not valid UTF-8; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// The parser's own message quotes the line, which may hold a key.
pub(super) fn parse_toml(text: &str) -> Result<Value, String> {
    // The parser keeps CRLF inside a multi-line string, where it would break a shell script.
    let text = text.replace("\r\n", "\n");
    toml_edit::de::from_str(&text).map_err(|error| {
        let before = text.as_bytes().iter().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| **byte == b'\n').count() + 1;
        format!("line {line} is not valid TOML: {}", error.message())
    })
}

/// As for TOML, the message quotes no line. The parser has limits of its own on depth and aliases.
pub(crate) fn parse_yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| format!("not valid YAML: {error}"))
}

/// Whether any table in the file holds a credential.
pub(super) fn holds_secret(values: &Value) -> bool {
    match values {
        Value::Object(table) => table.iter().any(|(key, value)| {
            (value.is_string() && crate::base::secret_names::names_a_secret(key))
                || holds_secret(value)
        }),
        Value::Array(items) => items.iter().any(holds_secret),
        _ => false,
    }
}
