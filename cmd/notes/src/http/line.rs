//! LINE's webhook. Its signature stands in for a session.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;

use super::call::{SMALL_BODY, read_body};
use super::guard::text;
use super::reply::ok;
use crate::error::{Error, Result};
use crate::service::Notes;
use crate::workers::Lane;

pub(super) fn routes() -> Router<Arc<Notes>> {
    Router::new().route("/webhook/line/{nickname}", post(receive))
}

async fn receive(
    State(notes): State<Arc<Notes>>,
    nickname: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let bot = notes.bots.find(&nickname.map_err(|_| Error::NotFound("bot"))?)?.clone();
    let signature = text(&headers, "x-line-signature").unwrap_or_default().to_owned();
    let body = read_body(body, SMALL_BODY).await?;
    ok(notes.work(Lane::Store, move |notes| bot.receive(notes, &signature, &body)).await?)
}
