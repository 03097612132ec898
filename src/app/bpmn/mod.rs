//! The BPMN that the host can run: one token, with tasks, exclusive gateways and error boundaries.

mod read;
mod soundness;

use std::collections::HashSet;

use indexmap::IndexMap;

pub use read::read;

use super::feel::Condition;
use crate::text::{Span, Spanned};

#[derive(Debug, Default)]
pub struct Diagram {
    pub elements: IndexMap<String, Element>,
    pub flows: Vec<Flow>,
}

#[derive(Debug)]
pub struct Element {
    pub id: String,
    pub span: Span,
    pub kind: Kind,
    /// A boundary's task.
    pub attached_to: Option<Spanned<String>>,
    /// A boundary that catches every error has none.
    pub error_code: Option<String>,
    pub default_flow: Option<Spanned<String>>,
    /// Indices of flows.
    pub incoming: Vec<usize>,
    pub outgoing: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Start,
    MessageStart,
    End,
    Task,
    ServiceTask,
    RuleTask,
    UserTask,
    Gateway,
    Throw,
    MessageThrow,
    Boundary,
    /// It has been reported. It stays, so that its flows aren't reported too.
    Unsupported,
}

#[derive(Debug)]
pub struct Flow {
    pub id: String,
    pub span: Span,
    pub source: Spanned<String>,
    pub target: Spanned<String>,
    /// The inner `None` is a condition that can't be read.
    pub condition: Option<Option<(Condition, Span)>>,
}

impl Diagram {
    pub fn starts(&self) -> impl Iterator<Item = &Element> {
        self.elements.values().filter(|element| matches!(element.kind, Kind::Start | Kind::MessageStart))
    }

    /// The elements that may have just been completed when the token is here. A task that failed wasn't completed.
    pub fn before(&self, element: &Element) -> Vec<&Element> {
        let task = element.attached_to.as_ref().and_then(|task| self.elements.get(&task.value));
        task.unwrap_or(element)
            .incoming
            .iter()
            .flat_map(|&it| self.elements.get(&self.flows[it].source.value))
            .collect()
    }

    /// All that may have been completed earlier, going no further back than the elements that `stop` holds for.
    pub fn history(&self, element: &Element, stop: impl Fn(&Element) -> bool) -> Vec<&Element> {
        let (mut open, mut seen, mut found) = (self.before(element), HashSet::new(), Vec::new());
        while let Some(next) = open.pop() {
            if seen.insert(&next.id) {
                found.push(next);
                open.extend(if stop(next) { Vec::new() } else { self.before(next) });
            }
        }
        found
    }
}
