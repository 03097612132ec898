//! What tokens cost, in US dollars a million. An unknown price stays unknown, and is never taken for zero.

use std::collections::BTreeMap;

use rig_core::catalog::Catalog;
use serde::{Deserialize, Serialize};

use super::agent::provider;
use crate::engine::{Spending, Usage};
use crate::plan::{PhaseId, Route};

/// Cached tokens with no price of their own cost as much as other input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a price such as {\"input\": 2, \"output\": 10}")]
pub struct Price {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

/// By `PROVIDER/MODEL`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Price {
    pub fn is_negative(self) -> bool {
        [self.input, self.output].into_iter().chain(self.cache_read).chain(self.cache_write).any(|price| price < 0.0)
    }

    /// From the copy of models.dev that rig carries.
    fn listed(route: &Route) -> Option<Self> {
        let vendor = match route.provider() {
            provider::LOCAL => return Some(Self::default()),
            "compat" => return None,
            "google" => "gcp.gemini",
            other => other,
        };
        let listed = Catalog::builtin().resolve(&format!("{vendor}/{}", route.name()))?.pricing?;
        Some(Self {
            input: listed.input,
            output: listed.output,
            cache_read: listed.cache_read,
            cache_write: listed.cache_write,
        })
    }
}

impl Prices {
    /// Looks these models up, and keeps the prices of any others. `overrides` come from the settings.
    pub fn update(&mut self, routes: &[Route], overrides: &Self) {
        let known = |route: &Route| overrides.0.get(&route.model).copied().or_else(|| Price::listed(route));
        self.0.extend(routes.iter().filter_map(|route| Some((route.model.clone(), known(route)?))));
    }

    pub fn cost(&self, model: &str, usage: Usage) -> Option<f64> {
        let Some(price) = self.0.get(model) else { return (usage.total() == 0).then_some(0.0) };
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(cached), price.input),
            (usage.cache_read_tokens, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write_tokens, price.cache_write.unwrap_or(price.input)),
            (usage.output_tokens, price.output),
        ];
        Some(parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
    }

    pub fn spending(
        &self,
        usage: BTreeMap<(PhaseId, String), Usage>,
        name_of: impl Fn(PhaseId) -> String,
    ) -> Vec<Spending> {
        let used = usage.into_iter().filter(|(_, usage)| usage.total() > 0);
        used.map(|((phase, model), usage)| Spending {
            phase: name_of(phase),
            cost: self.cost(&model, usage),
            model,
            usage,
        })
        .collect()
    }
}
