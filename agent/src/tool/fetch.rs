//! `fetch_url`. Every hop of a redirect passes the sandbox's own host check.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode};
use rune_sandbox::{HostError, Route};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Access, Output, Tool, ToolContext, ToolError};
use crate::base::http;
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::base::tool_info::{self, ToolInfo};

const MAX_REDIRECTS: usize = 10;
const TEXT_COLUMNS: usize = 400;

pub(super) struct FetchUrl;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    url: String,
}

impl Tool for FetchUrl {
    type Args = Args;
    const INFO: ToolInfo = tool_info::FETCH_URL;
    const DESCRIPTION: &str = "GET an http or https URL. HTML comes back as text.";

    fn access(args: &Args) -> Access {
        Access::Fetch(args.url.clone())
    }

    async fn run(&self, args: Args, ctx: &ToolContext) -> Result<Output, ToolError> {
        let limit_kb = ctx.config.policy.fetch_max_size_kb;
        let page = ctx.fetch(&args.url, limit_kb as usize * 1024).await?;
        ctx.blocking(move |_, _| {
            let mut text = page.text()?;
            if !page.status.is_success() {
                text.insert_str(0, &format!("HTTP {}\n", page.status));
            }
            if page.is_cut {
                text += &format!("\n[cut at {limit_kb} KB (fetch_max_size_kb)]");
            }
            Ok(Output { is_error: !page.status.is_success(), ..text.into() })
        })
        .await
    }
}

pub(crate) struct Page {
    pub(crate) status: StatusCode,
    /// Redacted already, since a cut or a line break could split a secret.
    body: String,
    pub(crate) is_cut: bool,
    is_html: bool,
}

impl Page {
    pub(crate) fn text(&self) -> Result<String, ToolError> {
        if !self.is_html {
            return Ok(self.body.clone());
        }
        // Quotes or lists nested wider than a line are an error: their margins would multiply the
        // page's size.
        let renderer = html2text::config::plain().raw_mode(true);
        let text = renderer.string_from_read(self.body.as_bytes(), TEXT_COLUMNS);
        text.map_err(|error| ToolError::Failed(format!("can't read the page as HTML: {error}")))
    }
}

impl ToolContext {
    /// Gets the first `limit` bytes of a page, within `timeout_secs`.
    pub(crate) async fn fetch(&self, url: &str, limit: usize) -> Result<Page, ToolError> {
        let seconds = self.config.timeout_secs;
        let fetched = tokio::time::timeout(Duration::from_secs(seconds), async {
            read_page(self.follow(url).await?, limit, self.secrets())
                .await
                .map_err(|error| ToolError::Failed(http::describe(&error)))
        });
        fetched.await.unwrap_or_else(|_| {
            Err(ToolError::Failed(format!("timed out after {seconds} s (timeout_secs)")))
        })
    }

    async fn follow(&self, url: &str) -> Result<Response, ToolError> {
        let bad_url = |error: url::ParseError| ToolError::Failed(format!("bad URL: {error}"));
        let mut url = Url::parse(url).map_err(bad_url)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(&url).await?;
            match response.headers().get(LOCATION) {
                Some(target) if response.status().is_redirection() => {
                    url = url.join(&String::from_utf8_lossy(target.as_bytes())).map_err(bad_url)?
                }
                _ => return Ok(response),
            }
        }
        Err(ToolError::Failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    async fn get(&self, url: &Url) -> Result<Response, ToolError> {
        let (Some(host), "http" | "https") = (url.host_str(), url.scheme()) else {
            return Err(ToolError::Failed("only http and https URLs can be fetched".into()));
        };
        let builder = match self.sandbox.resolve_host(url).await {
            // The screened addresses are the ones dialled: a second look-up could give others.
            Ok(Route::Direct(addresses)) => {
                http::builder().no_proxy().resolve_to_addrs(host, &addresses)
            }
            Ok(Route::Upstream) => http::builder(),
            Err(HostError::Denied(denial)) => return Err(ToolError::Denied(denial)),
            Err(HostError::Io(error)) => return Err(ToolError::Failed(format!("{host}: {error}"))),
        };
        let sent = async { builder.build()?.get(url.clone()).send().await };
        sent.await.map_err(|error| ToolError::Failed(http::describe(&error)))
    }
}

async fn read_page(
    mut response: Response,
    limit: usize,
    secrets: &Secrets,
) -> reqwest::Result<Page> {
    let kind = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let is_html = kind.to_ascii_lowercase().contains("html");
    let body = http::read_body(&mut response, limit + secrets.margin()).await?;
    let is_cut = body.len() > limit;
    let (kept, rest) = body.split_at(limit.min(body.len()));
    let rest = text::decode_part(rest, text::encoding_of(kept));
    let body = secrets.redact_between("", &text::decode(kept), &rest);
    Ok(Page { status: response.status(), body, is_cut, is_html })
}
