//! Starting and ending one step.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::eval::select::{NotAnArray, select};
use super::eval::{Piece, Producer, prompt, summary};
use super::phase::Running;
use super::{AgentId, Assignment, Command, Engine, Failure, FailureCode, Fault, News, Outcome, Usage, Value};
use crate::plan::{Part, PhaseId, Source, Template};

impl Engine {
    pub(super) fn start_step(&mut self, id: PhaseId) {
        let plan = self.plan.clone();
        let phase = &plan[id];
        let state = &mut self.phases[id.0];
        let agent = AgentId { phase: id, index: state.results.len() };
        let item = state.queue.pop_front().expect("a ready phase has an item");
        state.results.push(Value::Null);

        let summary = match &phase.step.summary {
            Some(template) => self.fill(id, template, &item).map(|pieces| summary::render(&pieces)),
            None => Ok(summary::render(&[Piece::Text(&phase.id)])),
        };
        let pieces = self.fill(id, &phase.step.prompt, &item);
        let shown = summary.as_ref().unwrap_or(&phase.id).clone();

        self.phases[id.0].running.insert(agent.index, Running { item, summary: shown.clone() });
        self.running += 1;
        self.update_readiness(id);
        self.outbox.push_back(Command::Tell(News::StepStarted { agent, summary: shown }));
        match (summary, pieces) {
            (Ok(_), Ok(pieces)) => {
                let prompt = prompt::render(&plan.name, &phase.id, &agent.name(&plan), &pieces);
                self.outbox.push_back(Command::Start(Assignment { agent, prompt }));
            }
            (Err(NotAnArray(found)), _) | (_, Err(NotAnArray(found))) => {
                let message = format!("a filter needs `{{item}}` as an array, and this item is {found}");
                self.end_step(agent, Fault::new(FailureCode::Session, message).into());
            }
        }
    }

    fn fill<'a>(&mut self, id: PhaseId, template: &'a Template, item: &Value) -> Result<Vec<Piece<'a>>, NotAnArray> {
        let fill = |part: &'a Part| match part {
            Part::Text(text) => Ok(Piece::Text(text)),
            Part::Token(token) if token.source == Source::Item => select(token, item.clone()).map(Piece::Value),
            Part::Token(token) => {
                if !self.phases[id.0].tokens.contains_key(token) {
                    let value = self.evaluate(token);
                    self.phases[id.0].tokens.insert(token.clone(), value);
                }
                Ok(Piece::Value(self.phases[id.0].tokens[token].clone()))
            }
        };
        template.0.iter().map(fill).collect()
    }

    pub(super) fn watch_provider(&mut self, agent: AgentId, outcome: &Outcome) {
        let provider = self.options.routes[agent.phase.0].provider();
        if let Some(reason) = self.breaker.record(provider, outcome.result.as_ref().err()) {
            self.abort(reason);
        }
    }

    pub(super) fn end_step(&mut self, agent: AgentId, outcome: Outcome) {
        let Some(Running { item, summary }) = self.phases[agent.phase.0].running.remove(&agent.index) else { return };
        self.running -= 1;
        self.usage += outcome.usage;
        let failure = match outcome.result {
            Ok(result) => {
                let producer = Producer { agent: agent.name(&self.plan).into(), task: summary.into() };
                self.phases[agent.phase.0].results[agent.index] = Value::from(&result).quoted(Arc::new(producer));
                None
            }
            Err(fault) => {
                let failure = self.failure_of_step(agent, fault, item, outcome.usage);
                self.phases[agent.phase.0].failures.insert(agent.index, failure.clone());
                Some(Box::new(failure))
            }
        };
        self.outbox.push_back(Command::Tell(News::StepEnded { agent, failure }));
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
        let (phase, route) = (&self.plan[agent.phase], &self.options.routes[agent.phase.0]);
        if phase.step.is_builder() {
            fault.code = FailureCode::Builder;
        }
        Failure {
            item: phase.over.is_some().then_some(item),
            model: Some(route.model.clone()),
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
