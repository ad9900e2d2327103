//! The tables that only a front end reads. One file serves every front end and every build, so the
//! core keeps them unread until one asks.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::layer::{lay_over, lookup};
use super::{Config, ConfigError, file, lenient};

pub(super) const FRONT_END_TABLES: &[&str] = &["notes", "loop"];
/// These hold credentials under keys whose names don't say so.
const CREDENTIAL_TABLES: &[&str] = &["notes.local"];

/// Those of one file.
#[derive(Clone)]
pub(crate) struct Tables {
    pub(super) origin: String,
    pub(super) values: Value,
    pub(super) is_trusted: bool,
}

impl Tables {
    pub(super) fn hold_secret(&self) -> bool {
        file::holds_secret(&self.values)
            || CREDENTIAL_TABLES.iter().any(|key| lookup(&self.values, key).is_some())
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tables").field("origin", &self.origin).finish_non_exhaustive()
    }
}

impl Config {
    /// A front end's own table, from all the files, with the errors of any other setting. `T` needs a
    /// default for each key. A workspace's file that isn't trusted adds a warning, and nothing else.
    pub fn table<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, ConfigError> {
        let parse = |origin: &str, table: &Value| {
            lenient::parse_table(name, table).map_err(|message| ConfigError(format!("{origin}: {message}")))
        };
        let mut merged = json!({});
        for Tables { origin, values, is_trusted } in &self.origins.tables {
            let Some(table) = values.get(name) else { continue };
            if *is_trusted {
                parse(origin, table)?;
                lay_over(&mut merged, table, false);
            } else {
                self.origins.warnings.push(super::trust::warning(origin, &[name.into()]));
            }
        }
        parse("the settings", &merged)
    }
}
