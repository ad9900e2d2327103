//! The HTTP client behind every request that Rune makes itself.

mod target;
mod tls;

use std::error::Error;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

pub(crate) use target::{check_target, header_map};
pub(crate) use tls::config as tls_config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Honours `HTTPS_PROXY` and `NO_PROXY`, and follows no redirect, since one could carry a key
/// elsewhere.
pub fn builder() -> reqwest::ClientBuilder {
    let builder = without_tls();
    // reqwest takes any type here, and refuses to build with one that is no TLS config.
    match tls_config() {
        Ok(config) => builder.tls_backend_preconfigured(config),
        Err(error) => builder.tls_backend_preconfigured(error),
    }
}

/// The same for a client that shows a certificate. Both it and its key are PEM text.
pub(crate) fn builder_showing(chain: &str, key: &str) -> Result<reqwest::ClientBuilder, String> {
    Ok(without_tls().tls_backend_preconfigured(tls::config_showing(chain, key)?))
}

fn without_tls() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("rune/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
}

/// The body. Reading stops once there is more than `max_bytes`, so a longer result is only its
/// start.
pub async fn read_body(
    response: &mut reqwest::Response,
    max_bytes: usize,
) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The real cause in words.
pub fn describe(error: &reqwest::Error) -> String {
    let server =
        error.url().map_or_else(|| "the server".into(), |url| url.origin().ascii_serialization());
    let server = match error.url().and_then(proxy_for) {
        Some(proxy) => format!("{server} (through the proxy {proxy})"),
        None => server,
    };
    let cause = causes(error).last().map_or_else(|| "no reason given".into(), ToString::to_string);
    match tls_error(error) {
        Some(rustls::Error::InvalidCertificate(_)) => format!(
            "the TLS certificate of {server} is not trusted ({cause}). If a private authority signed it, \
             set SSL_CERT_FILE to that authority's PEM file"
        ),
        Some(rustls::Error::General(reason)) => {
            format!("can't check the certificate of {server}: {reason}")
        }
        Some(_) => format!("the TLS handshake with {server} failed: {cause}"),
        None if error.is_timeout() => format!("{server} did not answer in time"),
        None if error.is_connect() => format!("can't connect to {server}: {cause}"),
        None if error.is_builder() => format!("can't make the request: {cause}"),
        None => format!("the connection to {server} broke: {cause}"),
    }
}

/// Whether another try could end differently.
pub(crate) fn is_transient(error: &reqwest::Error) -> bool {
    !(error.is_builder() || error.is_connect() && tls_error(error).is_some())
}

/// A URL for messages, without the parts that may hold credentials.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The proxy that reqwest picks for `url`, without its credentials.
fn proxy_for(url: &Url) -> Option<String> {
    let proxy = Matcher::from_env().intercept(&url.as_str().parse().ok()?)?;
    Some(proxy.uri().authority()?.to_string())
}

fn tls_error(error: &reqwest::Error) -> Option<&rustls::Error> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Outermost first. An `io::Error` leaves the error that it wraps out of its sources, so that is
/// added.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |cause| match cause.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*cause).source(),
    })
}
