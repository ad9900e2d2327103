//! What is kept: files in folders, and the rest in SQLite. Every call here blocks, and none checks a role.

mod chat;
mod db;
mod disk;
mod schema;

pub(crate) use chat::{Record, Said, Spent};
pub(crate) use db::{Db, NoteRow};
pub(crate) use disk::{Disk, MAX_FILE_BYTES, Stamp};
