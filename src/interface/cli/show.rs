//! `ultra show`

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::destination::{Destination, Format};
use crate::engine::{Status, Value};
use crate::interface::view::export::Table;
use crate::interface::view::{figures, findings, outcome, page, report, spending, terminal, transcript};
use crate::runner::StoredOutcomes;
use crate::service::{self, Access, Address, Exit, Results, RowState};
use crate::system::git::repository_of;
use crate::text::words::count;

#[derive(Args)]
pub(super) struct Show {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// An agent, such as verify#3, whose transcript to show
    #[arg(group = "part")]
    agent: Option<String>,
    /// Show this attempt of the agent's step, counted from 1, and not the one that stands
    #[arg(long, value_name = "N", requires = "agent")]
    attempt: Option<NonZeroUsize>,
    /// Show what this selector gives, such as '{verify.results | where real}'
    #[arg(long, value_name = "SELECTOR", group = "part")]
    select: Option<String>,
    /// List each step with its number of attempts, its usage and cost, and why it ran again
    #[arg(long, group = "part")]
    steps: bool,
    /// Show a row for each item of this phase: its columns, its result, its status and its error
    #[arg(long, value_name = "PHASE", group = "part")]
    rows: Option<String>,
    /// How to print it [default: by the extension of --output, else human]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file. A table or JSON Lines gets the rows of the last fan-out, unless something else is named
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    cluster: Address,
}

impl Show {
    pub fn execute(self) -> Result<Exit> {
        let to = Destination::new(self.output.clone(), self.format)?;
        let is_for_findings = matches!(to.format, Format::Sarif | Format::Github);
        ensure!(!is_for_findings || self.select.is_some(), "this format is for findings; name them with `--select`");
        let is_part = self.agent.is_some() || self.select.is_some() || self.steps;
        ensure!(
            to.format != Format::Html || !is_part,
            "a page is of a whole run; leave out the agent, `--select` or `--steps`"
        );
        let folder = self.cluster.find(
            &self.run,
            if to.format == Format::Html { Access::Diff } else { Access::Read },
            terminal::warn,
        )?;
        let stored = StoredOutcomes::inspect(folder)?;
        if let Some(path) = &to.path {
            service::check_output(path, &stored.overview.options.input_files)?;
        }
        let wants_rows = self.rows.is_some() || to.format.is_table() || to.format == Format::Jsonl && to.path.is_some();
        match (&self.agent, &self.select) {
            (Some(agent), _) => self.agent(&stored, agent, &to)?,
            (_, Some(selector)) => selection(&stored, selector, &to)?,
            _ if self.steps => steps(&stored, &to)?,
            _ if wants_rows || to.format == Format::Html => {
                let results = Results::of(stored)?;
                if results.aggregate.execution_status != Status::Finished && to.format != Format::Html {
                    terminal::warn(&format!(
                        "the run is {}, so not all rows have a result",
                        results.aggregate.execution_status
                    ));
                }
                export(&results, self.rows.as_deref(), &to)?;
            }
            _ => whole(&stored, &to)?,
        }
        Ok(Exit::Success)
    }

    fn agent(&self, stored: &StoredOutcomes, name: &str, to: &Destination) -> Result<()> {
        let (journal, overview) = (&stored.journal, &stored.overview);
        let current = overview.find(name)?;
        let history = stored.history(current);
        let (number, attempt) = match self.attempt.map(NonZeroUsize::get) {
            None => (history.partition_point(|it| it.id <= current.original), current),
            Some(number) => (
                number,
                *history.get(number - 1).with_context(|| {
                    format!("`{}` has had {}", overview.name(current), count(history.len(), "attempt"))
                })?,
            ),
        };
        let entries = journal.transcript(attempt, 0)?;
        let outcome = attempt.ended.map(|_| journal.outcome(attempt)).transpose()?;
        match to.format {
            Format::Human => to.text(&transcript::for_people(&entries))?,
            Format::Markdown => to.text(&transcript::markdown(&entries))?,
            Format::Json => {
                let mut record = spending::record(stored, attempt);
                (record["attempt"], record["attempts"]) = (number.into(), history.len().into());
                let key = if matches!(outcome, Some(Ok(_))) { "result" } else { "failure" };
                record[key] = outcome.map_or(json!(null), |outcome| outcome.unwrap_or_else(|fault| json!(fault)));
                let wrote = history
                    .iter()
                    .take(if self.attempt.is_some() { number } else { usize::MAX })
                    .map(|attempt| journal.files_written(attempt));
                record["wrote"] = json!(wrote.collect::<Result<Vec<_>>>()?.iter().flatten().collect::<BTreeSet<_>>());
                record["transcript"] = json!(entries);
                return to.json(&record);
            }
            _ => to.value(&Value::of(&entries))?,
        }
        terminal::tell_styled("\n");
        terminal::tell(&transcript::heading(overview, attempt));
        if let Some(Err(fault)) = outcome {
            terminal::tell(&format!("Cause: {}", fault.message));
        }
        if history.len() > 1 {
            terminal::tell(&format!("This is attempt {number} of {}. `--attempt N` shows another.", history.len()));
        }
        Ok(())
    }
}

