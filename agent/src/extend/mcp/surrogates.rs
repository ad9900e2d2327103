//! Halves of surrogate pairs in a server's JSON. JavaScript and Python write one when they cut text
//! inside an emoji, and serde_json refuses the whole message over it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use regex::{Captures, Regex};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};
use sse_stream::Sse;

use super::lines::MAX_MESSAGE_BYTES;
use super::post;

pub(super) type EventStream = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;
pub(super) type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// Puts U+FFFD in place of each half.
pub(super) fn mend(json: &str) -> Cow<'_, str> {
    /// An escaped backslash, a whole pair, or a half.
    static ESCAPE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u(?i:d[89ab]..\\ud[c-f]..|(?<half>d[89a-f][0-9a-f]{2}))")
    });
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return json.into();
    }
    let Ok(escape) = &*ESCAPE else { return json.into() };
    escape.replace_all(json, |found: &Captures| match found.name("half") {
        Some(_) => r"\ufffd".to_owned(),
        None => found[0].to_owned(),
    })
}

/// An HTTP client that bounds each message, and mends it before rmcp parses it.
#[derive(Clone)]
pub(super) struct Mending(pub(super) reqwest::Client);

fn mend_events(events: EventStream) -> EventStream {
    let mended = |event: Sse| Sse { data: event.data.map(|data| mend(&data).into()), ..event };
    events.map_ok(mended).boxed()
}

impl StreamableHttpClient for Mending {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        // rmcp tells a server's era by how it refuses discovery, so it makes that request itself.
        let reply = if let ClientJsonRpcMessage::Request(call) = &message
            && !matches!(call.request, ClientRequest::DiscoverRequest(_))
        {
            let request = self.0.post(&*uri).headers(headers.into_iter().collect());
            post::send(request.json(&message), session).await
        } else {
            let mut limits = StreamableHttpResponseLimits::default();
            limits.max_json_response_size = MAX_MESSAGE_BYTES;
            limits.max_sse_event_size = MAX_MESSAGE_BYTES;
            self.0
                .post_message_with_response_limits(uri, message, session, auth, headers, limits)
                .await
        };
        Ok(match reply? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(mend_events(events), session)
            }
            whole => whole,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> HttpResult<EventStream> {
        let limit = MAX_MESSAGE_BYTES;
        let get = self
            .0
            .get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, limit);
        get.await.map(mend_events)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_utf16_reads_as_its_lossy_text(
            units in prop::collection::vec(prop_oneof![0xd7ff_u16..0xe001, Just(0x5c)], 0..8),
        ) {
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let json = format!(r#""\\ud800{escaped}""#);
            let text: String = serde_json::from_str(&super::mend(&json)).unwrap();
            prop_assert_eq!(text, format!(r"\ud800{}", String::from_utf16_lossy(&units)));
        }
    }
}
