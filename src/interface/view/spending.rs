//! Usage and cost, for each step, phase and model.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::terminal::one_line;
use super::{figures, table};
use crate::engine::{Aggregate, Spending, Usage};
use crate::journal::{Attempt, StepState};
use crate::runner::StoredOutcomes;

const COLUMNS: [&str; 5] = ["input", "cache read", "cache write", "output", "cost"];

pub fn by_phase_and_model(aggregate: &Aggregate) -> String {
    let by = |title: &str, name_of: fn(&Spending) -> &str| {
        let mut groups: IndexMap<&str, Vec<&Spending>> = IndexMap::new();
        for spending in &aggregate.spending {
            groups.entry(name_of(spending)).or_default().push(spending);
        }
        let header: Vec<&str> = [title].into_iter().chain(COLUMNS).collect();
        let row = |(name, all): (&str, Vec<&Spending>)| {
            [one_line(name)].into_iter().chain(amounts(Spending::total(all))).collect()
        };
        format!("\n{}", table::text(&header, groups.into_iter().map(row)))
    };
    if aggregate.spending.is_empty() {
        String::new()
    } else {
        by("phase", |it| &it.phase) + &by("model", |it| &it.model)
    }
}

pub fn by_step(stored: &StoredOutcomes) -> String {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for cells in stored.overview.all_steps().map(|attempt| cells(stored, attempt)) {
        if rows.is_empty() {
            rows.push(cells.keys().map(|&name| name.to_owned()).collect());
        }
        rows.push(cells.values().map(|cell| one_line(cell)).collect());
    }
    table::aligned(rows).iter().map(|line| format!("{line}\n")).collect()
}

/// A step's row, by column.
pub fn cells(stored: &StoredOutcomes, attempt: &Attempt) -> IndexMap<&'static str, String> {
    let overview = &stored.overview;
    let head = [
        ("agent", overview.name(attempt)),
        ("state", attempt.to_string()),
        ("attempts", stored.history(attempt).len().to_string()),
        ("time", figures::time_of(overview, attempt)),
    ];
    let tail = [("summary", attempt.summary.clone()), ("ran again because", attempt.why.clone().unwrap_or_default())];
    head.into_iter().chain(COLUMNS.into_iter().zip(amounts(overview.spent_on(attempt)))).chain(tail).collect()
}

pub fn record(stored: &StoredOutcomes, attempt: &Attempt) -> Value {
    let overview = &stored.overview;
    let (state, code) = match attempt.state {
        StepState::Running => ("running", None),
        StepState::Done => ("done", None),
        StepState::Dropped(code) => ("dropped", Some(code)),
        StepState::CutOff => ("cutOff", None),
        StepState::Undone => ("undone", None),
        StepState::Superseded => ("superseded", None),
    };
    let ((usage, cost), original) = (overview.spent_on(attempt), &overview.attempts[attempt.original]);
    json!({
        "agent": overview.name(attempt),
        "summary": attempt.summary,
        "state": state,
        "code": code,
        "attempts": stored.history(attempt).len(),
        "reused": attempt.is_reused,
        "why": attempt.why,
        "model": overview.definition(attempt).route.model,
        "started": figures::timestamp(original.started),
        "ended": original.ended.map(figures::timestamp),
        "usage": usage,
        "cost": cost,
    })
}

fn amounts((usage, cost): (Usage, Option<f64>)) -> impl Iterator<Item = String> {
    let tokens = [usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens];
    tokens.into_iter().map(figures::tokens).chain([figures::cost(cost)])
}
