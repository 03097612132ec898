//! All that a run produced.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::eval::select::select;
use super::forecast::Forecast;
use super::{Args, Engine, Failure, Usage, Value};
use crate::plan::{PhaseId, Selector, Source};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Aggregate {
    pub run_id: String,
    pub workflow: String,
    pub plan_hash: String,
    pub execution_status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub abort_reason: Option<String>,
    #[serde(rename = "return")]
    pub result: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Value>,
    pub phases: Vec<PhaseCounts>,
    /// How many items a limit left out of each phase, if it left out any.
    #[serde(serialize_with = "as_object", skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<(String, usize)>,
    #[serde(serialize_with = "as_object")]
    pub phase_results: Vec<(String, Vec<Value>)>,
    #[serde(serialize_with = "as_object")]
    pub phase_failures: Vec<(String, Vec<Failure>)>,
    pub usage: Usage,
    /// In US dollars. `None` if a price or a count of tokens is unknown.
    pub cost: Option<f64>,
    pub spending: Vec<Spending>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangedFile>,
    /// Only of a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Forecast>,
    pub warnings: Vec<String>,
    pub full_output_path: String,
}

/// What the driver knows about a run, and the engine doesn't.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub run_id: String,
    pub full_output_path: String,
    /// Of the whole run, with the attempts that were cut off or replaced.
    pub spending: Vec<Spending>,
    pub changes: Vec<ChangedFile>,
    pub warnings: Vec<String>,
}

/// A file that isn't as the run found it.
#[derive(Clone, Debug, Serialize)]
pub struct ChangedFile {
    /// From the top of the repository.
    pub path: String,
    /// `added`, `modified` or `deleted`
    pub change: &'static str,
    /// Those that changed it, or may have.
    pub agents: Vec<String>,
}

/// What one phase has used of one model.
#[derive(Clone, Debug, Serialize)]
pub struct Spending {
    pub phase: String,
    pub model: String,
    pub usage: Usage,
    pub cost: Option<f64>,
    /// If so, the cost is a list price that isn't charged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subscription: bool,
}

impl Spending {
    pub fn total<'a>(all: impl IntoIterator<Item = &'a Self> + Clone) -> (Usage, Option<f64>) {
        let cost = all.clone().into_iter().try_fold(0.0, |sum, it| Some(sum + it.cost?));
        (all.into_iter().map(|it| it.usage).sum(), cost)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Every step gave a result. That says nothing about how good they are.
    Finished,
    Incomplete,
    Aborted,
    /// Only a look at a run from outside finds these two.
    Running,
    Dead,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct PhaseCounts {
    pub id: String,
    pub ran: usize,
    pub ok: usize,
    pub dropped: usize,
}

impl Engine {
    /// Call it after `Finish`.
    pub fn into_aggregate(mut self, identity: Identity) -> Aggregate {
        (0..self.phases.len()).for_each(|index| self.close_withdrawn(PhaseId(index)));
        let (usage, cost) = Spending::total(&identity.spending);
        let execution_status = match &self.abort_reason {
            Some(_) => Status::Aborted,
            None if self.phases.iter().any(|state| !state.failures.is_empty()) => Status::Incomplete,
            None => Status::Finished,
        };
        let result = self.evaluate(&self.plan.result);
        let report = self.plan.report.as_ref().map(|report| self.evaluate(report));
        let cut = self.plan.phases.iter().zip(&self.phases).filter(|(_, state)| state.left_out > 0);
        let left_out = cut.map(|(phase, state)| (phase.id.clone(), state.left_out)).collect();
        let (mut phases, mut phase_results, mut phase_failures) = (Vec::new(), Vec::new(), Vec::new());
        for (phase, state) in self.plan.phases.iter().zip(self.phases) {
            let ran = state.results.len();
            // A blocked phase has a failure and no step.
            let dropped = state.failures.len().min(ran);
            phases.push(PhaseCounts { id: phase.id.clone(), ran, ok: ran - dropped, dropped });
            phase_results.push((phase.id.clone(), state.results));
            phase_failures.push((phase.id.clone(), state.failures.into_values().collect()));
        }
        Aggregate {
            run_id: identity.run_id,
            workflow: self.plan.name.clone(),
            plan_hash: self.plan.hash(),
            execution_status,
            abort_reason: self.abort_reason,
            result,
            report,
            phases,
            left_out,
            phase_results,
            phase_failures,
            usage,
            cost,
            spending: identity.spending,
            changes: identity.changes,
            forecast: None,
            warnings: identity.warnings,
            full_output_path: identity.full_output_path,
        }
    }
}

impl Aggregate {
    /// The value of a selector that has no `{item}`, and whose argument was checked.
    pub fn select(&self, selector: &Selector, args: &Args) -> Value {
        let base = match &selector.source {
            Source::Arg(name) => args.get(name),
            Source::Item => unreachable!("`{{item}}` stands only in a fan-out's step"),
            Source::Failures(id) => Value::of(&self.phase_failures[id.0].1),
            Source::Results(id) | Source::Project(id, _) | Source::Flatten(id, _) => {
                self.phase_results[id.0].1.iter().cloned().collect()
            }
        };
        select(selector, base).expect("results are arrays, and arguments were checked")
    }

    /// The part of the cost that subscriptions cover.
    pub fn uncharged_cost(&self) -> Option<f64> {
        self.spending.iter().filter(|it| it.subscription).filter_map(|it| it.cost).reduce(|sum, cost| sum + cost)
    }

    pub fn items_left_out(&self) -> Option<usize> {
        self.left_out.iter().map(|(_, items)| *items).reduce(|sum, items| sum + items)
    }

    pub fn drops_only_in(&self, phases: &[String]) -> bool {
        self.phase_failures.iter().all(|(phase, failures)| failures.is_empty() || phases.contains(phase))
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.phase_failures.iter().flat_map(|(_, failures)| failures)
    }
}

fn as_object<T: Serialize, S: Serializer>(entries: &[(String, T)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(entries.iter().map(|(key, value)| (key, value)))
}
