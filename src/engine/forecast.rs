//! What a dry run expects of the real one.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    #[serde(flatten)]
    pub total: Expected,
    pub phases: Vec<PhaseForecast>,
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PhaseForecast {
    pub phase: String,
    pub model: String,
    #[serde(flatten)]
    pub expected: Expected,
    /// Why steps can't be reused.
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Expected {
    #[serde(flatten)]
    pub likely: Amounts,
    pub low: Amounts,
    pub high: Amounts,
    pub reused: usize,
    /// `None` unless an earlier run shows how long a step takes.
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Amounts {
    /// Those that would run.
    pub steps: usize,
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars. `None` if a price is unknown.
    pub cost: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    pub why: String,
    pub steps: usize,
    /// The first few.
    pub agents: Vec<String>,
}

impl Expected {
    pub fn sum<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let sum = |pick: fn(&Self) -> Amounts| {
            let all = || all.clone().map(pick);
            Amounts {
                steps: all().fold(0, |sum, it| sum.saturating_add(it.steps)),
                input_tokens: all().fold(0, |sum, it| sum.saturating_add(it.input_tokens)),
                cache_read_tokens: all().fold(0, |sum, it| sum.saturating_add(it.cache_read_tokens)),
                output_tokens: all().fold(0, |sum, it| sum.saturating_add(it.output_tokens)),
                cost: all().try_fold(0.0, |sum, it| Some(sum + it.cost?)),
            }
        };
        Self {
            likely: sum(|it| it.likely),
            low: sum(|it| it.low),
            high: sum(|it| it.high),
            reused: all.clone().map(|it| it.reused).sum(),
            seconds: all.clone().try_fold(0.0, |sum, it| Some(sum + it.seconds?)),
        }
    }
}
