//! `ultra app instances`, `retry` and `cancel`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::app::instances::{Instance, Instances, Order, State};
use crate::interface::view::{figures, table, terminal};
use crate::service::Exit;
use crate::text::words::clip;

#[derive(Args)]
struct Database {
    /// The app's folder, or its .trig file
    #[arg(value_name = "DIR", default_value = ".")]
    path: PathBuf,
    /// The SQLite file of the app's state [default: .ultra/app.sqlite in its folder]
    #[arg(long, value_name = "FILE")]
    database: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct List {
    #[command(flatten)]
    place: Database,
    /// Only the instances in this state
    #[arg(long, value_enum)]
    state: Option<State>,
    /// How to print the instances
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
pub(super) struct Chosen {
    /// The instance's number, from `ultra app instances`
    #[arg(value_name = "INSTANCE")]
    id: u64,
    #[command(flatten)]
    place: Database,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A table, the newest first, and the cause of each failure
    #[default]
    Human,
    /// One array
    Json,
}

impl List {
    pub fn execute(self) -> Result<Exit> {
        let instances = Instances::open(&self.place.path, self.place.database)?.list(self.state)?;
        match self.format {
            Format::Json => terminal::print_json(&instances)?,
            Format::Human if instances.is_empty() => terminal::print("There are no such instances.\n")?,
            Format::Human => {
                let header = ["instance", "process", "key", "state", "at", "started", "cost"];
                let cause = |it: &Instance| Some(format!("\n{}: {}\n", it.id, terminal::one_line(it.error.as_ref()?)));
                let causes: String = instances.iter().filter(|it| it.state == "failed").filter_map(cause).collect();
                terminal::print(&(table::text(&header, instances.iter().map(row)) + &causes))?
            }
        };
        Ok(Exit::Success)
    }
}

fn row(it: &Instance) -> Vec<String> {
    let short = |text: &str| terminal::one_line(&clip(text, 40));
    vec![
        it.id.to_string(),
        short(it.process.rsplit(['#', '/', ':']).next().unwrap_or_default()),
        short(&it.key),
        it.state.clone(),
        short(it.at.as_deref().unwrap_or_default()),
        it.started.map(|at| figures::timestamp(at)[..16].replace('T', " ")).unwrap_or_default(),
        if it.runs.is_empty() { String::new() } else { figures::cost(it.runs.iter().map(|run| run.cost).sum()) },
    ]
}

impl Chosen {
    pub fn execute(self, order: Order) -> Result<Exit> {
        let is_done = Instances::open(&self.place.path, self.place.database)?.order(order, self.id)?;
        let done = if order == Order::Retry { "retried" } else { "cancelled" };
        terminal::tell(&match is_done {
            true => format!("Instance {} is {done}.", self.id),
            false => format!("Instance {} will be {done} once the app runs.", self.id),
        });
        Ok(Exit::Success)
    }
}
