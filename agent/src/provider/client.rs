//! The way to a model: the chain of fallbacks, the one retry loop, and the cost.

use std::time::Duration;

use tokio::time::sleep;

use super::catalog::{COMPACT, Catalog};
use super::direct::Direct;
use super::endpoint::Endpoint;
use super::retry::{Patience, Timers};
use super::transport::Transport;
use super::wire::{Answer, Call};
use super::{Delta, ErrorClass, OnDelta, Provider, ProviderError, Reply, Request};
use crate::config::{Config, ConfigError, ProviderKind, Thinking};
use crate::http;
use crate::secrets::Secrets;

/// Parallel runs share one, so that a token is refreshed once and a rate limit holds them all back.
pub(crate) struct Client {
    provider: Box<dyn Provider>,
    kind: ProviderKind,
    catalog: Catalog,
    secrets: Secrets,
    thinking: Option<Thinking>,
    max_tokens: Option<u64>,
    max_retries: u32,
    caps_cost: bool,
    throttled: Timers,
    benched: Timers,
}

impl Client {
    /// Checks the settings without touching the network, and adds every key to `secrets`.
    pub(crate) fn new(config: &Config, secrets: &Secrets) -> Result<Self, ConfigError> {
        config.api_key.iter().for_each(|key| secrets.add(key.expose()));
        let endpoint = Endpoint::choose(config, |name| std::env::var(name).ok())?;
        let credentials = endpoint.key.iter().map(|key| key.expose()).chain(endpoint.base.password());
        credentials.for_each(|text| secrets.add(text));
        let (kind, catalog) = (endpoint.kind, Catalog::new(config)?);
        let transport = Transport::new(Duration::from_secs(config.idle_timeout_secs))
            .map_err(|error| ConfigError(http::describe(&error)))?;
        let provider: Box<dyn Provider> = Box::new(Direct::new(endpoint, config, transport)?);
        let client = Self {
            provider,
            kind,
            catalog,
            secrets: secrets.clone(),
            thinking: config.thinking,
            max_tokens: config.max_tokens,
            max_retries: config.max_retries,
            caps_cost: config.max_cost_usd > 0.0,
            throttled: Timers::default(),
            benched: Timers::default(),
        };
        client.chain(None)?;
        client.chain(Some(COMPACT))?;
        Ok(client)
    }

    pub(crate) fn provider(&self) -> ProviderKind {
        self.kind
    }

    /// The first of the configured chain.
    pub(crate) fn model(&self) -> &str {
        self.catalog.first()
    }

    /// The most tokens that a prompt may have, once the provider has told.
    pub(crate) fn context_window(&self) -> Option<u64> {
        self.catalog.chain(None).into_iter().filter_map(|model| self.provider.context_window(model)).min()
    }

    /// A reply that was cut, filtered or refused is still `Ok`, since its usage counts.
    pub(crate) async fn ask(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        let mut chain = self.chain(request.model).map_err(|error| ProviderError::fatal(error.0))?;
        chain.sort_by_cached_key(|model| self.benched.left(model).is_some());
        let mut rest = chain.as_slice();
        let mut attempts = 0;
        while let [model, fallbacks @ ..] = rest {
            let (thinking, max_tokens) = (self.thinking, self.max_tokens);
            let call = Call { request, model, fallbacks, thinking, max_tokens, quirks: &[] };
            let error = match self.persist(call, &mut attempts, on_delta).await {
                Ok(answer) => return Ok(self.priced(answer, model, on_delta)),
                Err(error) => error,
            };
            // The next model would get the same key, and an overflow is for compaction to mend.
            let is_shared = matches!(error.class, ErrorClass::Auth | ErrorClass::Overflow);
            let Some(next) = fallbacks.first().filter(|_| !is_shared) else { return Err(error) };
            self.benched.bench(model);
            on_delta(Delta::Retry {
                attempt: attempts,
                wait: Duration::ZERO,
                model: next,
                error: &error.message,
            });
            on_delta(Delta::Warning(&format!("fell back from {model} to {next}: {error}")));
            rest = fallbacks;
        }
        Err(ProviderError::fatal("no model to ask"))
    }

    /// Tries one model for as long as that makes sense.
    async fn persist(
        &self,
        call: Call<'_>,
        attempts: &mut u32,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, ProviderError> {
        let patience = Patience::new(self.max_retries, !call.fallbacks.is_empty(), call.request.deadline);
        let mut failures = 0;
        loop {
            while let Some(wait) = self.throttled.left(call.model) {
                sleep(patience.allows(wait, "the provider's rate limit is reached")?).await;
            }
            let mut error = match self.provider.attempt(call, on_delta).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            self.secrets.redact_in_place(&mut error.message);
            failures += 1;
            *attempts += 1;
            let wait = patience.after(failures, &error)?;
            if let ErrorClass::Throttled(_) = error.class {
                self.throttled.extend(call.model, wait);
            }
            on_delta(Delta::Retry { attempt: *attempts, wait, model: call.model, error: &error.message });
            sleep(wait).await;
        }
    }

    /// The models that `names` stands for, unless one of them would escape the cap on cost.
    fn chain<'a>(&'a self, names: Option<&'a str>) -> Result<Vec<&'a str>, ConfigError> {
        let chain = self.catalog.chain(names);
        if self.caps_cost && self.kind != ProviderKind::Openrouter {
            self.catalog.require_prices(&chain)?;
        }
        Ok(chain)
    }

    fn priced(&self, answer: Answer, asked: &str, on_delta: OnDelta<'_>) -> Reply {
        let Answer { mut reply, cache_writes } = answer;
        if let Some(usage) = &mut reply.usage {
            let by_price = |model| self.catalog.cost(model, usage, cache_writes);
            usage.cost_usd = usage.cost_usd.or_else(|| by_price(&reply.model)).or_else(|| by_price(asked));
        }
        if self.caps_cost && reply.usage.and_then(|usage| usage.cost_usd).is_none() {
            on_delta(Delta::Warning(
                "a reply came without its usage or cost, so `max_cost_usd` can't count it",
            ));
        }
        reply
    }
}
