//! Changes a config file, and keeps its comments and its layout.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, RawString, Table, TableLike};

use super::layer::lookup;
use super::{Config, ConfigError, Layer, env, file, load};

/// A config file on its way to being changed. Keys are dotted paths, such as `policy.mode`.
pub struct ConfigFile {
    path: PathBuf,
    document: DocumentMut,
    has_crlf: bool,
}

impl ConfigFile {
    /// Opens `named`, or `RUNE_CONFIG`, or else `~/.rune/rune.toml`. A file that isn't there yet is
    /// empty.
    pub fn open(named: Option<&Path>) -> Result<Self, ConfigError> {
        let homeless =
            || ConfigError("there is no home folder to keep the settings in; set HOME".into());
        let path = load::named(named).or_else(Config::user_file).ok_or_else(homeless)?;
        let fail = |message: String| ConfigError(format!("{}: {message}", path.display()));
        // Saving would put a file in the place of a device or a pipe.
        if path.exists() && !path.is_file() {
            return Err(fail("not a regular file".into()));
        }
        if file::Format::of(&path) != file::Format::Toml {
            return Err(fail("Rune changes only TOML files; edit this one yourself".into()));
        }
        let text = match file::read_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other.map_err(|error| fail(error.to_string()))?,
        };
        // This names the line at fault without quoting it.
        file::parse_toml(&text).map_err(fail)?;
        let document =
            text.parse().map_err(|error: toml_edit::TomlError| fail(error.message().into()))?;
        Ok(Self { path, document, has_crlf: text.contains("\r\n") })
    }

    /// Where the file is, or will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the file says under a key.
    pub fn get(&self, key: &str) -> Option<Value> {
        lookup(&file::parse_toml(&self.document.to_string()).ok()?, key).cloned()
    }

    /// The settings that this file alone gives.
    pub fn config(&self) -> Result<Config, ConfigError> {
        self.layer()?.read()
    }

    /// The same with the `RUNE_*` variables on top.
    pub fn config_with_variables(&self) -> Result<Config, ConfigError> {
        Layer::merge([&self.layer()?].into_iter().chain(&env::layers()?))?.read()
    }

    /// Refuses a key or a value that no run would accept.
    pub fn set(&mut self, key: &str, value: impl Serialize) -> Result<(), ConfigError> {
        let mut alone = Layer::empty("can't save the setting");
        alone.set(key, &value)?;
        Layer::new(alone.origin(), alone.values().clone())?.read()?;
        let mut value = (value.serialize(toml_edit::ser::ValueSerializer::new()))
            .map_err(|error| self.error(format!("`{key}`: {error}")))?;
        let no_table = self.error(format!("the parent of `{key}` must be a table"));
        let (table, name) = self.parent_of(key).ok_or(no_table)?;
        match table.get_mut(name).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(name, value.into())),
        }
        Ok(())
    }

    /// Adds `entry` to the list under `key`, unless it is there.
    pub fn add(&mut self, key: &str, entry: &str) -> Result<(), ConfigError> {
        let Some(old) = self.get(key) else { return self.set(key, [entry]) };
        if old.as_array().is_some_and(|entries| entries.iter().any(|known| known == entry)) {
            return Ok(());
        }
        let no_list = self.error(format!("`{key}` must be a list"));
        let list =
            self.parent_of(key).and_then(|(table, name)| table.get_mut(name)?.as_array_mut());
        list.ok_or(no_list)?.push(entry);
        Ok(())
    }

    /// Removes a top-level key. Its comments move to the end of the file.
    pub fn remove(&mut self, key: &str) {
        let Some((key, item)) = self.document.remove_entry(key) else { return };
        let beside = item.as_value().and_then(|value| value.decor().suffix());
        let texts = [key.leaf_decor().prefix(), beside, Some(self.document.trailing())];
        let texts = texts.into_iter().flatten().filter_map(RawString::as_str).map(str::trim);
        let kept: String =
            texts.filter(|text| !text.is_empty()).flat_map(|text| [text, "\n"]).collect();
        self.document.set_trailing(kept);
    }

    /// Replaces the file in one step, with mode 600. A link to the file stays a link.
    pub fn save(&self) -> Result<(), ConfigError> {
        let text = self.document.to_string().replace("\r\n", "\n");
        let text = if self.has_crlf { text.replace('\n', "\r\n") } else { text };
        write_privately(&self.path, &text)
            .map_err(|error| self.error(format!("can't write it: {error}")))
    }

    fn layer(&self) -> Result<Layer, ConfigError> {
        let values =
            file::parse_toml(&self.document.to_string()).map_err(|message| self.error(message))?;
        Layer::new(self.path.display().to_string(), values)
    }

    /// The table that holds `key`, made if need be, and the key's name in it.
    fn parent_of<'a>(&mut self, key: &'a str) -> Option<(&mut dyn TableLike, &'a str)> {
        let (parents, name) = key.rsplit_once('.').unwrap_or(("", key));
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for part in parents.split('.').filter(|part| !part.is_empty()) {
            table = table.entry(part).or_insert(Item::Table(Table::new())).as_table_like_mut()?;
        }
        Some((table, name))
    }

    fn error(&self, message: String) -> ConfigError {
        ConfigError(format!("{}: {message}", self.path.display()))
    }
}

fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // It has mode 600 from the start.
    let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
    fresh.write_all(text.as_bytes())?;
    fresh.as_file().sync_all()?;
    fresh.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, edit: impl FnOnce(&mut ConfigFile)) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rune.toml");
        std::fs::write(&path, text).unwrap();
        let mut file = ConfigFile::open(Some(&path)).unwrap();
        edit(&mut file);
        file.save().unwrap();
        std::fs::read_to_string(path).unwrap()
    }

    #[test]
    fn comments_outlive_every_kind_of_change() {
        let before = "# one\nmodel = 'a' # two\n# three\nbase_url = 'x' # four\n\n[policy] # five\n\
                      allowed_commands = [\n  'ls', # six\n]\n";
        for before in [before.to_string(), format!("\u{feff}{}", before.replace('\n', "\r\n"))] {
            let after = edited(&before, |file| {
                file.set("model", "b\"\n").unwrap();
                file.set("thinking", "low").unwrap();
                file.remove("base_url");
                ["ls", "cat"]
                    .iter()
                    .for_each(|name| file.add("policy.allowed_commands", name).unwrap());
                file.add("policy.allowed_domains", "a.example").unwrap();
            });
            for comment in ["# one", "# two", "# three", "# four", "# five", "# six"] {
                assert!(after.contains(comment), "{after}");
            }
            assert_eq!(after.contains("\r\n"), before.contains("\r\n"));
            let policy = serde_json::json!({"allowed_commands": ["ls", "cat"], "allowed_domains": ["a.example"]});
            let mut values = file::parse_toml(&after).unwrap();
            values["model"] = values["model"].as_str().unwrap().trim_end().into();
            assert_eq!(
                values,
                serde_json::json!({"model": "b\"", "thinking": "low", "policy": policy})
            );
        }
    }

    #[test]
    fn a_table_keeps_the_form_that_it_was_written_in() {
        for before in ["", "policy.max_pids = 9\n", "policy = { max_pids = 9 }\n"] {
            edited(before, |file| {
                file.set("policy.mode", "confirm").unwrap();
                assert_eq!(file.get("policy.mode").unwrap(), "confirm");
                assert_eq!(file.get("policy.max_pids").is_some(), !before.is_empty());
            });
        }
    }

    #[test]
    fn a_bad_change_is_refused() {
        let after = edited("policy = 3\n", |file| {
            assert!(file.set("modle", "a").is_err() && file.set("thinking", "hard").is_err());
            assert!(
                file.set("policy.mode", "confirm").is_err() && file.add("policy", "a").is_err()
            );
        });
        assert_eq!(after, "policy = 3\n");
    }
}
