//! What an instance can hold when it reaches each element. Only what fails on every path to it is reported.

use indexmap::{IndexMap, IndexSet};

use super::processes::Process;
use super::types::Type;
use super::{Checker, conditions};
use crate::app::bpmn::{Element, Kind};
use crate::app::graph::Node;
use crate::app::model::Field;
use crate::text::Code;
use crate::text::words;

pub(super) type Variables<'g> = IndexMap<&'g str, Type>;

impl<'g> Checker<'g> {
    pub(super) fn data_flow(&mut self, process: &Process<'g>) {
        let (diagram, at_start) = (&process.diagram, self.held_at_start(process));
        let results: Vec<Variables> = diagram.elements.values().map(|it| self.result_of(process.node_of(it))).collect();
        let written: Vec<Vec<Node>> =
            diagram.elements.values().map(|it| process.node_of(it).all("seam:writes")).collect();
        for (index, element) in diagram.elements.values().enumerate() {
            let history = diagram.history(element, |_| false);
            // What is broken or unreachable has been reported, and nothing is known after it.
            let is_unknown = |it: &&Element| it.kind == Kind::Unsupported || self.has_unknown_result(process, it);
            if history.is_empty() || history.iter().any(is_unknown) {
                continue;
            }
            let earlier = || history.iter().flat_map(|it| diagram.elements.get_index_of(&it.id));
            let mut variables = Variables::new();
            for (name, found) in earlier().flat_map(|it| &results[it]) {
                variables.entry(name).and_modify(|it| *it = it.clone().or(found.clone())).or_insert(found.clone());
            }
            for (condition, span) in
                element.outgoing.iter().flat_map(|&it| diagram.flows[it].condition.iter().flatten())
            {
                conditions::check(condition, *span, &variables, self.report_of(process));
            }
            let (task, Some(at_start)) = (process.node_of(element), &at_start) else { continue };
            let held: Vec<Node> = at_start.iter().chain(earlier().flat_map(|it| &written[it])).copied().collect();
            self.reads(task, &held);
            self.request(task, &held, &variables);
            self.writes(process, task, &held, &results[index]);
            let fired = task.all("seam:fires").into_iter();
            self.distinct("task and lifecycle", fired.map(|it| (it.subject("state:hasTransition").text(), it)));
            task.all("seam:fires")
                .into_iter()
                .for_each(|transition| self.transition(process, element, transition, &held));
        }
    }

    /// `None` if nothing starts the process. A message brings all that its sender holds.
    fn held_at_start(&self, process: &Process<'g>) -> Option<Vec<Node<'g>>> {
        let start_shape = |event: Node<'g>| event.one("seam:submitsTo").one("seam:acceptsShape");
        let shapes: Vec<Node> = match process.diagram.starts().next()?.kind {
            Kind::MessageStart => {
                self.graph.edges().filter(|it| it.predicate == "seam:writes").map(|it| it.object).collect()
            }
            _ => process.node.subjects("seam:triggers").into_iter().map(start_shape).collect(),
        };
        Some(shapes).filter(|shapes| !shapes.is_empty() && shapes.iter().all(|shape| shape.has_facts()))
    }

    fn has_unknown_result(&self, process: &Process<'g>, element: &Element) -> bool {
        let task = process.node_of(element);
        match element.kind {
            Kind::RuleTask => !task.one("seam:decidedBy").has("dec:output"),
            Kind::UserTask => !task.one("seam:completedOn").submission().one("seam:acceptsShape").has_facts(),
            _ => task.has("seam:invokes") && !task.one("seam:invokes").has_facts(),
        }
    }

    /// The values that a task gives, which become variables.
    fn result_of(&self, task: Node<'g>) -> Variables<'g> {
        let operation = task.one("seam:invokes");
        let reply = operation.all("seam:returnsShape").into_iter().filter(|_| operation.has("seam:implementedBy"));
        let fields = reply.flat_map(Node::fields).chain(task.one("seam:completedOn").asked_fields());
        fields
            .map(|it| (it.name, Type::of_field(it)))
            .chain(self.decision_outputs(task.one("seam:decidedBy")))
            .collect()
    }

    fn reads(&mut self, task: Node<'g>, held: &[Node<'g>]) {
        let channels = task.all("seam:publishesTo").into_iter().filter(|_| task.is_a("proc:MessageThrowEvent"));
        let sent = channels.flat_map(|channel| channel.all("seam:acceptsShape"));
        for shape in task.all("seam:reads").into_iter().chain(sent).filter(|it| it.has_facts() && !held.contains(it)) {
            self.broken(shape, format!("{task} needs {shape}, and nothing before it writes that shape"));
        }
    }

    fn request(&mut self, task: Node<'g>, held: &[Node<'g>], variables: &Variables<'g>) {
        let (operation, reads) = (task.one("seam:invokes"), task.all("seam:reads"));
        let accepts = operation.one("seam:acceptsShape");
        if held.contains(&accepts) || !reads.iter().all(|shape| shape.has_facts()) {
            return;
        }
        for field in accepts.fields() {
            let read = reads.iter().rev().find_map(|shape| shape.field(field.name)).map(Type::of_field);
            match read.or_else(|| variables.get(field.name).cloned()) {
                Some(given) => self.fit(operation, task, &given, field),
                None if field.is_needed() => {
                    let message = format!(
                        "{operation} needs `{}`, which is in no shape that {task} reads, and is no variable",
                        field.name
                    );
                    self.broken(operation, message).related(field.path.span, "the field");
                }
                None => {}
            }
        }
    }

