//! Every provider that takes a fixed key at a fixed address.

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::endpoint::{Endpoint, secret_header};
use super::listing::chat_models;
use super::transport::{Route, Transport};
use super::wire::{Answer, Call, Chat, Gemini, Messages, Responses, Wire, join};
use super::{Delta, ErrorClass, OnDelta, Provider, ProviderError, Request};
use crate::config::{Config, ConfigError, ProviderKind};
use crate::message::Message;
use crate::secrets::Secrets;

pub(super) struct Direct {
    transport: Transport,
    endpoint: Endpoint,
    wire: Box<dyn Wire>,
    headers: HeaderMap,
}

impl Direct {
    pub(super) fn new(
        endpoint: Endpoint,
        config: &Config,
        transport: Transport,
    ) -> Result<Self, ConfigError> {
        use ProviderKind::{Anthropic, Openai, OpenaiResponses, Openrouter};
        let owner = ProviderKind::of_host(&endpoint.base);
        let zdr = config.openrouter_zdr;
        let wire: Box<dyn Wire> = match (endpoint.kind, owner) {
            (Openrouter, _) | (Openai, Some(Openrouter)) => Box::new(Chat::OpenRouter { zdr }),
            (_, Some(Openrouter)) if zdr => {
                return Err(ConfigError("`openrouter_zdr` needs `provider` to be openrouter".into()));
            }
            (OpenaiResponses, _) | (Openai, Some(Openai)) => Box::new(Responses),
            (Anthropic, _) => Box::new(Messages),
            (ProviderKind::Gemini, _) => Box::new(Gemini),
            _ if endpoint.is_azure() => Box::new(Chat::Azure),
            _ => Box::new(Chat::Plain),
        };
        let mut headers = HeaderMap::new();
        if let Some(key) = &endpoint.key {
            // Azure takes its own keys in one header, and Entra's tokens, which are JWTs, in the other.
            let (name, scheme) = match endpoint.kind {
                Anthropic => ("x-api-key", ""),
                ProviderKind::Gemini => ("x-goog-api-key", ""),
                _ if endpoint.is_azure() && !key.expose().starts_with("eyJ") => ("api-key", ""),
                _ => ("authorization", "Bearer "),
            };
            headers.insert(name, secret_header(scheme, key)?);
        }
        Ok(Self { transport, endpoint, wire, headers })
    }

    fn advise(&self, error: ProviderError) -> ProviderError {
        match (error.class, &self.endpoint.key) {
            (ErrorClass::Auth, Some(_)) => error.advising("Check the API key"),
            (ErrorClass::Auth, None) => error.advising("No API key was sent: set RUNE_API_KEY"),
            _ => error,
        }
    }
}

#[async_trait]
impl Provider for Direct {
    async fn attempt(
        &self,
        call: Call<'_>,
        _: &Secrets,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError> {
        let route = Route { wire: &*self.wire, base: &self.endpoint.base, headers: &self.headers };
        let answer = self.transport.ask(route, call, on_delta).await.map_err(|error| self.advise(error))?;
        if self.endpoint.kind == ProviderKind::Ollama
            && answer.reply.usage.is_some_and(|usage| looks_truncated(&call.request, usage.input_tokens))
        {
            on_delta(Delta::Warning(
                "Ollama seems to have dropped part of the prompt: raise OLLAMA_CONTEXT_LENGTH, and set \
                 `context_window` to match",
            ));
        }
        Ok(answer)
    }

    async fn post(&self, path: &[String], body: &Value, _: &Secrets) -> Result<Value, ProviderError> {
        let url = join(&self.endpoint.base, path.iter().map(String::as_str));
        self.transport.post(url, &self.headers, body).await
    }

    async fn models(&self, _: &Secrets) -> Result<Vec<String>, ProviderError> {
        let request = self.transport.http.get(join(&self.endpoint.base, ["models"]));
        let request = request.headers(self.headers.clone()).headers(self.wire.headers());
        Ok(chat_models(&self.transport.json(request).await.map_err(|error| self.advise(error))?))
    }
}

/// Ollama cuts a prompt to fit its context and does not say so. Only too low a count of tokens shows it.
fn looks_truncated(request: &Request<'_>, input_tokens: u64) -> bool {
    const SMALLEST_CONTEXT: u64 = 1024;
    const MOST_BYTES_A_TOKEN: u64 = 8;
    let bytes = request.messages.iter().map(|message| match message {
        Message::User { text, .. } => text.len(),
        Message::Assistant(turn) => turn.text.len(),
        Message::Tool(result) => result.content.len(),
    });
    input_tokens >= SMALLEST_CONTEXT && bytes.sum::<usize>() as u64 / MOST_BYTES_A_TOKEN > input_tokens
}
