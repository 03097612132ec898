//! All that a run produced.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Engine, Failure, Usage, Value};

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
    #[serde(serialize_with = "as_object")]
    pub phase_results: Vec<(String, Vec<Value>)>,
    #[serde(serialize_with = "as_object")]
    pub phase_failures: Vec<(String, Vec<Failure>)>,
    pub usage: Usage,
    pub full_output_path: String,
}

/// What the driver knows about a run, and the engine doesn't.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub run_id: String,
    pub full_output_path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Every step gave a result. That says nothing about how good they are.
    Finished,
    Incomplete,
    Aborted,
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
    pub fn into_aggregate(self, identity: Identity) -> Aggregate {
        let execution_status = match &self.abort_reason {
            Some(_) => Status::Aborted,
            None if self.phases.iter().any(|state| !state.failures.is_empty()) => Status::Incomplete,
            None => Status::Finished,
        };
        let result = self.evaluate(&self.plan.result);
        let report = self.plan.report.as_ref().map(|report| self.evaluate(report));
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
            phase_results,
            phase_failures,
            usage: self.usage,
            full_output_path: identity.full_output_path,
        }
    }
}

impl Aggregate {
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.phase_failures.iter().flat_map(|(_, failures)| failures)
    }
}

fn as_object<T: Serialize, S: Serializer>(entries: &[(String, T)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(entries.iter().map(|(key, value)| (key, value)))
}
