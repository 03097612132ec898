//! The interpreter: one run's state, as a machine that takes events and gives commands.
//!
//! It decides what may start and keeps results in index order. It has no I/O and no clock, and imports only `plan`.
//! A driver polls until `None`, waits for one event, hands it in, and polls again.

mod aggregate;
mod breaker;
pub mod envelope;
pub mod eval;
mod inputs;
mod key;
mod outcome;
mod phase;
mod steps;

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use aggregate::{Aggregate, Identity, Spending, Status};
pub use eval::Value;
pub use inputs::{Args, InputError};
pub use key::Key;
pub use outcome::{Failure, FailureCode, Fault, Outcome, Usage};
pub use steps::Assignment;

use self::breaker::Breaker;
use self::eval::select::select;
use self::phase::{PhaseState, Stage};
use crate::plan::order::Graph;
use crate::plan::{EdgeKind, MAX_ITEMS, Over, PhaseId, Plan, Route, Selector, Source};

#[derive(Debug)]
pub struct Engine {
    plan: Arc<Plan>,
    args: Args,
    options: Options,
    graph: Graph,
    phases: Vec<PhaseState>,
    /// The phases that could start a step now, if the pool has room.
    ready: BTreeSet<PhaseId>,
    running: usize,
    breaker: Breaker,
    failed_builder: Option<PhaseId>,
    abort_reason: Option<String>,
    outbox: VecDeque<Command>,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The size of the global pool.
    pub concurrency: usize,
    pub sequential: bool,
    /// Only this many items of each fan-out run.
    pub limit: Option<usize>,
    /// The model of each phase.
    pub routes: Vec<Route>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AgentId {
    pub phase: PhaseId,
    pub index: usize,
}

impl AgentId {
    /// `phase#index`
    pub fn name(self, plan: &Plan) -> String {
        format!("{}#{}", plan[self.phase].id, self.index)
    }
}

#[derive(Debug)]
pub enum Event {
    Ended(AgentId, Outcome, Origin),
    /// The step won't run now. It frees its slot, and all that depends on it keeps waiting.
    Withdrawn(AgentId),
    Abort(String),
}

/// Where an outcome comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Ran,
    /// An earlier sitting of this run.
    Stored,
    /// Another run.
    Reused,
}

#[derive(Debug)]
pub enum Command {
    /// Run this step, and answer with `Ended` or `Withdrawn`.
    Start(Assignment),
    /// Stop every running step. Each still answers with `Ended`.
    CancelAll,
    /// These steps made the run abort, so their failures must not stand when it is resumed.
    Forget(Vec<AgentId>),
    /// Nothing to do, but worth showing.
    Tell(News),
    /// Nothing runs, and nothing more will start.
    Finish,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum News {
    /// A phase has this many items so far, and the limit has left out some more.
    Items {
        phase: PhaseId,
        count: usize,
        left_out: usize,
        more_to_come: bool,
    },
    StepEnded {
        agent: AgentId,
        summary: String,
        /// Its code and its message.
        failure: Option<(FailureCode, String)>,
        usage: Usage,
        origin: Origin,
    },
    PhaseEnded(PhaseId),
}

impl Engine {
    pub fn new(plan: Arc<Plan>, args: Args, options: Options) -> Result<Self, InputError> {
        args.check(&plan)?;
        let graph = if options.sequential { Graph::sequential(&plan) } else { Graph::of(&plan) };
        let waits = |id: PhaseId| graph.sources(id).filter(|edge| edge.kind != EdgeKind::Stream).count();
        let phases = plan.numbered_phases().map(|(id, _)| PhaseState::waiting_for(waits(id))).collect();
        let mut engine = Self {
            plan,
            args,
            options,
            graph,
            phases,
            ready: BTreeSet::new(),
            running: 0,
            breaker: Breaker::default(),
            failed_builder: None,
            abort_reason: None,
            outbox: VecDeque::new(),
        };
        engine.settle((0..engine.phases.len()).map(PhaseId).collect());
        Ok(engine)
    }

