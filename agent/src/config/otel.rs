//! The `[otel]` table, and the standard `OTEL_*` variables that stand in for its keys.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::base::secret_names::{names_a_secret, passwords_in};
use crate::base::secrets::Secret;

const TRACES_PATH: &str = "/v1/traces";
/// A header this long is taken for a credential whatever its name, as `x-honeycomb-team` is one.
const TOKEN_BYTES: usize = 20;

/// Where spans go. A key that is unset leaves it to the standard variable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OtelConfig {
    /// The collector's address.
    ///
    /// It may hold a login.
    endpoint: Option<Secret>,
    /// `http/protobuf` or `http/json`.
    protocol: Option<String>,
    /// Headers for the collector.
    headers: BTreeMap<String, Secret>,
    /// The name of the sender.
    service_name: Option<String>,
    /// More about the sender.
    resource_attributes: BTreeMap<String, String>,
    /// Put prompts, replies and output in spans.
    content: Option<bool>,
}

impl OtelConfig {
    /// The URL that spans are posted to. `None` if none are sent.
    pub(crate) fn url(&self) -> Option<String> {
        let is_off = variable("OTEL_SDK_DISABLED")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"))
            || variable("OTEL_TRACES_EXPORTER").is_some_and(|list| !list.contains("otlp"));
        if is_off {
            return None;
        }
        let with_path = |base: &str| {
            format!("{}{TRACES_PATH}", base.trim_end_matches('/').trim_end_matches(TRACES_PATH))
        };
        if let Some(endpoint) = self.own_endpoint() {
            return Some(with_path(endpoint));
        }
        let base = variable("OTEL_EXPORTER_OTLP_ENDPOINT");
        variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(base.as_deref().map(with_path))
    }

    fn own_endpoint(&self) -> Option<&str> {
        self.endpoint.as_ref().map(Secret::expose).filter(|url| !url.is_empty())
    }

    /// The variables describe their own collector, whose headers must not go to another.
    fn exporter_variable(&self, name: &str) -> Option<String> {
        if self.own_endpoint().is_some() {
            return None;
        }
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    }

    pub(crate) fn protocol(&self) -> Option<String> {
        self.protocol.clone().or_else(|| self.exporter_variable("PROTOCOL"))
    }

    pub(crate) fn timeout_ms(&self) -> Option<u64> {
        self.exporter_variable("TIMEOUT")?.parse().ok().filter(|millis| *millis > 0)
    }

    pub(crate) fn headers(&self) -> BTreeMap<String, String> {
        let mut headers = pairs(self.exporter_variable("HEADERS"));
        for (name, value) in &self.headers {
            headers.insert(name.clone(), value.expose().into());
        }
        headers
    }

    /// What describes the sender.
    pub(crate) fn resource(&self) -> BTreeMap<String, String> {
        let mut resource = BTreeMap::from([
            ("service.name".into(), "rune".into()),
            ("service.version".into(), env!("CARGO_PKG_VERSION").into()),
        ]);
        resource.extend(pairs(variable("OTEL_RESOURCE_ATTRIBUTES")));
        resource.extend(self.resource_attributes.clone());
        if let Some(name) = self.service_name.clone().or_else(|| variable("OTEL_SERVICE_NAME")) {
            resource.insert("service.name".into(), name);
        }
        resource
    }

    pub(crate) fn sends_content(&self) -> bool {
        let mode = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let mode = mode.unwrap_or_default().to_ascii_lowercase();
        self.content.unwrap_or(matches!(mode.as_str(), "span_only" | "span_and_event" | "true"))
    }

    /// The collector's credentials.
    pub(super) fn secrets(&self) -> Vec<String> {
        let mut secrets = passwords_in(self.own_endpoint().unwrap_or_default());
        for (name, value) in self.headers() {
            if names_a_secret(&name) || value.len() >= TOKEN_BYTES {
                // Without its scheme, such as `Bearer`.
                secrets.extend(value.split(' ').next_back().map(String::from));
            }
        }
        secrets
    }
}

/// CI systems pass an empty string for a value that nobody gave.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads `name=value,name=value`, in which values are percent-encoded.
fn pairs(list: Option<String>) -> BTreeMap<String, String> {
    let list = list.unwrap_or_default();
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decoded(name), decoded(value))).collect()
}
