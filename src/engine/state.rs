//! One run's state, and what can be read from it.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::assignment::AgentId;
use super::breaker::Breaker;
use super::columns::{Columns, select_shown};
use super::eval::Value;
use super::eval::select::select;
use super::events::Command;
use super::inputs::Args;
use super::outcome::{Failure, FailureCode, Fault, Usage};
use super::phase::PhaseState;
use super::sample::Sample;
use crate::plan::order::Graph;
use crate::plan::{Effect, PhaseId, Plan, Route, Selector, Source};

#[derive(Debug)]
pub struct Engine {
    pub(super) plan: Arc<Plan>,
    pub(super) args: Args,
    pub(super) options: Options,
    pub(super) graph: Graph,
    pub(super) phases: Vec<PhaseState>,
    /// The phases that could start a step now, if the pool has room.
    pub(super) ready: BTreeSet<PhaseId>,
    /// The steps in the pool, and those in batches.
    pub(super) running: [usize; 2],
    pub(super) breaker: Breaker,
    pub(super) failed_builder: Option<PhaseId>,
    pub(super) abort_reason: Option<String>,
    pub(super) outbox: VecDeque<Command>,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The size of the global pool.
    pub concurrency: usize,
    pub sequential: bool,
    /// Steps without tools wait in batches, so neither the pool nor their phase holds them back.
    pub batch: bool,
    /// Only this many items of each fan-out run.
    pub limit: Option<usize>,
    /// It is drawn before the limit.
    pub sample: Option<Sample>,
    pub columns: Columns,
    /// The model of each phase.
    pub routes: Vec<Route>,
}

impl Engine {
    pub(super) fn is_batched(&self, id: PhaseId) -> bool {
        self.options.batch && self.plan[id].effect == Effect::Pure
    }

    /// The count that this phase's steps are in.
    pub(super) fn running_with(&mut self, id: PhaseId) -> &mut usize {
        &mut self.running[usize::from(self.is_batched(id))]
    }

    pub fn is_aborted(&self) -> bool {
        self.abort_reason.is_some()
    }

    pub(super) fn abort(&mut self, reason: String) {
        if self.abort_reason.is_none() {
            self.abort_reason = Some(reason);
            self.outbox.push_back(Command::CancelAll);
        }
    }

    /// The value of a selector that doesn't read `{item}`.
    pub(super) fn evaluate(&self, selector: &Selector) -> Value {
        self.evaluate_on(selector, 0..usize::MAX)
    }

    /// The same, reading only some steps of its phase.
    pub(super) fn evaluate_on(&self, selector: &Selector, steps: Range<usize>) -> Value {
        let base = match &selector.source {
            Source::Arg(name) => match self.options.columns.get(name) {
                Some(columns) => return select_shown(selector, self.args.get(name), columns).expect("it was checked"),
                None => self.args.get(name),
            },
            Source::Item => unreachable!("a plan has `{{item}}` only in a fan-out's step"),
            Source::Failures(id) => self.phases[id.0].failures_in(steps),
            Source::Results(id) | Source::Project(id, _) | Source::Flatten(id, _) => {
                self.phases[id.0].results_in(steps)
            }
        };
        select(selector, base).expect("results are arrays, and arguments were checked")
    }

    pub(super) fn failure_of_step(&self, agent: AgentId, mut fault: Fault, item: Value, usage: Usage) -> Failure {
        let phase = &self.plan[agent.phase];
        let route = fault.route.take().unwrap_or_else(|| self.options.routes[agent.phase.0].clone());
        if phase.step.is_builder() {
            fault.code = FailureCode::Builder;
        }
        Failure {
            item: phase.over.is_some().then_some(item),
            model: Some(route.model),
            thinking_level: route.thinking_level,
            usage: (usage != Usage::default()).then_some(usage),
            ..self.failure(agent, fault)
        }
    }

    pub(super) fn failure(&self, agent: AgentId, fault: Fault) -> Failure {
        Failure {
            agent_id: agent.name(&self.plan),
            index: agent.index,
            item: None,
            code: fault.code,
            message: fault.message,
            retryable: fault.code.is_retryable(),
            attempts: fault.attempts,
            model: None,
            thinking_level: None,
            usage: None,
            transcript_tail: fault.transcript_tail,
            task: String::new(),
        }
    }
}
