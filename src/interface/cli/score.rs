//! `ultra eval` and `ultra compare`

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::Serialize;

use crate::engine::Status;
use crate::interface::view::{score, terminal};
use crate::service::score::{Expectation, compare, evaluate};
use crate::service::{Access, Address, Exit, Results};

#[derive(Args)]
pub(super) struct Eval {
    /// A run's id, the start of one, or `last`
    run: String,
    /// The fan-out whose results to score
    phase: String,
    /// A field of the results, and the column with its known answer. It may be given several times
    #[arg(long, value_name = "FIELD=COLUMN", required = true)]
    expect: Vec<Expectation>,
    /// Exit with status 4 below this accuracy, such as 0.9 or 90%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_accuracy: Option<f64>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
pub(super) struct Compare {
    /// A run's id, the start of one, or `last`
    #[arg(value_name = "RUN_A")]
    first: String,
    /// Another
    #[arg(value_name = "RUN_B")]
    second: String,
    /// Only this phase
    phase: Option<String>,
    /// Also compare their accuracy on this column's known answers. It may be given several times
    #[arg(long, value_name = "FIELD=COLUMN")]
    expect: Vec<Expectation>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
struct Shared {
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    cluster: Address,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For people
    #[default]
    Human,
    /// One object, with all misses or differences
    Json,
}

impl Eval {
    pub fn execute(self) -> Result<Exit> {
        let results = self.shared.open(&self.run)?;
        let evaluation = evaluate(&results, &self.phase, &self.expect)?;
        self.shared.print(&evaluation, score::evaluation)?;
        let Some(least) = self.min_accuracy else { return Ok(Exit::Success) };
        ensure!(has_ended(&results), "`--min-accuracy` needs a run that has come to its end");
        if evaluation.score.accuracy + 1e-12 >= least {
            return Ok(Exit::Success);
        }
        terminal::tell(&format!("The accuracy is below {}.", score::percent(least)));
        Ok(Exit::GateFailed)
    }
}

impl Compare {
    pub fn execute(self) -> Result<Exit> {
        let runs = [&self.shared.open(&self.first)?, &self.shared.open(&self.second)?];
        self.shared.print(&compare(runs, self.phase.as_deref(), &self.expect)?, score::comparison)?;
        Ok(Exit::Success)
    }
}

impl Shared {
    fn open(&self, run: &str) -> Result<Results> {
        let results = Results::open(self.cluster.find(run, Access::Read, terminal::warn)?)?;
        if !has_ended(&results) {
            let (id, status) = (&results.aggregate.run_id, results.aggregate.execution_status);
            terminal::warn(&format!("run {id} is {status}, and only the steps that have ended count"));
        }
        Ok(results)
    }

    fn print<T: Serialize>(&self, found: &T, for_people: fn(&T) -> String) -> Result<()> {
        match self.format {
            Format::Human => terminal::print(&for_people(found)).map(drop),
            Format::Json => terminal::print_json(found).map(drop),
        }
    }
}

fn has_ended(results: &Results) -> bool {
    matches!(results.aggregate.execution_status, Status::Finished | Status::Incomplete)
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.parse::<f64>().ok().map(|it| it / whole).filter(|it| (0.0..=1.0).contains(it));
    share.ok_or("expected a share from 0 to 1, such as 0.9, or a percentage such as 90%")
}