    /// Takes one fact from outside.
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Ended(agent, outcome, origin) => {
                if origin == Origin::Ran && !outcome.result.as_ref().is_err_and(|fault| fault.is_lost) {
                    self.watch_provider(agent, &outcome);
                }
                self.end_step(agent, outcome, origin);
            }
            Event::Withdrawn(agent) => self.withdraw_step(agent),
            Event::Abort(reason) => self.abort(reason),
        }
    }

    /// Gives the next thing to do.
    pub fn poll(&mut self) -> Option<Command> {
        while self.outbox.is_empty() && self.abort_reason.is_none() && self.running < self.options.concurrency {
            // A free slot goes to the earliest phase.
            let Some(&phase) = self.ready.first() else { break };
            self.start_step(phase);
        }
        self.outbox.pop_front().or_else(|| (self.running == 0).then_some(Command::Finish))
    }

    fn abort(&mut self, reason: String) {
        if self.abort_reason.is_none() {
            self.abort_reason = Some(reason);
            self.outbox.push_back(Command::CancelAll);
        }
    }

    /// Moves the given phases on as far as they can go, and then the phases that this affects.
    fn settle(&mut self, mut changed: BTreeSet<PhaseId>) {
        while let Some(id) = changed.pop_first().filter(|_| self.abort_reason.is_none()) {
            if self.phases[id.0].stage == Stage::Waiting(0) {
                self.open(id);
            }
            if self.phases[id.0].stage != Stage::Open {
                continue;
            }
            self.pull_stream(id);
            self.update_readiness(id);
            let ends = !self.phases[id.0].has_work() && self.abort_reason.is_none();
            if ends {
                self.end_phase(id);
            }
            for edge in self.graph.dependents(id).filter(|edge| ends || edge.kind == EdgeKind::Stream) {
                if let Stage::Waiting(left) = &mut self.phases[edge.phase.0].stage {
                    *left -= usize::from(edge.kind != EdgeKind::Stream);
                }
                changed.insert(edge.phase);
            }
        }
    }

    fn open(&mut self, id: PhaseId) {
        let plan = self.plan.clone();
        let phase = &plan[id];
        self.phases[id.0].stage = Stage::Open;
        if let Some(builder) = self.failed_builder.filter(|&builder| builder < id) {
            return self.block(id, builder);
        }
        if phase.when.as_ref().is_some_and(|when| !self.evaluate(when).runs_phase()) {
            return;
        }
        match &phase.over {
            None => self.enqueue(id, &Value::from_iter([Value::Null])),
            Some(Over::Items(items)) => self.enqueue(id, &items.iter().map(Value::from).collect()),
            Some(Over::Selector(over)) if over.phase().is_some() => self.phases[id.0].streamed = Some(0),
            Some(Over::Selector(over)) => self.enqueue(id, &self.evaluate(over)),
        }
    }

    /// Takes the items that have become certain. If the source has ended, that is all of them.
    fn pull_stream(&mut self, id: PhaseId) {
        let Some(read) = self.phases[id.0].streamed else { return };
        let over = self.plan[id].over_selector().expect("only a selector streams");
        let source = &self.phases[over.phase().expect("only a phase streams").0];
        let (certain, more_to_come) = (source.certain(), source.stage != Stage::Ended);
        if certain > read || !more_to_come {
            let items = self.evaluate_on(over, read..certain);
            self.phases[id.0].streamed = more_to_come.then_some(certain);
            self.enqueue(id, &items);
        }
    }

    fn enqueue(&mut self, id: PhaseId, items: &Value) {
        let state = &mut self.phases[id.0];
        let room = self.options.limit.map_or(usize::MAX, |limit| limit - state.items());
        state.queue.extend(items.elements().into_iter().flatten().take(room));
        state.left_out += items.as_array().map_or(0, <[Value]>::len).saturating_sub(room);
        let (count, left_out, more_to_come) = (state.items(), state.left_out, state.streamed.is_some());
        self.outbox.push_back(Command::Tell(News::Items { phase: id, count, left_out, more_to_come }));
        if count > MAX_ITEMS {
            self.abort(format!("phase `{}` has more than the limit of {MAX_ITEMS} items", self.plan[id].id));
        }
    }

    fn update_readiness(&mut self, id: PhaseId) {
        let state = &self.phases[id.0];
        if !state.queue.is_empty()
            && self.plan[id].concurrency.is_none_or(|limit| state.running.len() - state.withdrawn < limit)
        {
            self.ready.insert(id);
        } else {
            self.ready.remove(&id);
        }
    }

    fn end_phase(&mut self, id: PhaseId) {
        let state = &mut self.phases[id.0];
        state.stage = Stage::Ended;
        (state.tokens, state.occurrences) = Default::default();
        state.queue.shrink_to_fit();
        if self.plan[id].step.is_builder() && !state.failures.is_empty() {
            self.failed_builder.get_or_insert(id);
        }
        self.outbox.push_back(Command::Tell(News::PhaseEnded(id)));
    }

    /// The value of a selector that doesn't read `{item}`.
    fn evaluate(&self, selector: &Selector) -> Value {
        self.evaluate_on(selector, 0..usize::MAX)
    }

    /// The same, reading only some steps of its phase.
    fn evaluate_on(&self, selector: &Selector, steps: Range<usize>) -> Value {
        let base = match &selector.source {
            Source::Arg(name) => self.args.get(name),
            Source::Item => unreachable!("a plan has `{{item}}` only in a fan-out's step"),
            Source::Failures(id) => self.phases[id.0].failures_in(steps),
            Source::Results(id) | Source::Project(id, _) | Source::Flatten(id, _) => {
                self.phases[id.0].results_in(steps)
            }
        };
        select(selector, base).expect("results are arrays, and arguments were checked")
    }
}
