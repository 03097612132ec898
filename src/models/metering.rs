//! What a reply says beside its tokens: how it is billed, and how near the provider's limits are.

use std::time::Duration;

use reqwest::header::HeaderMap;

use crate::engine::Usage;
use crate::project::Price;

/// Writing to Anthropic's cache for an hour costs this many times the input's price.
const HOUR_WRITE: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Billing {
    /// In a batch, or on a flex tier.
    pub is_half_price: bool,
    /// The part of the tokens written to the cache that stays for an hour.
    pub hour_write_tokens: u64,
    /// In US dollars, if the provider says.
    pub reported: Option<f64>,
}

/// One of a provider's limits, as its headers show it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gauge {
    pub measure: Measure,
    pub limit: f64,
    pub remaining: f64,
    /// How much comes back each second.
    pub refill: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Requests,
    Tokens,
    /// Anthropic doesn't count what is read from its cache.
    UncachedTokens,
    UncachedInput,
    Output,
}

impl Billing {
    /// How much more one reply costs than its tokens do at the model's base price, in billionths of a dollar.
    pub fn extra(self, price: Price, usage: Usage) -> i64 {
        let rates = price.for_input(usage.input_tokens);
        let for_hour =
            self.hour_write_tokens as f64 * (HOUR_WRITE * rates.input - rates.cache_write.unwrap_or(rates.input));
        let listed = (rates.of(usage) + for_hour / 1e6) * if self.is_half_price { 0.5 } else { 1.0 };
        ((self.reported.unwrap_or(listed) - price.of(usage)) * 1e9).round() as i64
    }
}

impl Gauge {
    pub(super) fn read_all(headers: &HeaderMap) -> Vec<Self> {
        if !headers.keys().any(|name| name.as_str().contains("ratelimit")) {
            return Vec::new();
        }
        let text = |name: String| headers.get(name)?.to_str().ok();
        let number = |name: String| text(name)?.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
        let of_anthropic = |(name, measure): (&str, Measure)| {
            let [limit, remaining] =
                ["limit", "remaining"].map(|part| number(format!("anthropic-ratelimit-{name}-{part}")));
            Some(Self { measure, limit: limit?, remaining: remaining?, refill: limit? / 60.0 })
        };
        // Others copy OpenAI's names, and not all count by the minute.
        let of_openai = |(name, measure): (&str, Measure)| {
            let (limit, remaining) =
                (number(format!("x-ratelimit-limit-{name}"))?, number(format!("x-ratelimit-remaining-{name}"))?);
            let reset = text(format!("x-ratelimit-reset-{name}")).and_then(|it| humantime::parse_duration(it).ok());
            let by_reset =
                reset.filter(|it| *it > Duration::ZERO).map_or(0.0, |it| (limit - remaining) / it.as_secs_f64());
            Some(Self { measure, limit, remaining, refill: by_reset.max(limit / 60.0) })
        };
        let anthropic = [
            ("requests", Measure::Requests),
            ("tokens", Measure::UncachedTokens),
            ("input-tokens", Measure::UncachedInput),
            ("output-tokens", Measure::Output),
        ];
        let openai = [("requests", Measure::Requests), ("tokens", Measure::Tokens)];
        let all = anthropic.into_iter().filter_map(of_anthropic).chain(openai.into_iter().filter_map(of_openai));
        all.filter(|gauge| gauge.limit > 0.0).collect()
    }
}

impl Measure {
    /// How much of its limit this usage takes, if it counts tokens.
    pub fn of(self, usage: Usage) -> f64 {
        let uncached = usage.input_tokens.saturating_sub(usage.cache_read_tokens);
        (match self {
            Self::Requests => 0,
            Self::Tokens => usage.total(),
            Self::UncachedTokens => uncached.saturating_add(usage.output_tokens),
            Self::UncachedInput => uncached,
            Self::Output => usage.output_tokens,
        }) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_billed_by_its_length_its_tier_and_its_cache() {
        let price =
            r#"{"input": 2, "output": 10, "cacheWrite": 2.5, "long": {"above": 1000, "input": 4, "output": 15}}"#;
        let price: Price = serde_json::from_str(price).unwrap();
        let usage = |input_tokens, cache_write_tokens| Usage { input_tokens, cache_write_tokens, ..Usage::default() };
        let (plain, half) = (Billing::default(), Billing { is_half_price: true, ..Billing::default() });
        assert_eq!(plain.extra(price, usage(1000, 0)), 0);
        assert_eq!(plain.extra(price, usage(2000, 0)), 4_000_000);
        assert_eq!(half.extra(price, usage(1000, 0)), -1_000_000);
        assert_eq!(Billing { hour_write_tokens: 1000, ..half }.extra(price, usage(1000, 1000)), -500_000);
        assert_eq!(Billing { reported: Some(0.005), ..half }.extra(price, usage(1000, 0)), 3_000_000);
    }

    #[test]
    fn headers_show_how_fast_a_limit_comes_back() {
        let headers = [
            ("anthropic-ratelimit-output-tokens-limit", "600"),
            ("anthropic-ratelimit-output-tokens-remaining", "5"),
            ("x-ratelimit-limit-requests", "20"),
            ("x-ratelimit-remaining-requests", "10"),
            ("x-ratelimit-reset-requests", "500ms"),
            ("x-ratelimit-limit-tokens", "-1"),
            ("x-ratelimit-remaining-tokens", "-1"),
        ];
        let gauges = Gauge::read_all(
            &headers.into_iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect(),
        );
        let read: Vec<_> = gauges.iter().map(|it| (it.measure, it.refill)).collect();
        assert_eq!(read, [(Measure::Output, 10.0), (Measure::Requests, 20.0)]);
    }
}
