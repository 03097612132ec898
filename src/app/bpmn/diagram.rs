//! A process, as elements and the flows between them. The host gets it as JSON.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::timer::TimerKind;
use crate::app::feel::Expression;
use crate::text::Span;

#[derive(Debug, Default, Serialize)]
pub struct Diagram {
    pub id: String,
    pub name: String,
    #[serde(skip)]
    pub span: Span,
    #[serde(skip)]
    pub is_executable: bool,
    /// Those of its subprocesses too.
    pub elements: IndexMap<String, Element>,
    pub flows: Vec<Flow>,
}

#[derive(Debug, Default, Serialize)]
pub struct Element {
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub span: Span,
    pub name: String,
    pub kind: Kind,
    pub trigger: Option<Trigger>,
    /// The subprocess that it is in.
    pub parent: Option<String>,
    /// A boundary's activity.
    pub attached_to: Option<Reference>,
    pub interrupts: bool,
    /// Of an error or an escalation. An event that catches each one has none.
    pub error_code: Option<String>,
    pub timer: Option<(TimerKind, Formula)>,
    pub called: Option<Reference>,
    pub rounds: Option<Rounds>,
    pub default_flow: Option<Reference>,
    /// Indices of flows.
    #[serde(skip)]
    pub incoming: Vec<usize>,
    #[serde(skip)]
    pub outgoing: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Start,
    End,
    Catch,
    Throw,
    Boundary,
    Task,
    ServiceTask,
    SendTask,
    ReceiveTask,
    RuleTask,
    UserTask,
    Subprocess,
    EventSubprocess,
    Call,
    Exclusive,
    Parallel,
    Inclusive,
    EventGateway,
    /// It has been reported. It stays, so that its flows aren't reported too.
    #[default]
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Trigger {
    Message,
    Timer,
    Error,
    Escalation,
    Terminate,
    Link,
}

/// Of a multi-instance activity.
#[derive(Debug, Serialize)]
pub struct Rounds {
    pub sequential: bool,
    pub count: Option<Formula>,
    pub until: Option<Formula>,
}

#[derive(Debug, Serialize)]
pub struct Flow {
    pub id: String,
    #[serde(skip)]
    pub span: Span,
    pub source: Reference,
    pub target: Reference,
    pub condition: Option<Formula>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Reference {
    pub id: String,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Debug, Serialize)]
pub struct Formula {
    pub text: String,
    /// The variables that it reads.
    pub names: Vec<String>,
    #[serde(skip)]
    pub span: Span,
    /// `None` for a timer's plain text, and for what can't be read.
    #[serde(skip)]
    pub expression: Option<Expression>,
}

impl Kind {
    pub fn is_activity(self) -> bool {
        use Kind::{Call, ReceiveTask, RuleTask, SendTask, ServiceTask, Subprocess, Task, UserTask};
        matches!(self, Task | ServiceTask | SendTask | ReceiveTask | RuleTask | UserTask | Subprocess | Call)
    }

    pub fn is_gateway(self) -> bool {
        matches!(self, Self::Exclusive | Self::Parallel | Self::Inclusive | Self::EventGateway)
    }
}

impl Element {
    pub fn is(&self, trigger: Trigger) -> bool {
        self.trigger == Some(trigger)
    }

    pub fn takes_message(&self) -> bool {
        self.is(Trigger::Message) && matches!(self.kind, Kind::Start | Kind::Catch | Kind::Boundary | Kind::ReceiveTask)
    }

    pub fn sends_message(&self) -> bool {
        self.is(Trigger::Message) && !self.takes_message()
    }

    /// Whether it ends every other token of its scope.
    pub fn ends_all(&self) -> bool {
        self.kind == Kind::End && (self.is(Trigger::Terminate) || self.is(Trigger::Error))
    }

    pub fn is_default(&self, flow: &Flow) -> bool {
        self.default_flow.as_ref().is_some_and(|default| default.id == flow.id)
    }
}

impl Diagram {
    /// The elements directly in a subprocess, or with `None` in the process.
    pub fn children<'a>(&'a self, parent: Option<&'a str>) -> impl Iterator<Item = &'a Element> {
        self.elements.values().filter(move |element| element.parent.as_deref() == parent)
    }

    pub fn starts<'a>(&'a self, parent: Option<&'a str>) -> impl Iterator<Item = &'a Element> {
        self.children(parent).filter(|element| element.kind == Kind::Start)
    }

    /// The element itself, and then each subprocess around it.
    pub fn ancestors<'a>(&'a self, element: &'a Element) -> impl Iterator<Item = &'a Element> {
        std::iter::successors(Some(element), |it| self.elements.get(it.parent.as_ref()?))
    }

