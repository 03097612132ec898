//! `ultra show`

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::cluster::{Address, Wish};
use super::{Exit, gate};
use crate::compiler::selector::Purpose;
use crate::engine::{Status, Value};
use crate::interface::view::{figures, outcome, report, spending, terminal, transcript};
use crate::runtime::runner::Archive;
use crate::runtime::store::StepState;

#[derive(Args)]
pub(super) struct Show {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// An agent, such as verify#3, whose transcript to show
    #[arg(group = "part")]
    agent: Option<String>,
    /// Show what this selector gives, such as '{verify.results | where real}'
    #[arg(long, value_name = "SELECTOR", group = "part")]
    select: Option<String>,
    /// List each step with its usage and cost, and why it ran again
    #[arg(long, group = "part")]
    steps: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    cluster: Address,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For people
    #[default]
    Human,
    /// One value. For a whole run, that is its aggregate
    Json,
    /// One line for each element
    Jsonl,
    /// For a page, or a job's summary
    Markdown,
}

impl Show {
    pub fn execute(self) -> Result<Exit> {
        let archive = Archive::open(self.cluster.find(&self.run, Wish::Read)?)?;
        match (&self.agent, &self.select) {
            (Some(agent), _) => self.agent(&archive, agent)?,
            (_, Some(selector)) => self.selection(&archive, selector)?,
            _ if self.steps => self.steps(&archive)?,
            _ => self.whole(&archive)?,
        }
        Ok(Exit::Success)
    }

    fn whole(&self, archive: &Archive) -> Result<()> {
        let (aggregate, overview) = (archive.replay(&archive.journal.job()?)?, &archive.overview);
        match self.format {
            Format::Json => drop(terminal::print_json(&aggregate)?),
            Format::Human => drop(terminal::print(&report::of_run(&aggregate))?),
            Format::Markdown => drop(terminal::print(&report::page(&aggregate))?),
            Format::Jsonl => self.value(aggregate.report.as_ref().unwrap_or(&aggregate.result))?,
        }
        if self.format == Format::Human {
            terminal::tell_styled(&spending::by_phase_and_model(&aggregate));
        }
        overview.warnings.iter().for_each(|warning| terminal::warn(warning));
        let time =
            figures::between(overview.started, (overview.status != Status::Running).then_some(overview.last_active));
        terminal::tell_styled(&outcome::render(&aggregate, &overview.options, time));
        Ok(())
    }

    fn selection(&self, archive: &Archive, text: &str) -> Result<()> {
        let job = archive.journal.job()?;
        let selector = gate::checked_selector(&job, "--select", text, Purpose::Value)?;
        let aggregate = archive.replay(&job)?;
        outcome::warn_if_unfinished(&aggregate);
        self.value(&aggregate.select(&selector, &job.args))
    }

    fn steps(&self, archive: &Archive) -> Result<()> {
        let steps = archive.overview.all_steps();
        let text = match self.format {
            Format::Human => spending::by_step(&archive.overview),
            Format::Markdown => {
                report::markdown(&steps.map(|it| Value::of(&spending::cells(&archive.overview, it))).collect())
            }
            Format::Json | Format::Jsonl => {
                return self.value(&steps.map(|it| Value::of(&spending::record(&archive.overview, it))).collect());
            }
        };
        terminal::print(&text).map(drop)
    }

    fn agent(&self, archive: &Archive, name: &str) -> Result<()> {
        let (journal, overview) = (&archive.journal, &archive.overview);
        let attempt = overview.find(name)?;
        let entries = journal.transcript(attempt, 0)?;
        let outcome = attempt.ended.map(|_| journal.outcome(attempt)).transpose()?;
        let text = match self.format {
            Format::Human => transcript::for_people(&entries),
            Format::Markdown => transcript::markdown(&entries),
            Format::Jsonl => lines(&entries),
            Format::Json => {
                let mut record = spending::record(overview, attempt);
                record[if attempt.state == StepState::Done { "result" } else { "failure" }] =
                    outcome.map_or(json!(null), |outcome| outcome.unwrap_or_else(|fault| json!(fault)));
                record["wrote"] = json!(journal.files_written(attempt)?);
                record["transcript"] = json!(entries);
                return terminal::print_json(&record).map(drop);
            }
        };
        terminal::print(&text)?;
        terminal::tell_styled("\n");
        terminal::tell(&transcript::heading(overview, attempt));
        outcome
            .and_then(Result::err)
            .into_iter()
            .for_each(|fault| terminal::tell(&format!("Cause: {}", fault.message)));
        Ok(())
    }

    fn value(&self, value: &Value) -> Result<()> {
        let printed = match self.format {
            Format::Human => terminal::print(&report::render(value)),
            Format::Json => terminal::print_json(value),
            Format::Jsonl => terminal::print(&lines(value.as_array().unwrap_or(std::slice::from_ref(value)))),
            Format::Markdown => terminal::print(&report::markdown(value)),
        };
        printed.map(drop)
    }
}

fn lines(elements: &[impl Serialize]) -> String {
    elements.iter().map(|element| format!("{}\n", json!(element))).collect()
}
