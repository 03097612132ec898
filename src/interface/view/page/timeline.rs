//! When each phase's steps were at work. The time in which none was, as before a resume, is taken out.

use std::ops::Range;

use serde_json::{Value, json};

use crate::interface::view::figures;
use crate::journal::{Attempt, Overview, StepState};

/// A phase with more shows how many steps were at work, and not each of them.
const MAX_BARS: usize = 24;
const SLICES: usize = 100;

pub(super) fn lanes(overview: &Overview) -> Vec<Value> {
    let (spans, mut before) = (overview.busy_spans(), vec![0]);
    for span in &spans {
        before.push(before[before.len() - 1] + span.end - span.start);
    }
    let percent = |time: i64| {
        let at = spans.partition_point(|span| span.start <= time).saturating_sub(1);
        (before[at] + time - spans[at].start) as f64 * 100.0 / before[spans.len()].max(1) as f64
    };
    let place = |attempt: &Attempt| percent(attempt.started)..percent(attempt.ended.unwrap_or(0).max(attempt.started));
    let mut by_phase: Vec<Vec<&Attempt>> = vec![Vec::new(); overview.phases.len()];
    for attempt in overview.attempts.iter().filter(|it| it.original == it.id && !it.is_reused) {
        by_phase[attempt.agent.phase.0].push(attempt);
    }
    let bar = |attempt: &&Attempt| {
        let (Range { start, end }, is_ok) = (place(attempt), attempt.state == StepState::Done);
        let title = format!(
            "{} {attempt}, {}: {}",
            overview.name(attempt),
            figures::time_of(overview, attempt),
            attempt.summary
        );
        json!({"left": start, "width": end - start, "ok": is_ok, "title": title})
    };
    let lane = |(attempts, phase): (&Vec<&Attempt>, &str)| match attempts.len() {
        0 => None,
        1..=MAX_BARS => Some(json!({"name": phase, "bars": attempts.iter().map(bar).collect::<Value>()})),
        _ => {
            let load = load(attempts.iter().map(|it| place(it)));
            let peak = load.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            Some(
                json!({"name": phase, "peak": peak.ceil() as u64, "load": load.map(|it| (it * 100.0 / peak).round())[..]}),
            )
        }
    };
    by_phase.iter().zip(overview.phases.iter().map(|phase| phase.name.as_str())).filter_map(lane).collect()
}

/// The mean number at work in each hundredth of the time.
fn load(places: impl Iterator<Item = Range<f64>>) -> [f64; SLICES] {
    let mut load = [0.0; SLICES];
    for Range { start, end } in places {
        for (slice, sum) in load.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
            *sum += end.min(slice as f64 + 1.0) - start.max(slice as f64);
        }
    }
    load
}
