//! A step, as the engine hands it out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::eval::Piece;
use crate::engine::eval::prompt::{self, Prompt};
use crate::engine::eval::select::NotAnArray;
use crate::engine::{FailureCode, Fault, Key, Value};
use crate::plan::{Part, PhaseId, Plan, Source, Template};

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

#[derive(Clone, Debug)]
pub struct Assignment {
    pub agent: AgentId,
    pub summary: String,
    pub key: Key,
    /// Null for a single step.
    pub item: Value,
    /// What version 1 of the journal stored it under. It differs if the prompt quotes an agent.
    pub unquoted_key: Key,
    pub(super) plan: Arc<Plan>,
    /// One for each token of the prompt.
    pub(super) values: Result<Vec<Value>, NotAnArray>,
}

impl Assignment {
    /// A string as it is, and anything else as JSON. A single step has none.
    pub fn item_as_text(&self) -> Option<String> {
        let text = || self.item.as_str().map_or_else(|| self.item.to_json(), str::to_owned);
        self.plan[self.agent.phase].over.is_some().then(text)
    }

    /// The agent's first message. It is built only for a step that really runs.
    pub fn prompt(&self) -> Result<Prompt, Fault> {
        let values = self.values.as_ref().map_err(|NotAnArray(found)| {
            Fault::new(FailureCode::Session, format!("a filter needs `{{item}}` as an array, and this item is {found}"))
        })?;
        let phase = &self.plan[self.agent.phase];
        let prompt =
            prompt::render(&self.plan.name, &phase.id, &self.agent.name(&self.plan), &fill(&phase.step.prompt, values));
        let parts = &phase.step.prompt.0;
        let first_own =
            parts.iter().position(|part| matches!(part, Part::Token(token) if token.source == Source::Item));
        let shared = if phase.over.is_some() { prompt.seams[first_own.unwrap_or(parts.len())] } else { 0 };
        Ok(Prompt { shared, ..prompt })
    }
}

pub(super) fn fill<'a>(template: &'a Template, values: &[Value]) -> Vec<Piece<'a>> {
    let mut values = values.iter().cloned();
    let piece = |part: &'a Part| match part {
        Part::Text(text) => Some(Piece::Text(text)),
        Part::Token(_) => values.next().map(Piece::Value),
    };
    template.0.iter().filter_map(piece).collect()
}
