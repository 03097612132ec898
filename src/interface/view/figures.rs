//! Tokens, money and times, as people read them.

use std::time::Duration;

use crate::engine::Usage;
use crate::journal::{Attempt, Overview, StepState};
use crate::system::clock;

pub fn tokens(count: u64) -> String {
    match count {
        0..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.2}M", count as f64 / 1e6),
    }
}

pub fn usage(usage: Usage, cost: Option<f64>) -> String {
    let cached = match usage.cache_read_tokens {
        0 => String::new(),
        cached => format!(" ({} cached)", tokens(cached)),
    };
    let cost = if cost.is_some() { self::cost(cost) } else { "cost unknown".to_owned() };
    format!("{} tokens in{cached}, {} out, {cost}", tokens(usage.input_tokens), tokens(usage.output_tokens))
}

pub fn cost(dollars: Option<f64>) -> String {
    match dollars {
        None => "unknown".to_owned(),
        Some(dollars) if dollars == 0.0 || dollars >= 1.0 => format!("${dollars:.2}"),
        Some(..0.0001) => "<$0.0001".to_owned(),
        Some(dollars) => format!("${dollars:.4}"),
    }
}

/// Both are in the journal's milliseconds, and no end means now.
pub fn between(start: i64, end: Option<i64>) -> Duration {
    Duration::from_millis(end.unwrap_or_else(clock::now).saturating_sub(start).try_into().unwrap_or(0))
}

pub fn time_of(overview: &Overview, attempt: &Attempt) -> String {
    let original = &overview.attempts[attempt.original];
    if attempt.state == StepState::CutOff { "-".to_owned() } else { time(between(original.started, original.ended)) }
}

/// RFC 3339, in UTC.
pub fn timestamp(milliseconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

pub fn time(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}
