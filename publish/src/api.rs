//! Requests to a forge. Every write passes here, so a dry run can hold them all back.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, LINK};
use reqwest::{Client, Method, RequestBuilder};
use rune_agent::{Log, Secret, describe_http_error, shorten};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::pace::{Pace, demanded_wait};

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY_MIB: usize = 64;
const MAX_PAGES: usize = 500;
/// For one request that meets a rate limit.
const MAX_WAITS: usize = 5;
const MAX_WAIT: Duration = Duration::from_secs(600);
/// How much of a file's content a dry run shows.
const SHOWN_CONTENT_BYTES: usize = 200;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Text as one segment of a path, or as one value in a query.
pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// How a list says that it has another page.
#[derive(Clone, Copy)]
pub(crate) enum Paging {
    /// In its `Link` header.
    Linked,
    /// It doesn't. Past its end it is empty, or it gives the same page again.
    UntilNothingNew,
}

pub(crate) struct Api {
    http: Client,
    token: Secret,
    pace: Arc<Pace>,
    log: Log,
    /// In a dry run, the writes that were not sent.
    withheld: Option<Mutex<Vec<Value>>>,
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Api {
    pub(crate) fn new(
        http: Client,
        token: Secret,
        pace: Arc<Pace>,
        log: Log,
        dry_run: bool,
    ) -> Self {
        Self { http, token, pace, log, withheld: dry_run.then(Mutex::default) }
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.withheld.is_some()
    }

    pub(crate) fn withheld(&self) -> Option<Vec<Value>> {
        Some(self.withheld.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    pub(crate) async fn get(&self, url: &str) -> Result<Value> {
        self.send(self.request(Method::GET, url), false).await?.json(url)
    }

    /// `None` if there is no such thing.
    pub(crate) async fn find(&self, url: &str) -> Result<Option<Value>> {
        match self.get(url).await {
            Err(error) if error.has_status(&[404]) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(crate) async fn bytes(&self, url: &str) -> Result<Vec<u8>> {
        let request = self.http.get(url).bearer_auth(self.token.expose());
        Ok(self.send(request, false).await?.body)
    }

    /// Every page of a list. `url` has a query, which gives the size of a page.
    pub(crate) async fn list(&self, url: &str, paging: Paging) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let request = self.request(Method::GET, &format!("{url}&page={number}"));
            let reply = self.send(request, false).await?;
            let page = match reply.json(url)? {
                Value::Array(page) => page,
                Value::Null => Vec::new(),
                _ => return Err(Error::Failed(format!("{url} gave no list"))),
            };
            if page.is_empty() || page.first() == all.first() {
                return Ok(all);
            }
            all.extend(page);
            let link = reply.headers.get(LINK).and_then(|link| link.to_str().ok());
            if matches!(paging, Paging::Linked)
                && !link.is_some_and(|link| link.contains("rel=\"next\""))
            {
                return Ok(all);
            }
        }
        Err(Error::Failed(format!("{url} has more than {MAX_PAGES} pages")))
    }

    /// A POST that changes nothing.
    pub(crate) async fn query(&self, url: &str, body: &Value) -> Result<Value> {
        self.send(self.json_request(Method::POST, url, body), false).await?.json(url)
    }

    /// A dry run gives `null`.
    pub(crate) async fn write(&self, method: Method, url: &str, body: Value) -> Result<Value> {
        if self.withhold(&method, url, &body) {
            return Ok(Value::Null);
        }
        self.send(self.json_request(method, url, &body), true).await?.json(url)
    }

    pub(crate) async fn post(&self, url: &str, body: Value) -> Result<Value> {
        self.write(Method::POST, url, body).await
    }

    /// Sends a push in git's own protocol. A dry run shows `description`, and gives `None`.
    pub(crate) async fn push(
        &self,
        url: &str,
        body: Vec<u8>,
        description: Value,
    ) -> Result<Option<Vec<u8>>> {
        if self.withhold(&Method::POST, url, &description) {
            return Ok(None);
        }
        let request = self.http.post(url).basic_auth("oauth2", Some(self.token.expose()));
        let request = request.header(CONTENT_TYPE, "application/x-git-receive-pack-request");
        Ok(Some(self.send(request.body(body), true).await?.body))
    }

    fn withhold(&self, method: &Method, url: &str, body: &Value) -> bool {
        let Some(withheld) = &self.withheld else { return false };
        let mut body = body.clone();
        shorten_contents(&mut body);
        let request = json!({"method": method.as_str(), "url": url, "body": body});
        withheld.lock().unwrap_or_else(PoisonError::into_inner).push(request);
        true
    }

    fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.http
            .request(method, url)
            .bearer_auth(self.token.expose())
            .header(ACCEPT, "application/json")
    }

    fn json_request(&self, method: Method, url: &str, body: &Value) -> RequestBuilder {
        let request = self.request(method, url);
        if body.is_null() {
            return request;
        }
        request.header(CONTENT_TYPE, "application/json").body(body.to_string())
    }

    /// Repeats only what a rate limit turned away. Any other write may have taken effect.
    async fn send(&self, request: RequestBuilder, is_write: bool) -> Result<Reply> {
        let request = request.timeout(TIMEOUT).build();
        let request = request.map_err(|error| Error::Usage(describe_http_error(&error)))?;
        let name = format!("{} {}", request.method(), request.url().path());
        for _ in 0..=MAX_WAITS {
            let wait = self.pace.book(is_write, Instant::now());
            if !wait.is_zero() {
                self.log.note(&format!(
                    "waiting {:.0} s for the forge's rate limit",
                    wait.as_secs_f32()
                ));
                tokio::time::sleep(wait).await;
            }
            let Some(copy) = request.try_clone() else { break };
            let reply = self.exchange(copy).await?;
            match demanded_wait(reply.status, &reply.headers, &reply.body) {
                Some(wait) if wait > MAX_WAIT => {
                    let minutes = wait.as_secs().div_ceil(60);
                    return Err(Error::Spent(format!(
                        "the forge's rate limit is spent; publish again in {minutes} minutes"
                    )));
                }
                Some(wait) => self.pace.pause(wait),
                None if (200..300).contains(&reply.status) => return Ok(reply),
                None => return Err(self.refusal(&name, &reply)),
            }
        }
        Err(Error::Spent(format!("the forge's rate limit keeps turning {name} away")))
    }

    async fn exchange(&self, request: reqwest::Request) -> Result<Reply> {
        let broken = |error| Error::Transient(describe_http_error(&error));
        let mut response = self.http.execute(request).await.map_err(broken)?;
        let body =
            rune_agent::read_body(&mut response, MAX_REPLY_MIB << 20).await.map_err(broken)?;
        if body.len() > MAX_REPLY_MIB << 20 {
            let path = response.url().path();
            return Err(Error::Failed(format!("{path} gave more than {MAX_REPLY_MIB} MiB")));
        }
        Ok(Reply { status: response.status().as_u16(), headers: response.headers().clone(), body })
    }

    fn refusal(&self, request: &str, reply: &Reply) -> Error {
        let status = reply.status;
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let mut reason = String::new();
        for key in ["message", "error", "error_description", "errors"] {
            match &json[key] {
                Value::Null => {}
                Value::String(text) => reason += &format!(": {text}"),
                other => reason += &format!(": {other}"),
            }
        }
        let reason = reason.replace(self.token.expose(), "[redacted]");
        let advice = match status {
            300..=399 => "; the repository or the API has moved, so check --repo and --api-url",
            401 => "; check the token",
            403 => "; the token lacks a permission (that of a fork's pull request can only read)",
            404 => "; check --api-url, --repo and --pr, and that the token may see the repository",
            _ => "",
        };
        let message =
            format!("the forge answered {status} to {request}{}{advice}", shorten(&reason, 500));
        if status >= 500 { Error::Transient(message) } else { Error::Refused { status, message } }
    }
}

impl Reply {
    fn json(&self, url: &str) -> Result<Value> {
        if self.body.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&self.body)
            .map_err(|_| Error::Failed(format!("{url} gave no JSON; check --forge and --api-url")))
    }
}

fn shorten_contents(body: &mut Value) {
    match body {
        Value::Array(items) => {
            for item in items {
                shorten_contents(item);
            }
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                match value {
                    Value::String(text) if name == "content" => {
                        *text = shorten(text, SHOWN_CONTENT_BYTES).into_owned()
                    }
                    _ => shorten_contents(value),
                }
            }
        }
        _ => {}
    }
}
