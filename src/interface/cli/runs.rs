//! `ultra runs`

use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{Exit, cluster, options};
use crate::engine::Spending;
use crate::interface::view::{figures, table, terminal};
use crate::runtime::Folders;
use crate::runtime::store::{self, Journal, Overview, RunFolder, StepState};
use crate::text::words::{clip, count};

#[derive(Args)]
pub(super) struct Runs {
    /// How to print the runs
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// First remove the runs that have been idle for longer than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = options::duration)]
    prune: Option<Duration>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A table, the newest first
    #[default]
    Human,
    /// One array
    Json,
}

impl Runs {
    pub fn execute(self) -> Result<Exit> {
        let folders = Folders::here()?;
        cluster::refresh_running(&folders)?;
        if let Some(age) = self.prune {
            prune(&folders, age)?;
        }
        let runs = RunFolder::all(&folders)?;
        match self.format {
            Format::Json => terminal::print_json(&runs.iter().map(record).collect::<Value>())?,
            Format::Human if runs.is_empty() => terminal::print("There are no runs.\n")?,
            Format::Human => {
                let header = ["run", "workflow", "status", "started", "done", "dropped", "tokens", "cost"];
                terminal::print(&table::text(&header, runs.iter().map(row)))?
            }
        };
        Ok(Exit::Success)
    }
}

fn read(run: &RunFolder) -> Result<Overview> {
    Overview::read(&Journal::open(run.clone())?)
}

/// A damaged or newer journal stays.
fn prune(folders: &Folders, age: Duration) -> Result<()> {
    let is_old =
        |overview: Overview| u128::try_from(store::now() - overview.last_active).is_ok_and(|it| it >= age.as_millis());
    let mut removed = 0;
    for run in RunFolder::all(folders)? {
        if read(&run).is_ok_and(is_old)
            && Journal::open(run.clone()).and_then(|journal| journal.verify()).is_ok()
            && let Some(lock) = run.lock()?
        {
            run.remove(lock)?;
            removed += 1;
        }
    }
    terminal::tell(&format!("Removed {}.", count(removed, "run")));
    Ok(())
}

fn counts(overview: &Overview) -> [usize; 2] {
    let count = |is_counted: fn(StepState) -> bool| overview.all_steps().filter(|step| is_counted(step.state)).count();
    [count(|state| state == StepState::Done), count(|state| matches!(state, StepState::Dropped(_)))]
}

fn record(run: &RunFolder) -> Value {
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

fn row(run: &RunFolder) -> Vec<String> {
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
