//! A run's exit status, with `--fail-if` and `--allow-dropped`.

use anyhow::{Context, Result, ensure};

use super::Exit;
use crate::compiler::selector::{self, Purpose};
use crate::engine::{Aggregate, Args, Status};
use crate::interface::view::terminal;
use crate::plan::{Plan, Selector};
use crate::runtime::store::{Job, RunOptions};
use crate::text::words::{self, count, ticked};

pub(super) struct Gate {
    fail_if: Option<(Selector, String)>,
    allow_dropped: Vec<String>,
    args: Args,
}

impl Gate {
    pub fn new(job: &Job, options: &RunOptions) -> Result<Self> {
        check_phases(&job.plan, "--allow-dropped", &options.allow_dropped)?;
        let compile =
            |text: &String| anyhow::Ok((checked_selector(job, "--fail-if", text, Purpose::Condition)?, text.clone()));
        let fail_if = options.fail_if.as_ref().map(compile).transpose()?;
        Ok(Self { fail_if, allow_dropped: options.allow_dropped.clone(), args: job.args.clone() })
    }

    /// Gives the reason too, if it is the gate that fails the run.
    pub fn judge(&self, aggregate: &Aggregate) -> (Exit, Option<String>) {
        let selected = self.fail_if.as_ref().map(|(selector, text)| (aggregate.select(selector, &self.args), text));
        match (aggregate.execution_status, selected) {
            (Status::Aborted | Status::Running | Status::Dead, _) => (Exit::Aborted, None),
            _ if !aggregate.drops_only_in(&self.allow_dropped) => (Exit::Incomplete, None),
            (_, Some((value, text))) if value.runs_phase() => {
                let found = value.as_array().map_or(value.kind().to_owned(), |all| count(all.len(), "item"));
                (Exit::GateFailed, Some(format!("The gate fails: `--fail-if {text}` gives {found}.")))
            }
            _ => (Exit::Success, None),
        }
    }
}

pub(super) fn check_phases(plan: &Plan, option: &str, names: &[String]) -> Result<()> {
    let phases = || plan.phases.iter().map(|phase| phase.id.as_str());
    for name in names {
        ensure!(
            phases().any(|phase| phase == name),
            "`{option}` names {}, and the phases are {}",
            ticked(name),
            words::list(phases(), "and")
        );
    }
    Ok(())
}

/// Prints the checker's warnings, and fails on its errors.
pub(super) fn checked_selector(job: &Job, option: &str, text: &str, purpose: Purpose) -> Result<Selector> {
    let (selector, diagnostics) = selector::compile(&job.plan, text, purpose);
    for diagnostic in &diagnostics {
        ensure!(!diagnostic.is_error(), "invalid `{option}`: {}", diagnostic.in_one_line());
        terminal::warn(&format!("`{option}`: {}", diagnostic.in_one_line()));
    }
    let selector = selector.with_context(|| format!("invalid `{option}`"))?;
    job.args.select(&selector, false, || format!("`{option}`"))?;
    Ok(selector)
}
