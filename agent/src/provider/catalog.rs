//! What the settings say about models: aliases, chains of fallbacks, and prices.

use std::collections::BTreeMap;

use super::endpoint::given;
use crate::config::{Config, ConfigError, Price};
use crate::message::Usage;

const DEFAULT: &str = "default";
pub(super) const COMPACT: &str = "compact";
const MAX_NAMES: usize = 64;

pub(super) struct Catalog {
    /// The run's own chain, which is never empty.
    own: Vec<String>,
    aliases: BTreeMap<String, String>,
    prices: BTreeMap<String, Price>,
}

impl Catalog {
    pub(super) fn new(config: &Config) -> Result<Self, ConfigError> {
        let mut catalog =
            Self { own: Vec::new(), aliases: config.models.clone(), prices: config.prices.clone() };
        let own = catalog.chain(Some(given(&config.model).unwrap_or(DEFAULT)));
        catalog.own = own.into_iter().map(String::from).collect();
        if catalog.own.is_empty() {
            return Err(ConfigError("no model: pass --model, set RUNE_MODEL, or run `rune init`".into()));
        }
        Ok(catalog)
    }

    pub(super) fn first(&self) -> &str {
        self.own.first().map_or("", String::as_str)
    }

    /// The models to try, in order. An alias that comes up a second time is taken as a model's name.
    pub(super) fn chain<'a>(&'a self, names: Option<&'a str>) -> Vec<&'a str> {
        let split = |names: &'a str| names.rsplit(',').map(str::trim).filter(|name| !name.is_empty());
        let own = || self.own.iter().map(String::as_str);
        let mut pending: Vec<_> = names.into_iter().flat_map(split).map(|name| (name, Vec::new())).collect();
        let mut chain = Vec::new();
        for _ in 0..MAX_NAMES {
            let Some((name, within)) = pending.pop() else { break };
            match self.aliases.get(name).filter(|_| !within.contains(&name)) {
                Some(names) => {
                    pending.extend(split(names).map(|inner| (inner, [&within[..], &[name]].concat())))
                }
                None if name == DEFAULT || name == COMPACT => chain.extend(own()),
                None => chain.push(name),
            }
        }
        let mut seen = std::collections::HashSet::new();
        chain.retain(|name| seen.insert(*name));
        if chain.is_empty() { own().collect() } else { chain }
    }

    /// Fails if one of these models has no price.
    pub(super) fn require_prices(&self, models: &[&str]) -> Result<(), ConfigError> {
        let Some(model) = models.iter().find(|model| !self.prices.contains_key(**model)) else {
            return Ok(());
        };
        Err(ConfigError(format!(
            "`max_cost_usd` needs a price for {model}, since this provider reports no cost: add \
             [prices.\"{model}\"] with `input` and `output`, in USD per million tokens"
        )))
    }

    pub(super) fn cost(&self, model: &str, usage: &Usage, cache_writes: u64) -> Option<f64> {
        let price = self.prices.get(model)?;
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(cache_writes);
        let parts = [
            (fresh, price.input),
            (usage.cached_tokens, price.cached_input.unwrap_or(price.input)),
            (cache_writes, price.cache_write.unwrap_or(price.input * 1.25)),
            (usage.output_tokens, price.output),
        ];
        Some(parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
    }
}
