//! `ultra runs`

use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::Value;

use crate::interface::view::runs::{record, row};
use crate::interface::view::{table, terminal};
use crate::journal::RunFolder;
use crate::project::{Folders, duration};
use crate::service::{self, Exit};
use crate::text::words::count;

#[derive(Args)]
pub(super) struct Runs {
    /// How to print the runs
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Take the runs of every project, and not only of this one
    #[arg(long)]
    all: bool,
    /// First remove the runs that have been idle for longer than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = duration)]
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
        service::refresh_running(&folders, terminal::warn)?;
        let mut runs = if self.all { RunFolder::all(&folders)? } else { RunFolder::of_project(&folders)?.collect() };
        if let Some(age) = self.prune {
            let before = runs.len();
            runs = service::prune(runs, age)?;
            terminal::tell(&format!("Removed {}.", count(before - runs.len(), "run")));
        }
        match self.format {
            Format::Json => terminal::print_json(&runs.iter().map(record).collect::<Value>())?,
            Format::Human if runs.is_empty() && !self.all => {
                terminal::print("There are no runs of this project. `--all` lists the others.\n")?
            }
            Format::Human if runs.is_empty() => terminal::print("There are no runs.\n")?,
            Format::Human => {
                let header = ["run", "workflow", "status", "started", "done", "dropped", "tokens", "cost"];
                terminal::print(&table::text(&header, runs.iter().map(row)))?
            }
        };
        Ok(Exit::Success)
    }
}
