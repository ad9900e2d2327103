//! Notebooks and logins in the database.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use rune_agent::Thinking;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde_json::json;

use super::schema;
use crate::error::Result;
use crate::names::NoteName;
use crate::{lock, now};

/// The tables with a `note_id`.
const TABLES_BY_NOTE: [&str; 7] = [
    "messages",
    "file_visibility",
    "note_settings",
    "conversations",
    "cron_jobs",
    "file_names",
    "former_note_names",
];
const SELECT_NOTES: &str =
    "SELECT id, name, icon, public, identity, model_override, thinking, system_prompt
    FROM sessions LEFT JOIN note_settings ON note_id = id";

pub(crate) struct Db(Mutex<Connection>);

#[derive(Clone, Default)]
pub(crate) struct NoteRow {
    pub(crate) title: String,
    pub(crate) icon: Option<String>,
    pub(crate) public: bool,
    /// Of the folder that was published. A row from an older database doesn't say.
    pub(crate) identity: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) thinking: Option<Thinking>,
    pub(crate) system_prompt: Option<String>,
}

impl NoteRow {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        let thinking: Option<String> = row.get("thinking")?;
        Ok(Self {
            title: row.get("name")?,
            icon: row.get("icon")?,
            public: row.get::<_, Option<bool>>("public")? == Some(true),
            identity: row.get("identity")?,
            model: row.get("model_override")?,
            thinking: serde_json::from_value(json!(thinking)).unwrap_or_default(),
            system_prompt: row.get("system_prompt")?,
        })
    }
}

impl Db {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SQLite would make it readable to all. Its journal gets the same mode.
        File::options().append(true).create(true).mode(0o600).open(path)?;
        let mut connection = Connection::open(path)?;
        schema::back_up_if_old(&connection, path)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        schema::migrate(&mut connection)?;
        Ok(Self(Mutex::new(connection)))
    }

    pub(super) fn connection(&self) -> MutexGuard<'_, Connection> {
        lock(&self.0)
    }

    pub(super) fn write<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut connection = self.connection();
        let transaction = connection.transaction()?;
        let done = work(&transaction)?;
        transaction.commit()?;
        Ok(done)
    }

    pub(crate) fn notes(&self) -> Result<BTreeMap<NoteName, NoteRow>> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(SELECT_NOTES)?;
        let rows =
            query.query_map([], |row| Ok((row.get::<_, String>("id")?, NoteRow::read(row)?)))?;
        let rows = rows.collect::<rusqlite::Result<Vec<_>>>()?;
        Ok(rows.into_iter().filter_map(|(id, row)| Some((id.try_into().ok()?, row))).collect())
    }

    pub(crate) fn note(&self, note: &NoteName) -> Result<Option<NoteRow>> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(&format!("{SELECT_NOTES} WHERE id = ?"))?;
        Ok(query.query_row([note], NoteRow::read).optional()?)
    }

    /// Passes over those that it knows.
    pub(crate) fn add_notes(&self, notes: &[NoteName], by: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO sessions (id, name, created_at, created_by, public)
            SELECT ?1, ?1, ?2, ?3, 0 WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?1)";
        let by = by.unwrap_or_default();
        self.write(|db| {
            for note in notes {
                db.execute(sql, params![note, now(), by])?;
            }
            Ok(())
        })
    }

    pub(crate) fn update_note(&self, note: &NoteName, row: &NoteRow) -> Result<()> {
        self.write(|db| {
            db.execute(
                "UPDATE sessions SET icon = ?, public = ?, identity = ?, model_override = ? WHERE id = ?",
                params![row.icon, row.public, row.identity, row.model, note],
            )?;
            db.execute("DELETE FROM note_settings WHERE note_id = ?", [note])?;
            db.execute(
                "INSERT INTO note_settings (note_id, thinking, system_prompt) VALUES (?, ?, ?)",
                params![note, json!(row.thinking).as_str().unwrap_or_default(), row.system_prompt],
            )?;
            Ok(())
        })
    }

    pub(crate) fn rename_note(&self, old: &NoteName, new: &NoteName) -> Result<()> {
        self.write(|db| {
            // The original leaves rows behind when it deletes a notebook.
            forget(db, new)?;
            for table in TABLES_BY_NOTE {
                db.execute(
                    &format!("UPDATE {table} SET note_id = ? WHERE note_id = ?"),
                    [new, old],
                )?;
            }
            db.execute("REPLACE INTO former_note_names VALUES (?, ?)", [old, new])?;
            db.execute("UPDATE sessions SET id = ?1, name = ?1 WHERE id = ?2", [new, old]).map(drop)
        })
    }

    pub(crate) fn delete_note(&self, note: &NoteName) -> Result<()> {
        self.write(|db| {
            db.execute("DELETE FROM former_note_names WHERE name = ?", [note])?;
            forget(db, note)
        })
    }

    pub(crate) fn add_login(&self, digest: &str, session: &str, expires_at: i64) -> Result<()> {
        self.write(|db| {
            db.execute("DELETE FROM logins WHERE expires_at <= ?", [now()])?;
            db.execute("INSERT INTO logins VALUES (?, ?, ?)", params![digest, session, expires_at])
                .map(drop)
        })
    }

    /// The session and its end, if that is still to come.
    pub(crate) fn login(&self, digest: &str) -> Result<Option<(String, i64)>> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(
            "SELECT session, expires_at FROM logins WHERE digest = ? AND expires_at > ?",
        )?;
        Ok(query
            .query_row(params![digest, now()], |row| Ok((row.get(0)?, row.get(1)?)))
            .optional()?)
    }

    /// Passes what is kept for each session and access token through `revise`. `None` ends it.
    pub(crate) fn revise_sessions(&self, revise: impl Fn(&str) -> Option<String>) -> Result<()> {
        self.write(|db| {
            for table in ["logins", "tokens"] {
                let mut query = db.prepare(&format!("SELECT digest, session FROM {table}"))?;
                let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
                let update = format!("UPDATE {table} SET session = ? WHERE digest = ?");
                let delete = format!("DELETE FROM {table} WHERE digest = ?");
                for (digest, stored) in rows.collect::<rusqlite::Result<Vec<(String, String)>>>()? {
                    match revise(&stored) {
                        Some(revised) if revised == stored => 0,
                        Some(revised) => db.execute(&update, [revised, digest])?,
                        None => db.execute(&delete, [digest])?,
                    };
                }
            }
            Ok(())
        })
    }

    pub(crate) fn delete_login(&self, digest: &str) -> Result<()> {
        self.write(|db| db.execute("DELETE FROM logins WHERE digest = ?", [digest]).map(drop))
    }
}

fn forget(db: &Connection, note: &NoteName) -> rusqlite::Result<()> {
    for table in TABLES_BY_NOTE {
        db.execute(&format!("DELETE FROM {table} WHERE note_id = ?"), [note])?;
    }
    db.execute("DELETE FROM sessions WHERE id = ?", [note]).map(drop)
}
