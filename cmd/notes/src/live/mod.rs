//! Live updates: the events, and the streams that carry them.

mod event;
mod hub;
mod outbox;

pub(crate) use event::{Event, Frame, ListedFile, ModelEntry, State, ToolState};
pub(crate) use hub::{Hub, Listener};
pub(crate) use outbox::Outbox;
