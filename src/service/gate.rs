//! A run's exit status, with `--fail-if`, `--fail-unless` and `--allow-dropped`.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::ending::{Exit, Verdict};
use super::events::Warnings;
use super::select::checked_selector;
use crate::compiler::selector::Purpose;
use crate::engine::{Aggregate, Args, Status, Value};
use crate::plan::{Plan, Selector};
use crate::project::{Job, RunOptions};
use crate::text::Code;
use crate::text::words::{self, clip, count, ticked};

pub struct Gate {
    conditions: Vec<Condition>,
    allow_dropped: Vec<String>,
    args: Args,
}

struct Condition {
    selector: Selector,
    /// The option, as it was typed.
    text: String,
    /// Whether it fails the run by holding, or by not holding.
    fails_if: bool,
}

impl Gate {
    /// If the gate `is_new`, a selector is refused that the checker would mend, and that may pass any run.
    pub(super) fn new(job: &Job, options: &RunOptions, is_new: bool, warnings: &mut Warnings) -> Result<Self> {
        check_phases(&job.plan, "--allow-dropped", &options.allow_dropped)?;
        let mut conditions = Vec::new();
        for (option, texts, fails_if) in
            [("--fail-if", &options.fail_if, true), ("--fail-unless", &options.fail_unless, false)]
        {
            for text in texts {
                let (selector, doubts) = checked_selector(job, option, text, Purpose::Condition)?;
                for doubt in doubts {
                    // One that always holds can only fail a run, under `--fail-if`.
                    let may_pass_all = doubt.fix.is_some() && !(fails_if && doubt.code == Code::AlwaysTrue);
                    ensure!(!is_new || !may_pass_all, "invalid `{option}`: {}", doubt.in_one_line());
                    warnings.add(format!("`{option}`: {}", doubt.in_one_line()));
                }
                conditions.push(Condition { selector, text: format!("{option} {text}"), fails_if });
            }
        }
        Ok(Self { conditions, allow_dropped: options.allow_dropped.clone(), args: job.args.clone() })
    }

    pub fn of_stored(job: &Job, options: &RunOptions) -> Result<Self> {
        Self::new(job, options, false, &mut Warnings { reporter: Arc::new(|_| {}), all: Vec::new() })
    }

    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.conditions.iter().map(|condition| &condition.selector)
    }

    pub fn judge(&self, aggregate: &Aggregate) -> Verdict {
        let fault = |Condition { selector, text, fails_if }: &Condition| {
            let value = aggregate.select(selector, &self.args);
            let found =
                value.as_array().map_or_else(|| clip(&value.to_json(), 60).into(), |all| count(all.len(), "item"));
            // Dropped steps' nulls and `false` would run a `when`, but are no evidence of work.
            if !fails_if && value.runs_phase() && value.as_array().is_some_and(|all| !all.iter().any(Value::runs_phase))
            {
                return Some(format!("`{text}` gives {found}, with only `false`, `null` or empty values"));
            }
            (value.runs_phase() == *fails_if).then(|| format!("`{text}` gives {found}"))
        };
        let faults: Vec<String> = self.conditions.iter().filter_map(fault).collect();
        let (exit, reason) = match aggregate.execution_status {
            Status::Aborted | Status::Running | Status::Dead => (Exit::Aborted, None),
            _ if !aggregate.drops_only_in(&self.allow_dropped) => (Exit::Incomplete, None),
            _ if faults.is_empty() => (Exit::Success, None),
            _ => (Exit::GateFailed, Some(format!("The gate fails: {}.", faults.join("; ")))),
        };
        Verdict { exit, reason }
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
