//! What the steps of a phase gave and took in an earlier run.

use crate::system::clock;
use serde_json::Value;

use super::size::{Counter, Size};
use crate::engine::{self, Usage};
use crate::journal::{Attempt, Definition, StepState};
use crate::plan::{Phase, PhaseId};
use crate::project::{Job, RunOptions};
use crate::runner::stored::StoredOutcomes;

/// More would change no figure.
const MOST_STEPS: usize = 500;
/// The shortest that a provider keeps a cache.
const CACHE_MILLISECONDS: i64 = 300_000;

pub(super) struct Precedent {
    pub run: String,
    /// They stand in for the results that are still to come, so later phases get as many items, and as long ones.
    pub results: Vec<Value>,
    /// Of each step that was paid for, the oldest first.
    pub usage: Vec<Usage>,
    /// The input that steps really had, over what their first request was counted as.
    pub input_ratio: f64,
    /// `None` if they waited in batches.
    pub seconds: Option<f64>,
    /// Whether the provider's cache should still have what those steps shared.
    pub is_cached: bool,
    /// What differs now: `model`, `prompt` and so on.
    pub changes: Vec<String>,
}

impl Precedent {
    /// Gives `None` unless that run paid for steps of this phase.
    pub fn find(
        stored: &StoredOutcomes,
        job: &Job,
        options: &RunOptions,
        phase: &Phase,
        definition: &Definition,
    ) -> Option<Self> {
        let StoredOutcomes { journal, overview, .. } = stored;
        let id = PhaseId(overview.phases.iter().position(|it| it.name == phase.id)?);
        let is_paid = |step: &&Attempt| step.state == StepState::Done && !step.is_reused;
        let mut steps: Vec<&Attempt> = overview.steps(id).filter(is_paid).collect();
        // Steps that fell back on another model would blur the figures.
        let is_own = |step: &&Attempt| overview.definition(step).route == definition.route;
        if steps.iter().any(is_own) {
            steps.retain(is_own);
        }
        let old = overview.definition(steps.last()?);
        let (mut size, mut results, mut usage, mut milliseconds) = (Size::default(), Vec::new(), Vec::new(), 0);
        let mut last_end = 0;
        for step in steps.iter().step_by(steps.len().div_ceil(MOST_STEPS)) {
            let original = &overview.attempts[step.original];
            size.add(Size::of(&journal.transcript(step, 0).ok()?.first()?.text));
            results.extend(journal.outcome(step).ok()?);
            usage.push(Some(overview.spent_on(step).0).filter(|it| !it.incomplete)?);
            milliseconds += original.ended? - original.started;
            last_end = last_end.max(original.ended?);
        }
        let input = usage.iter().map(|it| it.input_tokens as f64).sum::<f64>() / usage.len() as f64;
        Some(Self {
            run: journal.folder.id.clone(),
            input_ratio: input / Counter::new(job, options, phase, &old.route.model).mean_tokens(size),
            seconds: (!overview.options.is_batch()).then(|| milliseconds as f64 / 1000.0 / usage.len() as f64),
            is_cached: definition.changes(old).is_empty() && clock::now() - last_end < CACHE_MILLISECONDS,
            changes: definition.changes(old),
            results,
            usage,
        })
    }

    /// A field that the item has too is taken to repeat it, as `path` does for a later `groupBy`.
    pub fn stand_in(&self, turn: usize, item: &engine::Value) -> Option<Value> {
        let mut result = self.results.get(turn % self.results.len().max(1))?.clone();
        for (name, field) in result.as_object_mut()? {
            if let Some(own) = item.peek(name).and_then(engine::Value::as_str).filter(|_| field.is_string()) {
                *field = own.into();
            }
        }
        Some(result)
    }
}
