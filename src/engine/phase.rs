//! The state of one phase in a run.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use super::key::{Keys, ValueHash};
use super::{Failure, Value};
use crate::plan::Selector;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// This many earlier phases have yet to end.
    Waiting(usize),
    #[default]
    Open,
    Ended,
}

/// Steps start in index order, so the started ones are always `0..results.len()`.
#[derive(Debug, Default)]
pub(super) struct PhaseState {
    pub stage: Stage,
    /// The items that haven't started. A `single` phase has one, which stands for nothing.
    pub queue: VecDeque<Value>,
    /// While items still stream in: how many steps of their source have been read.
    pub streamed: Option<usize>,
    pub left_out: usize,
    /// The steps that have started and have no outcome, and how many of them were withdrawn.
    pub running: BTreeMap<usize, Running>,
    pub withdrawn: usize,
    /// Null until the step has its result.
    pub results: Vec<Value>,
    pub failures: BTreeMap<usize, Failure>,
    /// The values of the tokens that are the same for every item.
    pub tokens: HashMap<Selector, (Value, ValueHash)>,
    pub keys: Keys,
}

#[derive(Debug)]
pub(super) struct Running {
    pub item: Value,
    pub summary: String,
    /// By the breaker's clock.
    pub started: usize,
}

impl PhaseState {
    pub fn waiting_for(phases: usize) -> Self {
        Self { stage: Stage::Waiting(phases), ..Self::default() }
    }

    /// The items known so far, started or not.
    pub fn items(&self) -> usize {
        self.results.len() + self.queue.len()
    }

    /// How many steps have ended with no running one before them.
    pub fn certain(&self) -> usize {
        self.running.first_key_value().map_or(self.results.len(), |(&index, _)| index)
    }

    pub fn has_work(&self) -> bool {
        self.streamed.is_some() || !self.queue.is_empty() || !self.running.is_empty()
    }

    pub fn results_in(&self, steps: Range<usize>) -> Value {
        Value::Array(self.results[steps.start..steps.end.min(self.results.len())].into())
    }

    pub fn failures_in(&self, steps: Range<usize>) -> Value {
        self.failures.range(steps).map(|(_, failure)| failure.to_value()).collect()
    }
}
