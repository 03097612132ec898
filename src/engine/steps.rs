//! Starting and ending one step.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::eval::prompt::{self, Prompt};
use super::eval::select::{NotAnArray, select};
use super::eval::{Piece, Producer, summary};
use super::phase::Running;
use super::{AgentId, Command, Engine, Failure, FailureCode, Fault, Key, News, Origin, Outcome, Usage, Value};
use crate::plan::{Part, PhaseId, Plan, Selector, Source, Template};

#[derive(Clone, Debug)]
pub struct Assignment {
    pub agent: AgentId,
    pub summary: String,
    pub key: Key,
    plan: Arc<Plan>,
    /// One for each token of the prompt.
    values: Result<Vec<Value>, NotAnArray>,
}

impl Assignment {
    /// The agent's first message. It is built only for a step that really runs.
    pub fn prompt(&self) -> Result<Prompt, Fault> {
        let values = self.values.as_ref().map_err(|NotAnArray(found)| {
            Fault::new(FailureCode::Session, format!("a filter needs `{{item}}` as an array, and this item is {found}"))
        })?;
        let phase = &self.plan[self.agent.phase];
        Ok(prompt::render(&self.plan.name, &phase.id, &self.agent.name(&self.plan), &fill(&phase.step.prompt, values)))
    }
}

fn fill<'a>(template: &'a Template, values: &[Value]) -> Vec<Piece<'a>> {
    let mut values = values.iter().cloned();
    let piece = |part: &'a Part| match part {
        Part::Text(text) => Some(Piece::Text(text)),
        Part::Token(_) => values.next().map(Piece::Value),
    };
    template.0.iter().filter_map(piece).collect()
}

impl Engine {
    pub(super) fn start_step(&mut self, id: PhaseId) {
        let plan = self.plan.clone();
        let phase = &plan[id];
        let state = &mut self.phases[id.0];
        let agent = AgentId { phase: id, index: state.results.len() };
        let item = state.queue.pop_front().expect("a ready phase has an item");
        state.results.push(Value::Null);

        let mut values_of = |template: &Template| -> Result<(Vec<Value>, Vec<Key>), NotAnArray> {
            template.tokens().map(|token| self.token(id, token, &item)).collect()
        };
        let summary = match &phase.step.summary {
            Some(template) => values_of(template).map(|(values, _)| summary::render(&fill(template, &values))),
            None => Ok(summary::render(&[Piece::Text(&phase.id)])),
        };
        let (values, keys) = match summary.clone().and_then(|_| values_of(&phase.step.prompt)) {
            Ok((values, keys)) => (Ok(values), keys),
            Err(error) => (Err(error), vec![Key::of_value(&item)]),
        };
        let (summary, key) = (summary.unwrap_or_else(|_| phase.id.clone()), Key::of_step(&phase.id, &keys));

        let state = &mut self.phases[id.0];
        let key = key.numbered(*state.occurrences.entry(key).and_modify(|count| *count += 1).or_default());
        state.running.insert(agent.index, Running { item, summary: summary.clone(), started: self.breaker.ended });
        self.running += 1;
        self.update_readiness(id);
        self.outbox.push_back(Command::Start(Assignment { agent, summary, key, plan, values }));
    }

    fn token(&mut self, id: PhaseId, token: &Selector, item: &Value) -> Result<(Value, Key), NotAnArray> {
        let keyed = |value: Value| (value.clone(), Key::of_value(&value));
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
        let provider = self.options.routes[agent.phase.0].provider();
        let started = self.phases[agent.phase.0].running.get(&agent.index).map_or(0, |step| step.started);
        if let Some((reason, culprits)) = self.breaker.record(provider, agent, started, outcome.result.as_ref().err()) {
            self.outbox.push_back(Command::Forget(culprits));
            self.abort(reason);
        }
    }

    pub(super) fn withdraw_step(&mut self, agent: AgentId) {
        self.phases[agent.phase.0].withdrawn += 1;
        self.running -= 1;
        self.update_readiness(agent.phase);
    }

    /// A withdrawn step never started, unless a later one has an outcome: then it holds its place as a dropped one.
    pub(super) fn close_withdrawn(&mut self, id: PhaseId) {
        while let Some((index, Running { item, .. })) = self.phases[id.0].running.pop_last() {
            if index + 1 == self.phases[id.0].results.len() {
                self.phases[id.0].results.pop();
            } else {
                let fault = Fault::new(FailureCode::Aborted, "it has no outcome yet");
                let failure = self.failure_of_step(AgentId { phase: id, index }, fault, item, Usage::default());
                self.phases[id.0].failures.insert(index, failure);
            }
        }
    }

    pub(super) fn end_step(&mut self, agent: AgentId, outcome: Outcome, origin: Origin) {
        let Some(Running { item, summary, .. }) = self.phases[agent.phase.0].running.remove(&agent.index) else {
            return;
        };
        self.running -= 1;
        let failure = match outcome.result {
            Ok(result) => {
                let producer = Producer { agent: agent.name(&self.plan).into(), task: summary.as_str().into() };
                self.phases[agent.phase.0].results[agent.index] = Value::from(&result).quoted(Arc::new(producer));
                None
            }
            Err(fault) => {
                let failure = self.failure_of_step(agent, fault, item, outcome.usage);
                let cause = (failure.code, failure.message.clone());
                self.phases[agent.phase.0].failures.insert(agent.index, failure);
                Some(cause)
            }
        };
        self.outbox.push_back(Command::Tell(News::StepEnded { agent, summary, failure, usage: outcome.usage, origin }));
        self.settle(BTreeSet::from([agent.phase]));
    }

    /// Gives a phase the record that says why it won't run.
    pub(super) fn block(&mut self, id: PhaseId, builder: PhaseId) {
        let message = format!("not started, because the builder `{}` failed", self.plan[builder].id);
        let fault = Fault { attempts: 0, ..Fault::new(FailureCode::Builder, message) };
        let failure = self.failure(AgentId { phase: id, index: 0 }, fault);
        self.phases[id.0].failures.insert(0, failure);
    }

    fn failure_of_step(&self, agent: AgentId, mut fault: Fault, item: Value, usage: Usage) -> Failure {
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

    fn failure(&self, agent: AgentId, fault: Fault) -> Failure {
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
        }
    }
}
