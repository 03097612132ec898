//! Stored runs, a line for each.

use anyhow::Result;
use serde_json::{Value, json};

use super::{figures, terminal};
use crate::engine::Spending;
use crate::journal::{Overview, RunFolder, StepState};
use crate::runner::StoredOutcomes;
use crate::text::words::clip;

pub fn record(run: &RunFolder) -> Value {
    let overview = match read(run) {
        Ok(overview) => overview,
        Err(error) => return json!({"runId": run.id, "executionStatus": "unreadable", "error": format!("{error:#}")}),
    };
    let ([ok, dropped], (usage, cost)) = (counts(&overview), Spending::total(&overview.spending()));
    json!({
        "runId": run.id,
        "workflow": overview.workflow,
        "executionStatus": overview.status,
        "started": figures::timestamp(overview.started),
        "lastActive": figures::timestamp(overview.last_active),
        "workingFolder": overview.working,
        "ok": ok,
        "dropped": dropped,
        "usage": usage,
        "cost": cost,
    })
}

pub fn row(run: &RunFolder) -> Vec<String> {
    let Ok(overview) = read(run).inspect_err(|error| terminal::warn(&format!("{error:#}"))) else {
        return vec![terminal::one_line(&run.id), "?".to_owned(), "unreadable".to_owned()];
    };
    let ([ok, dropped], (usage, cost)) = (counts(&overview), Spending::total(&overview.spending()));
    vec![
        terminal::one_line(&run.id),
        terminal::one_line(&clip(&overview.workflow, 30)),
        overview.status.to_string(),
        format!("{} ago", figures::time(figures::between(overview.started, None))),
        ok.to_string(),
        dropped.to_string(),
        figures::tokens(usage.total()),
        figures::cost(cost),
    ]
}

fn counts(overview: &Overview) -> [usize; 2] {
    let count = |is_counted: fn(StepState) -> bool| overview.all_steps().filter(|step| is_counted(step.state)).count();
    [count(|state| state == StepState::Done), count(|state| matches!(state, StepState::Dropped(_)))]
}

fn read(run: &RunFolder) -> Result<Overview> {
    StoredOutcomes::inspect(run.clone()).map(|stored| stored.overview)
}
