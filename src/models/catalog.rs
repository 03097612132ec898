//! The prices and limits that providers list. `renew_catalog.py` makes the data.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::plan::{Route, ThinkingLevel};
use crate::project::{Price, Prices};

pub const LOCAL: &str = "local";

static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| serde_json::from_str(include_str!("catalog.json")).expect("a test reads it"));

#[derive(Deserialize)]
struct Catalog {
    date: &'static str,
    #[serde(borrow)]
    models: HashMap<&'static str, &'static RawValue>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    /// The most tokens of a request, and of a reply.
    pub context: u64,
    pub output: u64,
    price: Price,
    later: Option<Later>,
    pub thinking: Option<ThinkingForm>,
    #[serde(default)]
    pub levels: Vec<ThinkingLevel>,
    #[serde(default, rename = "flex")]
    pub has_flex: bool,
    /// Whether a request to OpenAI may say what to cache.
    #[serde(default, rename = "marks")]
    pub takes_cache_marks: bool,
    #[serde(default, rename = "blind")]
    pub is_text_only: bool,
}

/// A change of price that is announced.
#[derive(Clone, Debug, Deserialize)]
struct Later {
    from: String,
    price: Price,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingForm {
    Effort,
    Budget,
}

/// When the data was made.
pub fn date() -> &'static str {
    CATALOG.date
}

/// `model` is `PROVIDER/MODEL`.
pub fn find(model: &str) -> Option<Listed> {
    serde_json::from_str(CATALOG.models.get(model)?.get()).ok()
}

/// Today's. `overrides` come from the settings.
pub fn price(model: &str, overrides: &Prices) -> Option<Price> {
    overrides.0.get(model).copied().or_else(|| match model.split('/').next() {
        Some(LOCAL) => Some(Price::default()),
        Some("compat") => None,
        _ => find(model).map(|listed| listed.price_at(&jiff::Timestamp::now().to_string())),
    })
}

/// Looks these models up, and keeps the prices of any others.
pub fn update_prices(prices: &mut Prices, routes: &[Route], overrides: &Prices) {
    prices.0.extend(routes.iter().filter_map(|route| Some((route.model.clone(), price(&route.model, overrides)?))));
}

impl Listed {
    /// `time` is in RFC 3339.
    fn price_at(&self, time: &str) -> Price {
        self.later.as_ref().filter(|later| *later.from <= *time).map_or(self.price, |later| later.price)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_can_be_read() {
        for (model, row) in &CATALOG.models {
            let listed: Listed = serde_json::from_str(row.get()).unwrap_or_else(|error| panic!("{model}: {error}"));
            assert_eq!(listed.thinking.is_some(), !listed.levels.is_empty(), "{model}");
        }
    }

    #[test]
    fn an_announced_price_holds_from_its_day() {
        let row = r#"{"context": 1, "output": 1, "price": {"input": 1, "output": 1}, "later": {"from": "2027-01-01", "price": {"input": 2, "output": 2}}}"#;
        let listed: Listed = serde_json::from_str(row).unwrap();
        assert_eq!(
            ["2026-12-31T23:59:59Z", "2027-01-01T00:00:00Z"].map(|time| listed.price_at(time).input),
            [1.0, 2.0]
        );
    }
}
