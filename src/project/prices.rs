//! What tokens cost, in US dollars a million. An unknown price stays unknown, and is never taken for zero.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::{Spending, Usage};
use crate::plan::PhaseId;

/// Cached tokens with no price of their own cost as much as other input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a price such as {\"input\": 2, \"output\": 10}")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long: Option<LongPrice>,
    /// It is only a list price, which a subscription doesn't charge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub subscription: bool,
}

/// What the whole of a request costs if it has more input tokens than `above`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LongPrice {
    pub above: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// By `PROVIDER/MODEL`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Price {
    pub fn is_negative(self) -> bool {
        let all = |it: Self| [it.input, it.output].into_iter().chain(it.cache_read).chain(it.cache_write);
        all(self).chain(all(self.for_input(u64::MAX))).any(|price| price < 0.0)
    }

    /// The one that holds for a request of this many input tokens.
    pub fn for_input(self, tokens: u64) -> Self {
        match self.long.filter(|long| tokens > long.above) {
            Some(LongPrice { input, output, cache_read, cache_write, .. }) => {
                Self { input, output, cache_read, cache_write, long: None, ..self }
            }
            None => self,
        }
    }

    /// What these tokens cost at the base price, in US dollars.
    pub fn of(self, usage: Usage) -> f64 {
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(cached), self.input),
            (usage.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}

impl Prices {
    pub fn cost(&self, model: &str, usage: Usage) -> Option<f64> {
        let is_free = self.0.get(model).is_some_and(|price| price.input + price.output == 0.0);
        self.cost_of_counted(model, usage).filter(|_| !usage.incomplete || is_free)
    }

    pub fn cost_of_counted(&self, model: &str, usage: Usage) -> Option<f64> {
        let Some(price) = self.0.get(model) else { return (usage.total() == 0).then_some(0.0) };
        Some((price.of(usage) + usage.extra_nanodollars as f64 / 1e9).max(0.0))
    }

    /// How much more it would have cost with no cache.
    pub fn saved_by_cache(&self, spent: &Spending) -> Option<f64> {
        let (price, cost) = (self.0.get(&spent.model)?, spent.cost.filter(|cost| *cost > 0.0)?);
        let uncached = price.of(Usage { cache_read_tokens: 0, cache_write_tokens: 0, ..spent.usage });
        // What a batch takes off, or a long context adds, would have applied then too.
        Some(cost * (uncached / price.of(spent.usage) - 1.0)).filter(|saved| saved.is_finite())
    }

    pub fn spending(
        &self,
        usage: BTreeMap<(PhaseId, String), Usage>,
        name_of: impl Fn(PhaseId) -> String,
    ) -> Vec<Spending> {
        let used = usage.into_iter().filter(|(_, usage)| *usage != Usage::default());
        used.map(|((phase, model), usage)| Spending {
            phase: name_of(phase),
            cost: self.cost(&model, usage),
            subscription: self.0.get(&model).is_some_and(|price| price.subscription),
            model,
            usage,
        })
        .collect()
    }
}
