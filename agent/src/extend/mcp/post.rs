//! One request to a server on HTTP. rmcp's own client would parse a plain JSON reply before it
//! could be mended.

use std::io;
use std::sync::Arc;

use futures_util::stream::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::StreamableHttpError::{
    AuthRequired, SessionExpired, UnexpectedContentType, UnexpectedServerResponse,
};
use rmcp::transport::streamable_http_client::{AuthRequiredError, StreamableHttpPostResponse};
use sse_stream::SseStream;

use super::lines::MAX_MESSAGE_BYTES;
use super::surrogates::{EventStream, HttpResult, mend};
use crate::base::http;

const TOO_LARGE: &str = "its reply is past the maximum size of 16 MiB";

pub(super) async fn send(
    mut request: RequestBuilder,
    session: Option<Arc<str>>,
) -> HttpResult<StreamableHttpPostResponse> {
    if let Some(session) = &session {
        request = request.header(HEADER_SESSION_ID, &**session);
    }
    let mut response = request.header(ACCEPT, "text/event-stream, application/json").send().await?;
    let header = |name: &str| {
        let value = response.headers().get(name).map(HeaderValue::to_str);
        value.and_then(Result::ok).map(String::from)
    };
    let status = response.status();
    let new_session = header(HEADER_SESSION_ID);
    let kind = header(CONTENT_TYPE.as_str()).map(|kind| kind.to_ascii_lowercase());
    let is_of = |wanted: &str| kind.as_ref().is_some_and(|kind| kind.starts_with(wanted));
    let is_refused = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    if is_refused && let Some(challenge) = header(WWW_AUTHENTICATE.as_str()) {
        return Err(AuthRequired(AuthRequiredError::new(challenge)));
    }
    match status {
        StatusCode::ACCEPTED | StatusCode::NO_CONTENT => {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        StatusCode::NOT_FOUND if session.is_some() => return Err(SessionExpired),
        _ if !status.is_success() || is_of("application/json") => {}
        _ if is_of("text/event-stream") => {
            return Ok(StreamableHttpPostResponse::Sse(events(response), new_session));
        }
        _ => return Err(UnexpectedContentType(kind)),
    }
    let body = http::read_body(&mut response, MAX_MESSAGE_BYTES).await?;
    if body.len() > MAX_MESSAGE_BYTES {
        return Err(UnexpectedServerResponse(TOO_LARGE.into()));
    }
    let body = String::from_utf8_lossy(&body);
    match serde_json::from_str(&mend(&body)) {
        Ok(reply) if status.is_success() => {
            Ok(StreamableHttpPostResponse::Json(reply, new_session))
        }
        Ok(error @ ServerJsonRpcMessage::Error(_)) if !is_refused => {
            Ok(StreamableHttpPostResponse::Json(error, new_session))
        }
        _ => Err(UnexpectedServerResponse(format!("HTTP {status}: {body}").into())),
    }
}

/// The events of one reply share the limit of a message.
fn events(response: Response) -> EventStream {
    let mut bytes = 0;
    let limited = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(http::describe(&error)))?;
        bytes += chunk.len();
        if bytes > MAX_MESSAGE_BYTES { Err(io::Error::other(TOO_LARGE)) } else { Ok(chunk) }
    });
    SseStream::from_bytes_stream(limited).boxed()
}