fn whole(stored: &StoredOutcomes, to: &Destination) -> Result<()> {
    let (aggregate, overview) = (stored.replay(&stored.journal.job()?)?, &stored.overview);
    match to.format {
        Format::Json => to.json(&aggregate)?,
        Format::Human => to.text(&report::of_run(&aggregate))?,
        Format::Markdown => to.text(&report::page(&aggregate))?,
        _ => to.value(aggregate.report.as_ref().unwrap_or(&aggregate.result))?,
    }
    if to.format == Format::Human {
        terminal::tell_styled(&spending::by_phase_and_model(&aggregate));
    }
    for warning in &overview.warnings {
        terminal::warn(warning);
    }
    let time = figures::between(overview.started, (overview.status != Status::Running).then_some(overview.last_active));
    terminal::tell_styled(&outcome::render(
        &aggregate,
        &overview.options,
        stored.journal.folder.link().is_some(),
        time,
        "",
    ));
    Ok(())
}

fn selection(stored: &StoredOutcomes, text: &str, to: &Destination) -> Result<()> {
    let (value, warnings) = service::select(stored, text)?;
    for warning in &warnings {
        terminal::warn(warning);
    }
    let findings = || {
        let (records, working) =
            (Vec::from_iter(value.as_list().iter().map(|it| json!(it))), stored.journal.job()?.working);
        findings::read(&records, repository_of(&working).unwrap_or(&working))
    };
    match to.format {
        Format::Sarif => to.json(&findings::as_sarif(&findings()?, &stored.overview.workflow, stored.overview.status)),
        Format::Github => to.text(&findings::as_annotations(&findings()?)),
        _ => to.value(&value),
    }
}

fn steps(stored: &StoredOutcomes, to: &Destination) -> Result<()> {
    let steps = stored.overview.all_steps();
    match to.format {
        Format::Human => to.text(&spending::by_step(stored)),
        Format::Markdown => to.value(&steps.map(|it| Value::of(&spending::cells(stored, it))).collect()),
        _ => to.value(&steps.map(|it| Value::of(&spending::record(stored, it))).collect()),
    }
}

/// Writes a phase's rows, or the run's page, and says what that was.
pub(super) fn export(results: &Results, phase: Option<&str>, to: &Destination) -> Result<String> {
    if to.format == Format::Html {
        return to.text(&page::render(results)?).map(|()| "the run's page".to_owned());
    }
    let rows = results.rows(service::fan_out(&results.job.plan, phase)?);
    if !rows.lost.is_empty() {
        let (lost, first) = (count(rows.lost.len(), "row"), &results.job.plan[rows.lineage[0]].id);
        terminal::warn(&format!("this leaves out {lost} that an earlier phase dropped; `--rows {first}` has all"));
    }
    let table = Table::of_rows(&results.job.plan, &rows);
    let missing = rows.all.iter().filter(|row| !matches!(row.state, RowState::Ok(_))).count();
    let missing = if missing > 0 { format!(", {missing} of them with no result,") } else { String::new() };
    to.table(&table).map(|()| format!("{} of `{}`{missing}", count(table.rows.len(), "row"), table.name))
}
