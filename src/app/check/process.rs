//! A process of the graph, with its diagram.

use super::checker::Checker;
use crate::app::bpmn::{Diagram, Element, Kind};
use crate::app::graph::{Graph, Node};
use crate::text::Report;

pub(super) struct Process<'g> {
    pub graph: &'g Graph,
    pub node: Node<'g>,
    pub file: Node<'g>,
    pub diagram: Diagram,
}

/// An element, with the process that it is of.
pub(super) type Placed<'p, 'g> = (&'p Process<'g>, &'p Element);

impl<'g> Process<'g> {
    /// It is absent if the graph says nothing of the element.
    pub fn node_of(&self, element: &Element) -> Node<'g> {
        self.graph.named(&self.iri_of(element))
    }

    pub(super) fn iri_of(&self, element: &Element) -> String {
        format!("{}#{}", self.node.one("seam:detailedBy").text(), element.id)
    }

    /// The one that the graph names, or else the one with the id of `calledElement`, first in this file.
    pub fn callee<'p>(&self, call: &Element, all: &'p [Self]) -> Option<&'p Self> {
        let named = all.iter().find(|it| it.node == self.node_of(call).one("ultra:calls"));
        let by_id = all.iter().filter(|it| call.called.as_ref().is_some_and(|called| called.id == it.diagram.id));
        named.or(by_id.min_by_key(|it| it.file != self.file))
    }

    pub fn is_called(&self, all: &[Self]) -> bool {
        let calls = |it: &Self| {
            it.diagram.elements.values().filter_map(|call| it.callee(call, all)).any(|it| it.node == self.node)
        };
        all.iter().any(calls)
    }

    /// An element, and all that runs as a part of it, also in the processes that it calls.
    pub fn parts<'p>(&'p self, element: &'p Element, all: &'p [Self]) -> Vec<Placed<'p, 'g>> {
        let mut found: Vec<Placed> = self.diagram.within(element).into_iter().map(|it| (self, it)).collect();
        let (mut called, mut next) = (Vec::new(), 0);
        while let Some(&(process, part)) = found.get(next) {
            if let Some(callee) = (part.kind == Kind::Call).then(|| process.callee(part, all)).flatten()
                && !called.contains(&callee.node)
            {
                called.push(callee.node);
                found.extend(callee.diagram.elements.values().map(|it| (callee, it)));
            }
            next += 1;
        }
        found
    }
}

impl<'g> Checker<'g> {
    pub(super) fn report_of(&mut self, process: &Process<'g>) -> &mut Report {
        &mut self.payload(process.file).expect("its diagram was read from it").report
    }
}
