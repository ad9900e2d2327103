//! The format of `SKILL.md`: optional YAML frontmatter, then the instructions.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::base::lenient;
use crate::config::parse_yaml;

/// The keys of [`Frontmatter`], with `_` for `-`.
const KEYS: [&str; 5] =
    ["name", "description", "tools_allow", "tools_deny", "disable_model_invocation"];

/// Other agents have more keys, which are passed over.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Frontmatter {
    #[serde(deserialize_with = "scalar")]
    pub(super) name: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub(super) description: Option<String>,
    #[serde(alias = "tools-allow", deserialize_with = "tool_names")]
    pub(super) tools_allow: Option<Vec<String>>,
    #[serde(alias = "tools-deny", deserialize_with = "tool_names")]
    pub(super) tools_deny: Option<Vec<String>>,
    #[serde(rename = "disable-model-invocation", alias = "disable_model_invocation")]
    pub(super) only_by_name: bool,
    /// Whether it has other agents' `allowed-tools`, whose value need not be YAML.
    #[serde(skip)]
    pub(super) has_allowed_tools: bool,
}

pub(super) fn parse(text: &str) -> Result<(Frontmatter, &str), String> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line, *end))
    });
    let Some((_, start)) =
        lines.find(|(line, _)| !line.trim().is_empty()).filter(|(line, _)| is_fence(line))
    else {
        return Ok((Frontmatter::default(), text.trim()));
    };
    let (fence, end) =
        lines.find(|(line, _)| is_fence(line)).ok_or("its frontmatter has no closing `---`")?;
    // Blank lines stand in for what came before, so that an error gives the file's own line.
    let mut yaml = "\n".repeat(text[..start].lines().count());
    yaml.extend(text[start..end - fence.len()].split_inclusive('\n').map(as_block_if_prose));
    // The whole goes first, since a key of Rune's may refer to an anchor under another.
    let values = parse_yaml(&yaml).or_else(|_| parse_yaml(&without_other_keys(&yaml)))?;
    let mut frontmatter = match values {
        Value::Null => Frontmatter::default(),
        values => {
            lenient::parse(&values).map_err(|problem| format!("in its frontmatter, {problem}"))?
        }
    };
    frontmatter.has_allowed_tools =
        yaml.lines().any(|line| line.replace('_', "-").starts_with("allowed-tools:"));
    Ok((frontmatter, text[end..].trim()))
}

/// Blanks the entries that Rune passes over. Other agents take `argument-hint: [a] [b]`, which is
/// not YAML. A line that belongs to no entry stays, as it may be a restriction that was mistyped.
fn without_other_keys(yaml: &str) -> String {
    let is_in_key = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    let mut kept = String::new();
    let mut is_passed_over = false;
    for line in yaml.lines() {
        if !line.is_empty() && !line.starts_with([' ', '\t', '-', '#', ']', '}']) {
            let key = line.split_once(':').map(|(key, _)| key.trim_matches([' ', '"', '\'']));
            is_passed_over = key.is_some_and(|key| {
                key.chars().all(is_in_key) && !KEYS.contains(&&*key.replace('-', "_"))
            });
        }
        if !is_passed_over {
            kept.push_str(line);
        }
        kept.push('\n');
    }
    kept
}

/// `description: Use when: ...` is not YAML, but other agents take it, so many skills have it.
fn as_block_if_prose(line: &str) -> String {
    match line.strip_prefix("description: ").map(str::trim) {
        Some(prose) if prose.starts_with(char::is_alphanumeric) && prose.contains(": ") => {
            format!("description: {}\n", Value::from(prose))
        }
        _ => line.into(),
    }
}

/// YAML reads `name: 2048` as a number.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Array(_) | Value::Object(_) => {
            Err(serde::de::Error::custom("expected text; put it in quotes"))
        }
        other => Ok(Some(other.to_string())),
    }
}

/// A list, or text with commas or spaces between the names.
fn tool_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => {
            Ok(Some(text.replace(',', " ").split_whitespace().map(Into::into).collect()))
        }
        other => lenient::parse(&other).map_err(serde::de::Error::custom),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_way_to_write_a_list_gives_the_same() {
        for list in [
            "tools_allow: [a, b]",
            "tools-allow: a, b",
            "tools_allow: a b",
            "tools_allow:\n- a\n- 'b' # c",
        ] {
            let (frontmatter, _) =
                parse(&format!("\n--- \n{list}\nmetadata: {{x: 1}}\n---\n")).unwrap();
            assert_eq!(frontmatter.tools_allow.unwrap(), ["a", "b"], "{list}");
        }
    }

    #[test]
    fn descriptions_are_read_as_people_write_them() {
        for written in ["Use when: \"x\"", "'Use when: \"x\"'", ">-\n  Use when:\n  \"x\""] {
            let (frontmatter, _) = parse(&format!("---\ndescription: {written}\n---\n")).unwrap();
            assert_eq!(frontmatter.description.unwrap(), "Use when: \"x\"");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_body_is_never_read_as_frontmatter(body in "(---\n|tools_allow: a\n|é|\n| ){0,12}") {
            let text = format!("---\nname: n\n---\n{body}");
            let (frontmatter, rest) = parse(&text).unwrap();
            prop_assert_eq!((frontmatter.tools_allow, rest), (None, body.trim()));
        }

        #[test]
        fn any_frontmatter_gives_a_skill_or_a_message(yaml in "(name|description|tools_deny|: |\n|- |[\\[\\]{}&*!|>'\"é ])*") {
            let text = format!("---\n{yaml}\n---\nbody");
            prop_assert!(parse(&text).map_or_else(|problem| !problem.is_empty(), |(_, body)| body.ends_with("body")));
        }
    }
}
