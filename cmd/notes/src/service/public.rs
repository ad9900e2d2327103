//! Public files as pages, rendered once.

use std::sync::atomic::Ordering;

use axum::body::Bytes;

use super::Notes;
use crate::cache::Cache;
use crate::error::Result;
use crate::names::{FileName, NoteName};
use crate::roles::Caller;
use crate::store::Stamp;
use crate::{lock, render};

pub(super) type Pages = Cache<(NoteName, FileName), Page>;

#[derive(Clone)]
pub(super) struct Page {
    html: Bytes,
    edition: u64,
    source: Stamp,
}

impl Notes {
    /// Quick enough for the main thread: one look at the file's stamp.
    pub(crate) fn cached_page(&self, note: &NoteName, file: &FileName) -> Option<Bytes> {
        let page = lock(&self.pages).get(&(note.clone(), file.clone()))?;
        let holds = page.edition == self.edition.load(Ordering::SeqCst)
            && self.disk.stamp(note, file) == Some(page.source);
        holds.then_some(page.html)
    }

    pub(crate) fn public_page(&self, note: &NoteName, file: &FileName) -> Result<Bytes> {
        // Somebody who came just before may have rendered it.
        if let Some(html) = self.cached_page(note, file) {
            return Ok(html);
        }
        // Taken first, so that a change from here on outdates the page.
        let (edition, stamp) = (self.edition.load(Ordering::SeqCst), self.disk.stamp(note, file));
        let stamp = stamp.filter(Stamp::has_settled);
        let text = self.read_file(&Caller::STRANGER, note, file)?;
        let html = Bytes::from(render::file_page(&self.site, note, file, &text.content)?);
        if let Some(source) = stamp {
            let page = Page { html: html.clone(), edition, source };
            lock(&self.pages).put((note.clone(), file.clone()), page, html.len());
        }
        Ok(html)
    }
}
