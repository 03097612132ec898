//! Opening phases, feeding them their items, and ending them.

use std::collections::BTreeSet;

use super::assignment::AgentId;
use super::eval::Value;
use super::events::{Command, News};
use super::outcome::{FailureCode, Fault};
use super::phase::Stage;
use super::state::Engine;
use crate::plan::{EdgeKind, MAX_ITEMS, Over, PhaseId};

impl Engine {
    /// Moves the given phases on as far as they can go, and then the phases that this affects.
    pub(super) fn settle(&mut self, mut changed: BTreeSet<PhaseId>) {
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
            Some(Over::Selector(over)) => {
                let items = self.sampled(id, self.evaluate(over));
                self.enqueue(id, &items);
            }
        }
    }

    fn sampled(&mut self, id: PhaseId, items: Value) -> Value {
        let Some(sample) = self.options.sample else { return items };
        let (all, chosen) = (items.as_list(), sample.choose(items.as_list().len()));
        self.phases[id.0].left_out = all.len() - chosen.len();
        chosen.into_iter().map(|index| all[index].clone()).collect()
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

    pub(super) fn update_readiness(&mut self, id: PhaseId) {
        let state = &self.phases[id.0];
        if !state.queue.is_empty()
            && (self.is_batched(id)
                || self.plan[id].concurrency.is_none_or(|limit| state.running.len() - state.withdrawn < limit))
        {
            self.ready.insert(id);
        } else {
            self.ready.remove(&id);
        }
    }

    fn end_phase(&mut self, id: PhaseId) {
        let state = &mut self.phases[id.0];
        state.stage = Stage::Ended;
        (state.tokens, state.keys) = Default::default();
        state.queue.shrink_to_fit();
        if self.plan[id].step.is_builder() && !state.failures.is_empty() {
            self.failed_builder.get_or_insert(id);
        }
        self.outbox.push_back(Command::Tell(News::PhaseEnded(id)));
    }

    /// Gives a phase the record that says why it won't run.
    fn block(&mut self, id: PhaseId, builder: PhaseId) {
        let message = format!("not started, because the builder `{}` failed", self.plan[builder].id);
        let fault = Fault { attempts: 0, ..Fault::new(FailureCode::Builder, message) };
        let failure = self.failure(AgentId { phase: id, index: 0 }, fault);
        self.phases[id.0].failures.insert(0, failure);
    }
}
