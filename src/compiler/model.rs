//! The spec with its names resolved and a shape on each selector. Rules, lowering and the editor server read it.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::shape::{Shape, Shapes};
use super::spec::{self, Kind, List, Lookup, Workflow};
use super::template::Token;
use crate::plan::{Effect, PhaseId, Selector};
use crate::text::json::Node;
use crate::text::{Span, Spanned};

#[derive(Debug)]
pub struct Model {
    pub root: Node,
    pub spec: Workflow,
    /// The first phase with each id.
    pub ids: HashMap<String, PhaseId>,
    pub facts: Vec<PhaseFacts>,
    /// The tokens of `return` and `report`.
    pub outputs: Vec<Use>,
    pub shapes: Shapes,
    /// A token or a name is wrong or unreadable, so something that looks unused may not be.
    pub has_gaps: bool,
}

/// What the passes have learnt about one phase.
#[derive(Debug)]
pub struct PhaseFacts {
    /// Its tokens: `when` first, then `over`, the prompt and the summary.
    pub uses: Vec<Use>,
    pub result: Shape,
    pub item: Shape,
}

/// One token, where it stands and what it selects.
#[derive(Debug)]
pub struct Use {
    pub site: Site,
    pub token: Token,
    /// `None` if it names something that it can't read.
    pub selector: Option<Selector>,
    pub shape: Shape,
    /// The records from which the projection, if there is one, and then each filter takes its field.
    pub records: Vec<Shape>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    When,
    Over,
    /// The `over` of a `single` phase.
    IgnoredOver,
    Prompt,
    Summary,
    Return,
    Report,
}

/// One phase, as it is written and as it is understood.
#[derive(Clone, Copy)]
pub struct Phase<'a> {
    pub id: PhaseId,
    pub spec: &'a spec::Phase,
    pub step: &'a spec::Step,
    pub facts: &'a PhaseFacts,
}

impl Model {
    pub fn phases(&self) -> impl Iterator<Item = Phase<'_>> {
        (0..self.facts.len()).map(|index| self.phase(PhaseId(index)))
    }

    pub fn phase(&self, id: PhaseId) -> Phase<'_> {
        let (spec, step) = written(&self.spec, id);
        Phase { id, spec, step, facts: &self.facts[id.0] }
    }

    pub fn uses(&self) -> impl Iterator<Item = &Use> {
        self.facts.iter().flat_map(|facts| &facts.uses).chain(&self.outputs)
    }

    pub fn params(&self) -> Option<Vec<Spanned<&String>>> {
        let params = &self.spec.args.get()?.params;
        params.get().map(|_| params.each().collect())
    }

    /// The key under which the value at `span` stands.
    pub fn key_span(&self, span: Span) -> Span {
        let mut node = &self.root;
        loop {
            node = match (node.member_at(span.end), node.element_at(span.end)) {
                (Some(member), _) if member.node.span == span => return member.key.span,
                (Some(member), _) => &member.node,
                (None, Some((_, element))) => element,
                (None, None) => return span.head(),
            };
        }
    }
}

/// A phase and its step, with blanks in place of what couldn't be read.
pub(super) fn written(workflow: &Workflow, id: PhaseId) -> (&spec::Phase, &spec::Step) {
    static BLANK: LazyLock<(spec::Phase, spec::Step)> = LazyLock::new(Default::default);
    let phase = workflow.phases.get().and_then(|phases| phases[id.0].get()).unwrap_or(&BLANK.0);
    (phase, phase.step.get().unwrap_or(&BLANK.1))
}

impl<'a> Phase<'a> {
    pub fn name(self) -> &'a str {
        self.spec.id.get().map_or("?", String::as_str)
    }

    pub fn is(self, kind: Kind) -> bool {
        self.spec.kind.get() == Some(&kind)
    }

    pub fn at(self, site: Site) -> impl Iterator<Item = &'a Use> {
        self.facts.uses.iter().filter(move |found| found.site == site)
    }

    pub fn lacks_isolation(self) -> bool {
        self.is(Kind::Fanout) && self.spec.write_isolation.is_none()
    }

    pub fn uses_extensions(self) -> bool {
        self.step.flags.get().is_some_and(|flags| !flags.is_empty())
            || self.step.dynamic_extensions.each().next().is_some()
    }

    pub fn effect(self) -> Effect {
        let tools = self.step.tools.each().map(|tool| tool.value.as_str());
        Effect::of_tools(tools, self.lacks_isolation(), self.uses_extensions())
    }
}
