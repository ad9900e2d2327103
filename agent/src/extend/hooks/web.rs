//! Runs an HTTP hook.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;

use super::answer::{MAX_OUTPUT_BYTES, Reply, TOO_MUCH};
use super::{Hooks, environment};
use crate::base::http;
use crate::base::secrets::Secret;
use crate::base::template;
use crate::base::text;

impl Hooks {
    pub(super) async fn post(
        &self,
        url: &Secret,
        headers: &BTreeMap<String, Secret>,
        allowed: &[String],
        timeout: Duration,
        payload: String,
    ) -> Result<Reply, String> {
        let describe = |error: reqwest::Error| {
            if error.is_timeout() {
                format!("it timed out after {timeout:?}")
            } else {
                http::describe(&error)
            }
        };
        let client =
            self.client.get_or_init(|| http::builder().build().map_err(describe)).clone()?;
        let headers = template::fill_table(headers, self.ctx.secrets(), |name| {
            Some(self.variable(name, allowed))
        })?;
        let request = client.post(url.expose()).header(CONTENT_TYPE, "application/json");
        let request = request.headers(http::header_map(headers)?).timeout(timeout).body(payload);
        let mut response = request.send().await.map_err(describe)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        let body = http::read_body(&mut response, MAX_OUTPUT_BYTES).await.map_err(describe)?;
        if body.len() > MAX_OUTPUT_BYTES {
            return Err(TOO_MUCH.into());
        }
        Ok(Reply::Web { body: text::decode(&body) })
    }

    /// Empty, with a warning, unless the hook may have it.
    fn variable(&self, name: &str, allowed: &[String]) -> String {
        let found =
            environment::inherited(&self.ctx.config).into_iter().find(|(other, _)| other == name);
        let why = match found {
            _ if !allowed.iter().any(|other| other == name) => "`allowed_env_vars` doesn't list it",
            None => "it is not set, or holds the provider's key",
            Some((_, value)) => return value,
        };
        self.ctx.events.warn(format!("a hook's header goes without the variable {name}: {why}"));
        String::new()
    }
}
