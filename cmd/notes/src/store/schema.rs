//! The database's layout. Version 0 is an empty file, or the original Rune's.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// Each leads to the next version. Only ever add to this list.
const MIGRATIONS: &[fn(&Connection) -> rusqlite::Result<()>] = &[first, second];

/// Copies a database that is about to be migrated to `chat.db.vN.bak`, since there is no way back.
pub(super) fn back_up_if_old(connection: &Connection, path: &Path) -> Result<()> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let has_tables: bool =
        connection.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?;
    if !has_tables || version as usize >= MIGRATIONS.len() {
        return Ok(());
    }
    // Only its owner can read it, and it gets its name only once it is whole.
    let copy = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    connection.execute("VACUUM INTO CAST(? AS TEXT)", [copy.path().as_os_str().as_bytes()])?;
    copy.as_file().sync_all()?;
    copy.persist(path.with_added_extension(format!("v{version}.bak"))).map_err(|end| end.error)?;
    Ok(())
}

pub(super) fn migrate(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction()?;
    let version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(pending) = MIGRATIONS.get(version as usize..) else {
        return Err(Error::Invalid(format!(
            "chat.db has schema version {version}, from a newer Rune; this one knows up to {}",
            MIGRATIONS.len()
        )));
    };
    for migration in pending {
        migration(&transaction)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

/// The original's tables keep their names: `sessions` holds the notebooks.
fn first(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, name TEXT NOT NULL, created_at INTEGER NOT NULL);
         CREATE TABLE IF NOT EXISTS messages (
             id INTEGER PRIMARY KEY AUTOINCREMENT, note_id TEXT NOT NULL, role TEXT NOT NULL,
             nickname TEXT NOT NULL, content TEXT NOT NULL, created_at INTEGER NOT NULL);
         CREATE TABLE IF NOT EXISTS file_visibility (
             note_id TEXT NOT NULL, filename TEXT NOT NULL, public INTEGER NOT NULL, PRIMARY KEY (note_id, filename));
         CREATE TABLE IF NOT EXISTS note_settings (note_id TEXT PRIMARY KEY, thinking TEXT);
         CREATE TABLE conversations (note_id TEXT PRIMARY KEY, history TEXT NOT NULL);
         CREATE TABLE logins (digest TEXT PRIMARY KEY, session TEXT NOT NULL, expires_at INTEGER NOT NULL);
         CREATE TABLE cron_jobs (
             id INTEGER PRIMARY KEY AUTOINCREMENT, note_id TEXT NOT NULL, name TEXT NOT NULL, cron TEXT NOT NULL,
             timezone TEXT NOT NULL, prompt TEXT NOT NULL, enabled INTEGER NOT NULL, next_run_at INTEGER,
             status TEXT NOT NULL DEFAULT 'new', started_at INTEGER, finished_at INTEGER, error TEXT,
             skipped INTEGER NOT NULL DEFAULT 0);
         CREATE TABLE line_events (bot TEXT NOT NULL, id TEXT NOT NULL, received_at INTEGER NOT NULL, PRIMARY KEY (bot, id));
         CREATE INDEX line_events_by_age ON line_events (received_at);
         CREATE TABLE tokens (
             digest TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, login TEXT NOT NULL, role TEXT NOT NULL,
             session TEXT NOT NULL, created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, used_at INTEGER);
         CREATE INDEX messages_of_note ON messages (note_id, id);",
    )?;
    // The original has these, some or all, by its age.
    for (table, column, kind) in [
        ("sessions", "created_by", "TEXT"),
        ("sessions", "public", "INTEGER DEFAULT 0"),
        ("sessions", "model_override", "TEXT"),
        ("sessions", "icon", "TEXT"),
        ("note_settings", "system_prompt", "TEXT"),
        ("messages", "model", "TEXT"),
        ("messages", "thinking", "TEXT"),
        ("messages", "tokens_in", "INTEGER"),
        ("messages", "tokens_out", "INTEGER"),
        ("messages", "context_tokens", "INTEGER"),
        ("messages", "steps", "INTEGER"),
        ("messages", "tool_calls", "INTEGER"),
    ] {
        if !connection.column_exists(None::<&str>, table, column)? {
            connection.execute_batch(&format!("ALTER TABLE {table} ADD COLUMN {column} {kind}"))?;
        }
    }
    Ok(())
}

/// What is public has no `identity` yet, and gets that of what is on the disk at the start.
fn second(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "ALTER TABLE sessions ADD COLUMN identity TEXT;
         ALTER TABLE file_visibility ADD COLUMN identity TEXT;
         ALTER TABLE file_visibility ADD COLUMN revision TEXT;
         ALTER TABLE messages ADD COLUMN state TEXT;
         ALTER TABLE messages ADD COLUMN turn TEXT;
         CREATE TABLE former_note_names (name TEXT PRIMARY KEY, note_id TEXT NOT NULL);
         CREATE TABLE file_names (
             note_id TEXT NOT NULL, filename TEXT NOT NULL, file_id TEXT NOT NULL,
             is_current INTEGER NOT NULL, PRIMARY KEY (note_id, filename));
         CREATE INDEX file_names_by_id ON file_names (file_id);",
    )?;
    drop_unanswered_requests(connection)
}

/// Version 1 kept the requests that were stopped or rejected, and sent them again.
fn drop_unanswered_requests(connection: &Connection) -> rusqlite::Result<()> {
    let mut query = connection.prepare("SELECT note_id, history FROM conversations")?;
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (note, history) in rows.collect::<rusqlite::Result<Vec<(String, String)>>>()? {
        let Ok(mut history) = serde_json::from_str::<Value>(&history) else { continue };
        let Some(Value::Array(messages)) = history.get_mut("messages") else { continue };
        while messages.last().is_some_and(|message| message["role"] == "user") {
            messages.pop();
        }
        let sql = "UPDATE conversations SET history = ? WHERE note_id = ?";
        connection.execute(sql, params![history.to_string(), note])?;
    }
    Ok(())
}