    /// The element itself, and all that is in it.
    pub fn within<'a>(&'a self, element: &'a Element) -> Vec<&'a Element> {
        if !matches!(element.kind, Kind::Subprocess | Kind::EventSubprocess) {
            return vec![element];
        }
        [element].into_iter().chain(self.children(Some(&element.id)).flat_map(|it| self.within(it))).collect()
    }

    pub fn boundaries<'a>(&'a self, activity: &'a Element) -> impl Iterator<Item = &'a Element> {
        self.elements.values().filter(|it| it.attached_to.as_ref().is_some_and(|to| to.id == activity.id))
    }

    pub fn attachment(&self, boundary: &Element) -> Option<&Element> {
        self.elements.get(&boundary.attached_to.as_ref()?.id)
    }

    pub fn exits<'a>(&'a self, element: &'a Element) -> impl Iterator<Item = &'a Flow> {
        element.outgoing.iter().map(|&it| &self.flows[it])
    }

    pub fn targets<'a>(&'a self, element: &'a Element) -> impl Iterator<Item = &'a Element> {
        self.exits(element).filter_map(|flow| self.elements.get(&flow.target.id))
    }

    /// The ids of all that a token can reach in its scope, from these on, without passing `barrier`.
    pub fn reach<'a>(&'a self, from: impl IntoIterator<Item = &'a Element>, barrier: &Element) -> IndexSet<&'a str> {
        let boundaries: Vec<&Element> = self.elements.values().filter(|it| it.kind == Kind::Boundary).collect();
        let (mut open, mut found): (Vec<&Element>, IndexSet<&str>) = (from.into_iter().collect(), IndexSet::new());
        while let Some(next) = open.pop() {
            if next.id != barrier.id && found.insert(&next.id) {
                let is_attached = |it: &&&Element| it.attached_to.as_ref().is_some_and(|to| to.id == next.id);
                open.extend(self.targets(next).chain(boundaries.iter().filter(is_attached).copied()));
            }
        }
        found
    }

    /// The elements that may have just been completed when a token is here. A task that failed wasn't completed.
    fn before<'a>(&'a self, element: &'a Element) -> Vec<&'a Element> {
        let parent = element.parent.as_ref().and_then(|id| self.elements.get(id));
        match (element.kind, parent, self.attachment(element)) {
            (Kind::Start, Some(scope), _) if scope.kind == Kind::Subprocess => self.before(scope),
            (Kind::Start, Some(scope), _) => self.starts(scope.parent.as_deref()).collect(),
            (.., Some(activity)) if activity.kind.is_activity() => {
                let called = Some(activity).filter(|it| it.kind == Kind::Call);
                self.before(activity).into_iter().chain(self.within(activity).split_off(1)).chain(called).collect()
            }
            _ => element.incoming.iter().flat_map(|&it| self.elements.get(&self.flows[it].source.id)).collect(),
        }
    }

    /// All that the same token may have completed earlier, going no further back than where `stop` holds.
    pub fn history<'a>(&'a self, element: &'a Element, stop: impl Fn(&Element) -> bool) -> Vec<&'a Element> {
        let (mut open, mut seen, mut found) = (self.before(element), HashSet::new(), Vec::new());
        while let Some(next) = open.pop() {
            if seen.insert(&next.id) {
                found.push(next);
                let inner = (next.kind == Kind::Subprocess).then(|| self.children(Some(&next.id)));
                let ends: Vec<&Element> = inner.into_iter().flatten().filter(|it| it.outgoing.is_empty()).collect();
                open.extend(if stop(next) {
                    Vec::new()
                } else if ends.is_empty() {
                    self.before(next)
                } else {
                    ends
                });
            }
        }
        found
    }

    /// Whether an instance can have several tokens at once.
    pub fn has_branches(&self) -> bool {
        let splits = |it: &Element| it.outgoing.len() > 1 && !matches!(it.kind, Kind::Exclusive | Kind::EventGateway);
        self.elements.values().any(|it| splits(it) || !it.interrupts || it.kind == Kind::EventSubprocess)
    }

    /// All that doesn't only come after the element, which another token may have completed.
    pub fn alongside<'a>(&'a self, element: &'a Element) -> Vec<&'a Element> {
        let after = |it: &'a Element| self.reach(self.targets(it), it);
        let later: HashSet<&str> = self.ancestors(element).flat_map(after).chain([element.id.as_str()]).collect();
        self.elements.values().filter(|it| self.ancestors(it).all(|it| !later.contains(it.id.as_str()))).collect()
    }
}