    fn writes(&mut self, process: &Process<'g>, task: Node<'g>, held: &[Node<'g>], result: &Variables<'g>) {
        let key = process.node.one("proc:correlationKey").label();
        let mappings = self.graph.every("hydra:IriTemplateMapping");
        let is_key = |field: Field| {
            mappings.iter().any(|it| it.one("hydra:variable").text() == key && it.one("hydra:property") == field.path)
        };
        for shape in task.all("seam:writes") {
            for field in shape.fields().into_iter().filter(|field| !field.is_reserved()) {
                let is_new = !held.contains(&shape);
                let read = task.all("seam:reads").into_iter().filter(|_| is_new).find_map(|it| it.field(field.name));
                match result.get(field.name).cloned().or(read.map(Type::of_field)) {
                    Some(given) => self.fit(shape, task, &given, field),
                    None if is_new && field.is_needed() && !is_key(field) && !task.is_a("proc:UserTask") => {
                        let message =
                            format!("{task} makes a new {shape}, and has no value for its required `{}`", field.name);
                        self.broken(shape, message).related(field.path.span, "the field");
                    }
                    None => {}
                }
            }
        }
    }

    fn fit(&mut self, at: Node, task: Node, given: &Type, field: Field) {
        if let Some(why) = given.clash_with(field) {
            self.error(Code::TypeClash, at, format!("at {task}, `{}` {why}", field.name))
                .related(field.path.span, "the field");
        }
    }

    fn transition(&mut self, process: &Process<'g>, element: &Element, transition: Node<'g>, held: &[Node<'g>]) {
        let (task, machine) = (process.node_of(element), transition.subject("state:hasTransition"));
        let has_machine = |shape: &Node| shape.one("seam:lifecycle") == machine;
        if !transition.has("state:from") {
            return;
        } else if !machine.exists() {
            self.error(Code::MissingEdge, transition, format!("no lifecycle has `state:hasTransition` {transition}"));
            return;
        } else if !held.iter().chain(&task.all("seam:writes")).any(has_machine) {
            self.broken(
                transition,
                format!("at {task}, the instance has no entity whose `seam:lifecycle` is {machine}"),
            );
            return;
        }
        let fired = |it: &Element| {
            process.node_of(it).all("seam:fires").into_iter().find(|it| it.subject("state:hasTransition") == machine)
        };
        let state_after = |it: &Element| match it.kind {
            Kind::Start => Some(machine.one("state:initial")),
            // The sender may have moved it anywhere.
            Kind::MessageStart => Some(transition.one("state:from")),
            _ => fired(it).map(|it| it.one("state:to")),
        };
        let states: Vec<Node> =
            process.diagram.history(element, |it| fired(it).is_some()).into_iter().filter_map(state_after).collect();
        let from = transition.one("state:from");
        if !states.is_empty() && states.iter().all(|state| state.has_facts() && *state != from) && from.has_facts() {
            let labels: IndexSet<&str> = states.iter().map(|state| state.label()).collect();
            let message = format!(
                "{transition} starts from `{}`, and at {task} the state is {}",
                from.label(),
                words::list(labels, "or")
            );
            self.broken(transition, message);
        }
    }
}
