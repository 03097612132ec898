//! A dry run's forecast, for people.

use std::time::Duration;

use super::terminal::one_line;
use super::{figures, table};
use crate::engine::forecast::{Amounts, Expected, Forecast, Reason};
use crate::text::words::count;

const MAX_REASONS: usize = 5;

pub fn render(forecast: &Forecast) -> String {
    let Forecast { total, phases, assumptions } = forecast;
    let header = ["phase", "model", "steps", "reused", "input", "cached", "output", "cost", "time"];
    let rows = phases.iter().map(|it| row(&it.phase, &it.model, &it.expected));
    let mut text = table::text(&header, rows.chain((phases.len() > 1).then(|| row("all", "", total))));
    for phase in phases {
        for Reason { why, steps, agents } in phase.reasons.iter().take(MAX_REASONS) {
            let names = agents.join(", ") + if *steps > agents.len() { ", …" } else { "" };
            text += &one_line(&format!("{} would run ({names}): {why}.", count(*steps, "step")));
            text.push('\n');
        }
        text.extend(phase.reasons.get(MAX_REASONS).map(|_| "`--format json` has the other reasons.\n"));
    }
    if !assumptions.is_empty() {
        text += "\nIt assumes:\n";
        text.extend(assumptions.iter().map(|it| format!("- {}\n", one_line(it))));
    }
    text
}

fn row(name: &str, model: &str, expected: &Expected) -> Vec<String> {
    let Expected { likely, low, high, reused, seconds } = expected;
    let range = |write: fn(&Amounts) -> String| match [likely, low, high].map(write) {
        [likely, low, high] if low == high => likely,
        [likely, low, high] => format!("{likely} ({low} to {high})"),
    };
    let time = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).map_or("unknown".to_owned(), figures::time);
    let tokens = [likely.input_tokens, likely.cache_read_tokens, likely.output_tokens].map(figures::tokens);
    let counts = [name.to_owned(), one_line(model), range(|it| it.steps.to_string()), reused.to_string()];
    counts.into_iter().chain(tokens).chain([range(|it| figures::cost(it.cost)), time]).collect()
}
