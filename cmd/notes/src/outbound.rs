//! Requests to outside services. Each has a deadline and a bounded answer, and follows no redirect.

use std::sync::OnceLock;
use std::time::Duration;

use axum::http::{HeaderMap, Method, StatusCode, header};
use reqwest::{Client, RequestBuilder};
use rune_agent::{describe_http_error, http_client, read_body};
use serde::de::DeserializeOwned;
use url::Url;

const DEADLINE: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 2 << 20;

/// Why a service gave no usable answer. It quotes no credential, but may name an inner host.
pub(crate) type Failure = String;

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    /// The URL, without the parts that may hold a credential.
    from: String,
}

pub(crate) fn request(method: Method, url: Url) -> Result<RequestBuilder, Failure> {
    static CLIENT: OnceLock<Result<Client, Failure>> = OnceLock::new();
    let build =
        || http_client().timeout(DEADLINE).build().map_err(|error| describe_http_error(&error));
    let client = CLIENT.get_or_init(build).clone()?;
    Ok(client.request(method, url).header(header::ACCEPT, "application/json"))
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Answer, Failure> {
    let broke = |error| describe_http_error(&error);
    let mut response = request.send().await.map_err(broke)?;
    let from = response.url().origin().ascii_serialization() + response.url().path();
    let body = read_body(&mut response, MAX_ANSWER_BYTES).await.map_err(broke)?;
    if body.len() > MAX_ANSWER_BYTES {
        return Err(format!("{from} sent more than {} MiB", MAX_ANSWER_BYTES >> 20));
    }
    Ok(Answer { status: response.status(), headers: response.headers().clone(), body, from })
}

impl Answer {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        if !self.status.is_success() {
            return Err(format!("{} answered {}", self.from, self.status));
        }
        // Serde's message may quote a value.
        serde_json::from_slice(&self.body)
            .map_err(|_| format!("{} did not send the JSON that was expected", self.from))
    }
}
