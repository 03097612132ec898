//! How `run` and `resume` print a result, and write its rows.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::destination::{self, Destination};
use super::show;
use crate::engine::{Aggregate, Status, envelope};
use crate::interface::view::events::Events;
use crate::interface::view::report;
use crate::interface::view::terminal::{self, Delivery};
use crate::journal::RunFolder;
use crate::service::{self, Results};

#[derive(Args, Default)]
pub(super) struct Output {
    /// How to print the result
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub format: Format,
    /// With `--format events`, also print what agents write, as they write it
    #[arg(long, help_heading = "Output")]
    pub drafts: bool,
    /// Write a row for each item of the last fan-out to this .xlsx, .csv, .tsv, .jsonl, .json or .md file, or the run's page to .html
    #[arg(short = 'o', long = "output", value_name = "FILE", help_heading = "Output")]
    pub path: Option<PathBuf>,
    /// With --output: the rows of this phase
    #[arg(long, value_name = "PHASE", requires = "path", help_heading = "Output")]
    pub rows: Option<String>,
}

impl Output {
    pub fn request(&self) -> Result<Option<service::Output>> {
        ensure!(!self.drafts || self.format == Format::Events, "`--drafts` needs `--format events`");
        let Some(path) = self.path.clone() else { return Ok(None) };
        let format = destination::Format::of_file(&path)?;
        ensure!(
            format != destination::Format::Sarif,
            "SARIF is for findings; afterwards, use `ultra show RUN --select`"
        );
        let is_page = format == destination::Format::Html;
        ensure!(self.rows.is_none() || !is_page, "`--rows` is for a table, and a page has every phase");
        Ok(Some(service::Output { path, phase: self.rows.clone(), needs_rows: !is_page }))
    }

    /// Gives a line that says what it did.
    pub fn write(&self, run: Option<&RunFolder>) -> Result<Option<String>> {
        let Some(path) = &self.path else { return Ok(None) };
        let Some(run) = run else { return Ok(Some(format!("A dry run doesn't write {}.", path.display()))) };
        let later = format!("`ultra show {}{}`", run.id, self.words());
        let write = || {
            let results = Results::open(run.clone())?;
            let Aggregate { execution_status: status, phases, .. } = &results.aggregate;
            // It may be yesterday's whole output.
            if path.is_file()
                && (*status == Status::Aborted || *status != Status::Finished && phases.iter().all(|it| it.ok == 0))
            {
                return Ok(format!(
                    "{} is kept as it was, since the run is {status}. {later} writes what the run has.",
                    path.display()
                ));
            }
            let what = show::export(&results, self.rows.as_deref(), &Destination::new(self.path.clone(), None)?)?;
            anyhow::Ok(format!("Wrote {what} to {}.", path.display()))
        };
        write().map(Some).with_context(|| format!("the results are stored, and {later} writes them"))
    }

    /// As a shell takes them.
    pub fn words(&self) -> String {
        let quoted = |path: &PathBuf| match path.display().to_string() {
            plain if plain.chars().all(|it| it.is_alphanumeric() || "._-/".contains(it)) => plain,
            other => format!("'{}'", terminal::one_line(&other).replace('\'', r"'\''")),
        };
        let rows = self.rows.iter().map(|phase| format!(" --rows {phase}"));
        self.path.iter().map(|path| format!(" -o {}", quoted(path))).chain(rows).collect()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// The report, for people
    #[default]
    Human,
    /// The full aggregate
    Json,
    /// At most 50 KB of JSON, for a model's context
    Envelope,
    /// JSON Lines as things happen, for front ends
    Events,
    /// The report, for a page or a job's summary
    Markdown,
}

impl Format {
    pub fn print(self, aggregate: &Aggregate, events: Option<&Events>) -> Result<Delivery> {
        match self {
            Self::Human => terminal::print(&report::of_run(aggregate)),
            Self::Json => terminal::print_json(aggregate),
            Self::Envelope => terminal::print(&format!("{}\n", envelope::of(aggregate))),
            Self::Events => events.map_or(Ok(Delivery::Whole), |events| events.finish(aggregate)),
            Self::Markdown => terminal::print(&report::page(aggregate)),
        }
    }
}
