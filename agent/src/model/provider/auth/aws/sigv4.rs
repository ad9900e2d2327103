//! AWS's Signature Version 4.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Request;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use ring::hmac;
use url::{Position, Url};

use crate::base::digest::{hex, sha256};
use crate::base::secrets::Secret;
use crate::model::provider::ProviderError;
use crate::model::provider::auth::secret_header;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
/// All but RFC 3986's unreserved characters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug)]
pub(super) struct Keys {
    pub(super) id: Secret,
    pub(super) secret: Secret,
    /// Temporary keys have one.
    pub(super) token: Option<Secret>,
}

/// Keys, bound to one service in one region.
pub(in crate::model::provider::auth) struct Signer {
    pub(super) keys: Keys,
    pub(super) region: String,
    pub(super) service: &'static str,
}

impl Signer {
    pub(in crate::model::provider::auth) fn sign(
        &self,
        request: &mut Request,
        now: Timestamp,
    ) -> Result<(), ProviderError> {
        let header = |text: &str| {
            secret_header("", &Secret::new(text)).map_err(|error| ProviderError::fatal(error.0))
        };
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        request.headers_mut().insert("x-amz-date", header(&time)?);
        if let Some(token) = &self.keys.token {
            request.headers_mut().insert("x-amz-security-token", header(token.expose())?);
        }
        let (names, canonical) = canonical_request(request);
        let date = now.strftime("%Y%m%d").to_string();
        let scope = [date.as_str(), &self.region, self.service, "aws4_request"];
        let path = scope.join("/");
        let to_sign = format!("{ALGORITHM}\n{time}\n{path}\n{}", sha256(canonical.as_bytes()));

        let mut key = format!("AWS4{}", self.keys.secret.expose()).into_bytes();
        for part in scope {
            key = mac(&key, part);
        }
        let signature = hex(&mac(&key, &to_sign));
        let id = self.keys.id.expose();
        let value = format!(
            "{ALGORITHM} Credential={id}/{path}, SignedHeaders={names}, Signature={signature}"
        );
        request.headers_mut().entry(AUTHORIZATION).or_insert(header(&value)?);
        Ok(())
    }
}

/// The names of the signed headers, and the request in the form that is hashed. Other headers are
/// left unsigned, since a proxy may change them.
fn canonical_request(request: &Request) -> (String, String) {
    let url = request.url();
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let mut headers = vec![("host", host.to_string())];
    for (name, value) in request.headers() {
        if name == CONTENT_TYPE || name.as_str().starts_with("x-amz") {
            let value = String::from_utf8_lossy(value.as_bytes());
            headers.push((name.as_str(), Vec::from_iter(value.split_whitespace()).join(" ")));
        }
    }
    headers.sort();
    let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
    let lines = Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
    // The path is escaped already, and AWS wants it escaped once more.
    let path = Vec::from_iter(url.path().split('/').map(escape)).join("/");
    let body = sha256(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
    let canonical =
        [request.method().as_str(), &path, &query(url), &lines.concat(), &names, &body].join("\n");
    (names, canonical)
}

fn query(url: &Url) -> String {
    let pairs = url.query_pairs().map(|(name, value)| (escape(&name), escape(&value)));
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort();
    Vec::from_iter(pairs.iter().map(|(name, value)| format!("{name}={value}"))).join("&")
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// botocore computed this signature.
    #[test]
    fn an_escaped_path_is_signed_escaped_twice() {
        let url = "https://bedrock-runtime.us-east-1.amazonaws.com/model/m-v1%3A0/invoke";
        let mut request = Request::new(reqwest::Method::POST, url.parse().unwrap());
        *request.body_mut() = Some("{}".into());
        let keys = Keys { id: Secret::new("AKID"), secret: Secret::new("secret"), token: None };
        let signer = Signer { keys, region: "us-east-1".into(), service: "bedrock" };
        signer.sign(&mut request, "2026-01-01T00:00:00Z".parse().unwrap()).unwrap();
        assert_eq!(
            request.headers()[AUTHORIZATION],
            "AWS4-HMAC-SHA256 Credential=AKID/20260101/us-east-1/bedrock/aws4_request, \
             SignedHeaders=host;x-amz-date, \
             Signature=668b417df76f626966f31baa5a4a0c5d0f34641334c8754aaf779a403b1f3be1"
        );
    }
}
