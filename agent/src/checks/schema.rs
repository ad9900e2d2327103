//! `output_schema`: reading the schema, and holding an answer to it.

use std::path::Path;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader};
use serde_json::Value;

use crate::base::text::{clip, shorten};
use crate::config::{Config, ConfigError, read_text};

/// The schema's own address, against which a `$ref` is resolved.
const ADDRESS: &str = "rune:///output_schema";
const MAX_PROBLEM_BYTES: usize = 4000;
/// The keywords by which a schema can have fields besides its `properties`.
const ADDING_FIELDS: [&str; 7] =
    ["$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "patternProperties"];

pub(crate) struct Schema {
    pub(crate) document: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

impl Schema {
    /// `setting` is the schema itself if it starts with `{`, else the path of its file.
    pub(super) fn load(setting: &str, config: &Config) -> Result<Self, ConfigError> {
        let is_inline = setting.trim_start().starts_with('{');
        let place = if is_inline {
            "`output_schema`".into()
        } else {
            format!("the output schema {setting}")
        };
        if !is_inline {
            config.check_input(Path::new(setting))?;
        }
        let text = if is_inline { Ok(setting.to_owned()) } else { read_text(Path::new(setting)) };
        text.map_err(|error| error.to_string()).and_then(|text| Self::compile(&text)).map_err(
            |problem| ConfigError(format!("{place}: {}", shorten(&problem, MAX_PROBLEM_BYTES))),
        )
    }

    fn compile(text: &str) -> Result<Self, String> {
        let document: Value =
            serde_json::from_str(text).map_err(|error| format!("not valid JSON: {error}"))?;
        let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(NothingOutside));
        compiler.add_resource(ADDRESS, document.clone()).map_err(unusable)?;
        let root = compiler.compile(ADDRESS, &mut compiled).map_err(unusable)?;
        Ok(Self { document, compiled, root })
    }

    /// The names of an answer's fields. It is empty unless the schema lists them all at its top.
    pub(super) fn fields(&self) -> Vec<&str> {
        let Some(properties) = self.document["properties"].as_object() else { return Vec::new() };
        let has_more = ADDING_FIELDS.iter().any(|keyword| self.document.get(keyword).is_some());
        if has_more || self.document["additionalProperties"].is_object() {
            return Vec::new();
        }
        let required = self.document["required"].as_array().into_iter().flatten();
        properties.keys().map(String::as_str).chain(required.filter_map(Value::as_str)).collect()
    }

    /// The JSON in `answer`, as text and parsed; or what is wrong with it.
    pub(super) fn check<'a>(&self, answer: &'a str) -> Result<(&'a str, Value), String> {
        let (text, value) = find_json(answer)?;
        let checked = self.compiled.validate(&value, self.root).map_err(|error| problems(&error));
        checked.map(|()| (text, value))
    }
}

struct NothingOutside;

impl UrlLoader for NothingOutside {
    fn load(&self, _: &str) -> Result<Value, Box<dyn std::error::Error>> {
        Err("a `$ref` may only point into the schema itself; copy that part under `$defs`".into())
    }
}

fn unusable(error: CompileError) -> String {
    let problem = match error {
        CompileError::ValidationError { src, .. } => problems(&src),
        other => format!("{other:#}").replace(ADDRESS, ""),
    };
    format!("not a usable JSON Schema: {problem}")
}

/// The validator's report, without its heading.
fn problems(error: &boon::ValidationError) -> String {
    let report = error.to_string();
    let details = report.split_once('\n').map_or(report.as_str(), |(_, details)| details);
    clip(details.trim_start_matches("- "), MAX_PROBLEM_BYTES).into_owned()
}

/// The whole answer, or its one fenced block of JSON. With two, a guess could pick the wrong
/// verdict.
fn find_json(answer: &str) -> Result<(&str, Value), String> {
    let parse = |text| serde_json::from_str(text).map(|value| (text, value));
    let whole = match parse(answer.trim()) {
        Ok(found) => return Ok(found),
        Err(error) => error,
    };
    let (found, broken): (Vec<_>, Vec<_>) =
        fenced_blocks(answer).into_iter().map(parse).partition(Result::is_ok);
    if found.len() > 1 {
        return Err("it has more than one block of JSON".into());
    }
    let best = found.into_iter().chain(broken).next().unwrap_or(Err(whole));
    best.map_err(|error| format!("it is not JSON: {error}"))
}

/// A JSON string holds no line break, so a fence at the edge of a line is never part of one.
fn fenced_blocks(text: &str) -> Vec<&str> {
    let (mut blocks, mut open, mut offset) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        let end = offset + line.trim_end().len();
        let opens = open.is_none() && line.trim_start().starts_with("```");
        if opens {
            let rest =
                line.trim_start().trim_start_matches('`').trim_start_matches(char::is_alphabetic);
            open = Some(offset + line.len() - rest.len());
        }
        if let Some(start) =
            open.filter(|start| text.get(*start..end).is_some_and(|s| s.ends_with("```")))
        {
            blocks.push(text[start..end].trim_end_matches('`').trim());
            open = None;
        }
        offset += line.len();
    }
    blocks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn json_is_found_in_any_fence(
            note in "[a-zé`\n\"{} ]{0,30}",
            prose in "[a-zé{} ]{0,20}",
            fence in "`{3,4}(json|JSON)?",
            gap in "\n|\r\n| ",
        ) {
            let value = json!({"note": note});
            let answer = format!("{prose}\n{fence}{gap}{value:#}{gap}```\n{prose}");
            prop_assert_eq!(super::find_json(&answer).map(|(_, found)| found), Ok(value));
        }

        #[test]
        fn whatever_is_found_is_part_of_the_answer(answer in "(```|[é1{}\n ]|json){0,12}") {
            prop_assert!(super::find_json(&answer).map_or(true, |(text, _)| answer.contains(text)));
        }
    }
}
