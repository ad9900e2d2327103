//! What one stream has yet to send. Adding to it never waits.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use tokio::sync::Notify;

use crate::lock;

const MAX_BACKLOG_BYTES: usize = 8 << 20;
/// What a chunk costs beside its bytes.
const OVERHEAD_BYTES: usize = 64;

pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    ready: Notify,
    /// Closes the connection, which is the only way to be rid of a client that doesn't read.
    hang_up: Arc<Notify>,
}

#[derive(Default)]
struct Queue {
    chunks: VecDeque<Bytes>,
    bytes: usize,
    /// The greeting is no backlog, however long it is.
    allowance: usize,
    closed: bool,
}

impl Outbox {
    pub(crate) fn new(hang_up: Arc<Notify>) -> Self {
        Self {
            queue: Mutex::new(Queue { allowance: usize::MAX, ..Queue::default() }),
            ready: Notify::new(),
            hang_up,
        }
    }

    pub(super) fn end_greeting(&self) {
        let mut queue = lock(&self.queue);
        queue.allowance = queue.bytes + MAX_BACKLOG_BYTES;
    }

    pub(super) fn push(&self, chunks: impl IntoIterator<Item = Bytes>) {
        let mut queue = lock(&self.queue);
        if queue.bytes > queue.allowance {
            *queue = Queue { closed: true, ..Queue::default() };
            self.hang_up.notify_one();
        }
        if queue.closed {
            return;
        }
        for chunk in chunks {
            queue.bytes += chunk.len() + OVERHEAD_BYTES;
            queue.chunks.push_back(chunk);
        }
        self.ready.notify_one();
    }

    /// What is queued still goes out.
    pub(super) fn close(&self) {
        lock(&self.queue).closed = true;
        self.ready.notify_one();
    }

    pub(crate) async fn next(&self) -> Option<Bytes> {
        loop {
            {
                let mut queue = lock(&self.queue);
                if let Some(chunk) = queue.chunks.pop_front() {
                    queue.bytes -= chunk.len() + OVERHEAD_BYTES;
                    return Some(chunk);
                }
                if queue.closed {
                    return None;
                }
                queue.allowance = MAX_BACKLOG_BYTES;
            }
            self.ready.notified().await;
        }
    }
}
