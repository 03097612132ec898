//! Branches that run at once and write the same thing, so that the one that ends last would win.

use indexmap::{IndexMap, IndexSet};

use super::checker::Checker;
use super::process::{Placed, Process};
use crate::app::bpmn::{self, Element};
use crate::app::graph::Node;
use crate::text::Code;
use crate::text::words::ticked;

impl<'g> Checker<'g> {
    pub(super) fn conflicts(&mut self, process: &Process<'g>, all: &[Process<'g>]) {
        let (diagram, read) = (&process.diagram, read_variables(all));
        let mut writers: IndexMap<String, Vec<&Element>> = IndexMap::new();
        // What ends the other branches at once is in no race with them.
        let is_last = |it: &Element| !it.outgoing.is_empty() && diagram.targets(it).all(Element::ends_all);
        for element in diagram.elements.values().filter(|it| !is_last(it)) {
            let parts = process.parts(element, all);
            let written: IndexSet<String> =
                parts.iter().flat_map(|&part| self.written(part, &read, |_| true)).collect();
            written.into_iter().for_each(|what| writers.entry(what).or_default().push(element));
        }
        let mut reported = IndexSet::new();
        for fork in bpmn::forks(diagram) {
            for (what, elements) in &writers {
                let mut pairs = elements
                    .iter()
                    .enumerate()
                    .flat_map(|(at, later)| elements[..at].iter().map(move |it| (*it, *later)));
                if let Some((one, other)) = pairs.find(|(one, other)| fork.separates(one, other))
                    && reported.insert((&one.id, &other.id))
                {
                    let message =
                        format!("{} and {} may run at once, and both write {what}", ticked(&one.id), ticked(&other.id));
                    (self.report_of(process).add(Code::WriteConflict, other.span, message))
                        .related(one.span, "the other")
                        .related(fork.element.span, "where they part")
                        .help("give each a field of its own, or write it after the join");
                }
            }
        }
        for element in diagram.elements.values().filter(|it| it.rounds.as_ref().is_some_and(|it| !it.sequential)) {
            self.round_conflicts(process, element, all);
        }
    }

    /// Each round has its own variables, its item, and the entities that it makes.
    fn round_conflicts(&mut self, process: &Process<'g>, element: &Element, all: &[Process<'g>]) {
        let parts = process.parts(element, all);
        let started = process
            .node
            .subjects("seam:triggers")
            .into_iter()
            .map(|it| it.one("seam:submitsTo").one("seam:acceptsShape"));
        let earlier = process
            .diagram
            .history(element, |_| false)
            .into_iter()
            .filter(|it| parts.iter().all(|part| part.1.id != it.id));
        let held: Vec<Node> = earlier.flat_map(|it| process.node_of(it).all("seam:writes")).chain(started).collect();
        let is_shared =
            |shape: Node<'g>| held.contains(&shape) && shape != process.node_of(element).one("ultra:forEach");
        if let Some(what) = parts.iter().find_map(|&part| self.written(part, &IndexSet::new(), is_shared).pop()) {
            let message = format!("the rounds of {} run at once, and each writes {what}", ticked(&element.id));
            let help = "write a shape that nothing before this has written, so that each round gets its own; or make it sequential";
            self.report_of(process).add(Code::WriteConflict, element.span, message).help(help);
        }
    }

    /// In words. A variable counts only if something reads it.
    fn written(
        &self,
        (process, element): Placed<'_, 'g>,
        read: &IndexSet<String>,
        counts: impl Fn(Node<'g>) -> bool,
    ) -> Vec<String> {
        let (task, mut found) = (process.node_of(element), Vec::new());
        let result = self.result_of(task);
        found.extend(
            result.keys().filter(|name| read.contains(*name)).map(|name| format!("the variable {}", ticked(name))),
        );
        for shape in task.all("seam:writes").into_iter().filter(|&shape| counts(shape)) {
            let fields = shape.fields().into_iter().filter(|it| !it.is_reserved() && result.contains_key(it.name));
            found.extend(fields.map(|field| format!("{} of {shape}", ticked(field.name))));
        }
        let machines = task.all("seam:fires").into_iter().map(|transition| transition.subject("state:hasTransition"));
        let moved = machines.flat_map(|machine| machine.subjects("seam:lifecycle")).filter(|&shape| counts(shape));
        found.extend(moved.map(|shape| format!("the state of {shape}")));
        found
    }
}

/// By an expression, or by a request that no entity fills.
fn read_variables(all: &[Process]) -> IndexSet<String> {
    let mut names = IndexSet::new();
    for (process, element) in
        all.iter().flat_map(|process| process.diagram.elements.values().map(move |it| (process, it)))
    {
        let task = process.node_of(element);
        let conditions = process.diagram.exits(element).flat_map(|flow| &flow.condition);
        names.extend(conditions.chain(element.timer.iter().map(|it| &it.1)).flat_map(|it| it.names.clone()));
        let asked = task.one("seam:invokes").one("seam:acceptsShape").fields().into_iter().map(|field| field.name);
        names.extend(
            asked.filter(|name| task.all("seam:reads").iter().all(|it| it.field(name).is_none())).map(str::to_owned),
        );
    }
    names
}
