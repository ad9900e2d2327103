//! Reads the literal part of Starlark, and runs nothing. No message quotes the file, which may
//! hold a key.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 32;
const COMPUTED: &str = "Rune doesn't run Starlark, so write the value out as a string, a decimal \
    number, True, False, None, a list or a dictionary";

type Parsed<T> = Result<T, String>;

/// One dictionary: `config = {...}`, `{...}`, or its entries alone.
pub(super) fn parse(text: &str) -> Parsed<Value> {
    let text = text.replace("\r\n", "\n");
    let mut reader = Reader { rest: &text, depth: 0 };
    reader.document().map_err(|problem| {
        let read = &text[..text.len() - reader.rest.len()];
        format!("line {}: {problem}", read.matches('\n').count() + 1)
    })
}

/// After an error, `rest` starts at the fault.
struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

impl Reader<'_> {
    fn document(&mut self) -> Parsed<Value> {
        if self.take("config") {
            self.expect("=")?;
        }
        let settings = if self.take("{") { self.entries("}")? } else { self.entries("")? };
        self.expect("")?;
        Ok(settings)
    }

    fn value(&mut self) -> Parsed<Value> {
        if self.take("{") {
            return self.entries("}");
        }
        if self.take("[") {
            return self.list().map(Value::Array);
        }
        if let Some(text) = self.string()? {
            return if self.take(".join") { self.joined(&text) } else { Ok(text.into()) };
        }
        let is_in_word = |c: char| c.is_alphanumeric() || "_.+-".contains(c);
        let end = self.rest.find(|c| !is_in_word(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        let value = match word {
            "True" => true.into(),
            "False" => false.into(),
            "None" => Value::Null,
            _ => Value::Number(word.parse().map_err(|_| self.unexpected("a value"))?),
        };
        self.rest = rest;
        Ok(value)
    }

    fn entries(&mut self, end: &str) -> Parsed<Value> {
        let mut entries = Map::new();
        self.sequence(end, |reader| {
            let key = reader.string()?.ok_or_else(|| reader.unexpected("a key in quotes"))?;
            if entries.contains_key(&key) {
                return Err("this key is already in its dictionary".into());
            }
            reader.expect(":")?;
            entries.insert(key, reader.value()?);
            Ok(())
        })?;
        Ok(entries.into())
    }

    fn list(&mut self) -> Parsed<Vec<Value>> {
        let mut items = Vec::new();
        self.sequence("]", |reader| reader.value().map(|item| items.push(item)))?;
        Ok(items)
    }

    /// `"\n".join([...])`, which is how such files write a script of several lines.
    fn joined(&mut self, separator: &str) -> Parsed<Value> {
        // A long separator would make much text of a small file.
        if separator.len() > 8 {
            return Err("the separator of `join` may hold 8 bytes at most".into());
        }
        self.expect("(")?;
        self.expect("[")?;
        let mut parts = Vec::new();
        self.sequence("]", |reader| {
            parts.push(reader.string()?.ok_or_else(|| reader.unexpected("a string"))?);
            Ok(())
        })?;
        self.expect(")")?;
        Ok(parts.join(separator).into())
    }

    /// Reads items with commas between them, up to `end`.
    fn sequence(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("lists and dictionaries may be {MAX_DEPTH} levels deep at most"));
        }
        while !self.take(end) {
            item(self)?;
            if self.take(end) {
                break;
            }
            self.expect(",")?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// `None` if no string starts here.
    fn string(&mut self) -> Parsed<Option<String>> {
        self.skip_blanks();
        let raw = self.rest.strip_prefix('r');
        let quoted = raw.unwrap_or(self.rest);
        let quotes = ["\"\"\"", "'''", "\"", "'"];
        let Some(quote) = quotes.into_iter().find(|quote| quoted.starts_with(quote)) else {
            return Ok(None);
        };
        let mut chars = quoted[quote.len()..].chars();
        let mut text = String::new();
        while !chars.as_str().starts_with(quote) {
            match chars.next().filter(|c| *c != '\n' || quote.len() == 3) {
                None => return Err("this string is not closed".into()),
                Some('\\') if raw.is_some() => text.extend(['\\'].into_iter().chain(chars.next())),
                Some('\\') => text.extend(escaped(&mut chars)?),
                Some(c) => text.push(c),
            }
        }
        self.rest = &chars.as_str()[quote.len()..];
        Ok(Some(text))
    }

    /// Passes over `token` if it comes next. The empty token is the end of the file.
    fn take(&mut self, token: &str) -> bool {
        self.skip_blanks();
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        !token.is_empty() || rest.is_empty()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        match token {
            _ if self.take(token) => Ok(()),
            "" => Err(self.unexpected("the end of the file")),
            _ => Err(self.unexpected(&format!("`{token}`"))),
        }
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest.chars().next() {
            None => format!("expected {wanted}, but the file ends"),
            Some('"' | '\'' | ',' | ':' | ']' | '}') => format!("expected {wanted}"),
            Some(_) => format!("expected {wanted}. {COMPUTED}"),
        }
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }
}

/// What a backslash and the text after it stand for. Before a line's end, that is nothing.
fn escaped(chars: &mut std::str::Chars) -> Parsed<Option<char>> {
    let unknown = "this string has an escape that Rune doesn't know; write a backslash as `\\\\`";
    let digits = match chars.next() {
        Some('\n') => return Ok(None),
        Some('n') => return Ok(Some('\n')),
        Some('r') => return Ok(Some('\r')),
        Some('t') => return Ok(Some('\t')),
        Some(c @ ('\\' | '"' | '\'')) => return Ok(Some(c)),
        Some('x') => 2,
        Some('u') => 4,
        Some('U') => 8,
        _ => return Err(unknown.into()),
    };
    let hex: String = chars.take(digits).collect();
    let c = u32::from_str_radix(&hex, 16).ok().and_then(char::from_u32);
    Ok(Some(c.ok_or(unknown)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Values whose JSON is Starlark too.
    fn values() -> impl Strategy<Value = Value> {
        let text = "[a-c#,:'\"\\\\\n\r\t\u{1b}日 ]{0,6}";
        let leaf = prop_oneof![text.prop_map(Value::from), any::<i64>().prop_map(Value::from)];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_literal_reads_as_its_value_and_no_part_of_it_does(
            value in values(), cut: prop::sample::Index,
        ) {
            let settings = serde_json::json!({"key": value});
            let text = format!("config = {settings:#}");
            prop_assert_eq!(parse(&text.replace('\n', " # note\r\n")), Ok(settings));
            let part = &text[..text.floor_char_boundary(cut.index(text.len() - 9) + 9)];
            prop_assume!(part.contains('{'));
            prop_assert!(parse(part).unwrap_err().starts_with("line "));
        }
    }
}
