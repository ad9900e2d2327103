//! Every provider that takes a fixed key at a fixed address.

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use url::Url;

use super::endpoint::{Endpoint, secret_header};
use super::transport::{Route, Transport};
use super::wire::{Answer, Call, Chat, Wire};
use super::{ErrorClass, OnDelta, Provider, ProviderError};
use crate::config::{Config, ConfigError, ProviderKind};

pub(super) struct Direct {
    transport: Transport,
    wire: Box<dyn Wire>,
    base: Url,
    headers: HeaderMap,
    has_key: bool,
}

impl Direct {
    pub(super) fn new(
        endpoint: Endpoint,
        config: &Config,
        transport: Transport,
    ) -> Result<Self, ConfigError> {
        let wire: Box<dyn Wire> = match endpoint.kind {
            ProviderKind::Openrouter => Box::new(Chat::OpenRouter { zdr: config.openrouter_zdr }),
            _ if endpoint.is_azure() => Box::new(Chat::Azure),
            _ => Box::new(Chat::Plain),
        };
        let mut headers = HeaderMap::new();
        if let Some(key) = &endpoint.key {
            headers.insert("authorization", secret_header("Bearer ", key)?);
        }
        Ok(Self { transport, wire, base: endpoint.base, headers, has_key: endpoint.key.is_some() })
    }
}

#[async_trait]
impl Provider for Direct {
    async fn attempt(&self, call: Call<'_>, on_delta: OnDelta<'_>) -> Result<Answer, ProviderError> {
        let route = Route { wire: &*self.wire, base: &self.base, headers: &self.headers };
        self.transport.ask(route, call, on_delta).await.map_err(|mut error| {
            if error.class == ErrorClass::Auth {
                let advice = if self.has_key { "Check the API key" } else { "No API key was sent" };
                error.message = format!("{}. {advice} (RUNE_API_KEY)", error.message.trim_end_matches('.'));
            }
            error
        })
    }
}
