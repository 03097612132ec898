//! The interpreter: one run's state, as a machine that takes events and gives commands.
//!
//! It decides what may start and keeps results in index order. It has no I/O and no clock, and imports only `plan`.
//! A driver polls until `None`, waits for one event, hands it in, and polls again.

mod aggregate;
mod assignment;
mod breaker;
pub mod columns;
pub mod envelope;
pub mod eval;
mod events;
mod filters;
pub mod forecast;
mod inputs;
mod key;
mod outcome;
mod phase;
mod sample;
mod schedule;
mod state;
mod steps;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

pub use aggregate::{Aggregate, ChangedFile, Identity, Spending, Status};
pub use assignment::{AgentId, Assignment};
pub use eval::Value;
pub use events::{Command, Event, News, Origin};
pub use filters::check_filters;
pub use inputs::{Args, InputError};
pub use key::Key;
pub use outcome::{Failure, FailureCode, Fault, Health, Outcome, Usage};
pub use sample::Sample;
pub use state::{Engine, Options};

use self::breaker::Breaker;
use self::phase::PhaseState;
use crate::plan::order::Graph;
use crate::plan::{EdgeKind, PhaseId, Plan};

/// Each step that waits in a batch has its prompt in memory.
const MAX_BATCHED: usize = 20_000;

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
            running: [0, 0],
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
                if origin == Origin::Ran {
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
        while self.outbox.is_empty() && self.abort_reason.is_none() {
            let has_room = |id: &&PhaseId| match self.is_batched(**id) {
                true => self.running[1] < MAX_BATCHED,
                false => self.running[0] < self.options.concurrency,
            };
            // A free slot goes to the earliest phase.
            let Some(&phase) = self.ready.iter().find(has_room) else { break };
            self.start_step(phase);
        }
        self.outbox.pop_front().or_else(|| (self.running == [0, 0]).then_some(Command::Finish))
    }
}
