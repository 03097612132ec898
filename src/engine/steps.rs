//! Starting and ending one step.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::assignment::{AgentId, Assignment, fill};
use super::eval::select::{NotAnArray, select};
use super::eval::{Piece, Producer, summary};
use super::key::ValueHash;
use super::phase::Running;
use super::{Command, Engine, Failure, FailureCode, Fault, News, Origin, Outcome, Usage, Value};
use crate::plan::{PhaseId, Selector, Source, Template};

impl Engine {
    pub(super) fn start_step(&mut self, id: PhaseId) {
        let plan = self.plan.clone();
        let phase = &plan[id];
        let state = &mut self.phases[id.0];
        let agent = AgentId { phase: id, index: state.results.len() };
        let item = state.queue.pop_front().expect("a ready phase has an item");
        state.results.push(Value::Null);

        let mut values_of = |template: &Template| -> Result<(Vec<Value>, Vec<ValueHash>), NotAnArray> {
            template.tokens().map(|token| self.token(id, token, &item)).collect()
        };
        let summary = match &phase.step.summary {
            Some(template) => values_of(template).map(|(values, _)| summary::render(&fill(template, &values))),
            None => Ok(summary::render(&[Piece::Text(&phase.id)])),
        };
        let (values, keys) = match summary.clone().and_then(|_| values_of(&phase.step.prompt)) {
            Ok((values, keys)) => (Ok(values), keys),
            Err(error) => (Err(error), vec![ValueHash::of(&item)]),
        };
        let summary = summary.unwrap_or_else(|_| phase.id.clone());

        let state = &mut self.phases[id.0];
        let (key, unquoted_key) = state.keys.next(&phase.id, &keys);
        state
            .running
            .insert(agent.index, Running { item: item.clone(), summary: summary.clone(), started: self.breaker.ended });
        *self.running_with(id) += 1;
        self.update_readiness(id);
        self.outbox.push_back(Command::Start(Assignment { agent, summary, key, item, unquoted_key, plan, values }));
    }

    fn token(&mut self, id: PhaseId, token: &Selector, item: &Value) -> Result<(Value, ValueHash), NotAnArray> {
        let keyed = |value: Value| (value.clone(), ValueHash::of(&value));
        if token.source == Source::Item {
            return select(token, item.clone()).map(keyed);
        }
        if !self.phases[id.0].tokens.contains_key(token) {
            let value = keyed(self.evaluate(token));
            self.phases[id.0].tokens.insert(token.clone(), value);
        }
        Ok(self.phases[id.0].tokens[token].clone())
    }

    pub(super) fn watch_provider(&mut self, agent: AgentId, outcome: &Outcome) {
        let failed_on = outcome.result.as_ref().err().and_then(|fault| fault.route.as_ref());
        let provider = failed_on.unwrap_or(&self.options.routes[agent.phase.0]).provider();
        let started = self.phases[agent.phase.0].running.get(&agent.index).map_or(0, |step| step.started);
        if let Some((reason, culprits)) = self.breaker.record(provider, agent, started, outcome.result.as_ref().err()) {
            self.outbox.push_back(Command::Forget(culprits));
            self.abort(reason);
        }
    }

    pub(super) fn withdraw_step(&mut self, agent: AgentId) {
        self.phases[agent.phase.0].withdrawn += 1;
        *self.running_with(agent.phase) -= 1;
        self.update_readiness(agent.phase);
    }

    /// A withdrawn step never started, unless a later one has an outcome: then it holds its place as a dropped one.
    pub(super) fn close_withdrawn(&mut self, id: PhaseId) {
        while let Some((index, Running { item, .. })) = self.phases[id.0].running.pop_last() {
            if index + 1 == self.phases[id.0].results.len() {
                self.phases[id.0].results.pop();
            } else {
                let fault = Fault::new(FailureCode::Aborted, Failure::NO_OUTCOME);
                let failure = self.failure_of_step(AgentId { phase: id, index }, fault, item, Usage::default());
                self.phases[id.0].failures.insert(index, failure);
            }
        }
    }

    pub(super) fn end_step(&mut self, agent: AgentId, outcome: Outcome, origin: Origin) {
        let Some(Running { item, summary, .. }) = self.phases[agent.phase.0].running.remove(&agent.index) else {
            return;
        };
        *self.running_with(agent.phase) -= 1;
        let failure = match outcome.result {
            Ok(result) => {
                let producer = Producer { agent: agent.name(&self.plan).into(), task: summary.as_str().into() };
                self.phases[agent.phase.0].results[agent.index] = Value::from(&result).quoted(Arc::new(producer));
                None
            }
            Err(fault) => {
                let failure =
                    Failure { task: summary.clone(), ..self.failure_of_step(agent, fault, item, outcome.usage) };
                let cause = (failure.code, failure.message.clone());
                self.phases[agent.phase.0].failures.insert(agent.index, failure);
                Some(cause)
            }
        };
        self.outbox.push_back(Command::Tell(News::StepEnded { agent, summary, failure, usage: outcome.usage, origin }));
        self.settle(BTreeSet::from([agent.phase]));
    }
}
