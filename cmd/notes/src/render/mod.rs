//! Markdown and the public pages as HTML. Everything here is a pure function, called off the main thread.

use pulldown_cmark::{Event, Options, Parser, Tag, html};

use crate::error::Error;
use crate::names::{FileName, NoteName, url_segment};
use crate::service::Note;
use crate::settings::Site;

const MAX_DEPTH: usize = 64;

/// A fragment that is safe to put in a page.
pub(crate) fn markdown(source: &str) -> Result<String, Error> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut depth, mut events) = (0, Vec::new());
    for mut event in Parser::new_ext(source.trim_start_matches('\u{feff}'), options) {
        match &mut event {
            Event::Start(tag) => {
                depth += 1;
                if let Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } = tag
                    && !is_safe(dest_url)
                {
                    *dest_url = "".into();
                }
            }
            Event::End(_) => depth -= 1,
            Event::Html(text) | Event::InlineHtml(text) => event = Event::Text(text.clone()),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Error::Unreadable(format!("the Markdown is nested more than {MAX_DEPTH} deep")));
        }
        events.push(event);
    }
    let mut fragment = String::new();
    html::push_html(&mut fragment, events.into_iter());
    Ok(fragment)
}

fn is_safe(url: &str) -> bool {
    !url.contains(':') || ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme))
}

/// For text between tags, or in a quoted attribute.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// `notes` holds only what is public.
pub(crate) fn index_page(site: &Site, notes: &[Note]) -> String {
    let links = notes.iter().map(|note| link(&format!("{}/", url_segment(&note.id)), &note.title));
    page(site, &site.title, &format!("<ul>{}</ul>", links.collect::<String>()))
}

pub(crate) fn notebook_page(site: &Site, note: &Note) -> String {
    let links =
        note.files.iter().map(|file| link(&format!("{}/{}", url_segment(&note.id), url_segment(file)), file));
    page(site, &note.title, &format!("<ul>{}</ul>", links.collect::<String>()))
}

/// Cached until the file, or the list of notebooks and files, changes.
pub(crate) fn file_page(
    site: &Site,
    note: &NoteName,
    file: &FileName,
    source: &str,
) -> Result<String, Error> {
    Ok(page(site, &format!("{file} · {note}"), &markdown(source)?))
}

pub(crate) fn error_page(site: &Site, message: &str) -> String {
    page(site, &site.title, &format!("<p>{}</p>", escape(message)))
}

fn link(path: &str, text: &str) -> String {
    format!("<li><a href=\"/notes/{path}\">{}</a></li>", escape(text))
}

fn page(site: &Site, title: &str, body: &str) -> String {
    let (title, desc, name) = (escape(title), escape(&site.desc), escape(&site.title));
    format!(
        "<!doctype html><meta charset=\"utf-8\"><meta name=\"description\" content=\"{desc}\">\
         <title>{title}</title><a href=\"/notes/\">{name}</a><main>{body}</main>"
    )
}
