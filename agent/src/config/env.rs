//! `RUNE_*` variables. Every key has one: `policy.mode` is `RUNE_POLICY_MODE`.

use serde_json::Value;

use super::{Config, ConfigError, Layer};

/// One layer for each variable that is set, so that an error names the variable.
pub(super) fn layers() -> Result<Vec<Layer>, ConfigError> {
    let mut template = Config::default();
    // Unset, this list would not show that it is one.
    template.policy.allowed_tools = Some(Vec::new());
    let template = serde_json::to_value(template).map_err(|error| ConfigError(error.to_string()))?;
    let mut layers = Vec::new();
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str() else { continue };
        let Some(rest) = name.strip_prefix("RUNE_") else { continue };
        // CI systems pass an empty string for a value that nobody gave.
        if let Some((key, default)) = find_key(&template, &rest.to_ascii_lowercase())
            && !value.is_empty()
        {
            let text = value.to_str().ok_or_else(|| ConfigError(format!("{name} is not valid UTF-8")))?;
            let mut layer = Layer::empty(name);
            layer.set(&key, if default.is_array() { comma_list(text) } else { text.into() })?;
            layers.push(layer);
        }
    }
    Ok(layers)
}

/// The dotted key that a variable's name spells, and its default.
fn find_key<'a>(table: &'a Value, name: &str) -> Option<(String, &'a Value)> {
    table.as_object()?.iter().find_map(|(key, value)| {
        if key == name && !value.is_object() {
            return Some((key.clone(), value));
        }
        let (inner, default) = find_key(value, name.strip_prefix(key.as_str())?.strip_prefix('_')?)?;
        Some((format!("{key}.{inner}"), default))
    })
}

fn comma_list(text: &str) -> Value {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}
