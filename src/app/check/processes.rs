//! A process's elements in the graph, against those in its diagram.

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;

use super::Checker;
use crate::app::bpmn::{self, Diagram, Element, Kind};
use crate::app::graph::{Graph, Node};
use crate::text::words::{self, ticked};
use crate::text::{Code, Report};

const CLASSES: [&str; 7] = [
    "proc:Task",
    "proc:ServiceTask",
    "proc:UserTask",
    "proc:BusinessRuleTask",
    "proc:MessageThrowEvent",
    "proc:MessageCatchEvent",
    "proc:ErrorBoundaryEvent",
];

pub(super) struct Process<'g> {
    graph: &'g Graph,
    pub node: Node<'g>,
    pub file: Node<'g>,
    pub diagram: Diagram,
}

impl<'g> Process<'g> {
    /// It is absent if the graph says nothing of the element.
    pub fn node_of(&self, element: &Element) -> Node<'g> {
        self.graph.named(&self.iri_of(element))
    }

    fn iri_of(&self, element: &Element) -> String {
        format!("{}#{}", self.node.one("seam:detailedBy").text(), element.id)
    }
}

impl<'g> Checker<'g> {
    pub(super) fn processes(&mut self) {
        let nodes = self.graph.every("proc:Process");
        let detailed = nodes.iter().filter(|it| it.has("seam:detailedBy"));
        self.distinct("`seam:detailedBy`", detailed.map(|it| (it.one("seam:detailedBy").text(), *it)));
        let processes: Vec<Process> = nodes.iter().filter_map(|&node| self.read_process(node)).collect();
        for node in CLASSES.into_iter().flat_map(|class| self.graph.every(class)) {
            let model = model_of(node);
            match processes.iter().find(|process| process.node.one("seam:detailedBy").text() == model) {
                Some(process) => self.find_element(node, process),
                None if processes.len() < nodes.len() => {}
                None => {
                    _ = self.broken(
                        node,
                        format!("the IRI of {node} must be that of a process's model, then `#` and the element's id"),
                    )
                }
            }
        }
        for process in &processes {
            process.diagram.elements.values().for_each(|element| self.element(process, element));
            self.data_flow(process);
        }
        self.message_loops(&nodes);
    }

    pub(super) fn report_of(&mut self, process: &Process<'g>) -> &mut Report {
        &mut self.payload(process.file).expect("its diagram was read from it").report
    }

    fn read_process(&mut self, node: Node<'g>) -> Option<Process<'g>> {
        if !node.subject("seam:executes").exists() {
            self.error(Code::MissingEdge, node, format!("no container has `seam:executes` {node}"));
        }
        let file = self.need(node.one("seam:detailedBy"), "seam:renderPayload");
        let payload = self.payload(file)?;
        let diagram = bpmn::read(&payload.source, &mut payload.report)?;
        match (diagram.starts().next().map(|start| start.kind), node.subject("seam:triggers")) {
            (Some(Kind::Start), event) if !event.exists() => {
                self.error(Code::NoEffect, node, format!("no event has `seam:triggers` {node}, so nothing starts it"));
            }
            (Some(Kind::MessageStart), event) if event.exists() => {
                self.broken(event, format!("{node} starts with a message, so {event} can't trigger it"));
            }
            _ => {}
        }
        Some(Process { graph: self.graph, node, file, diagram })
    }

    fn find_element(&mut self, node: Node<'g>, process: &Process<'g>) {
        let (id, file) = (node.text().rsplit('#').next().unwrap_or_default(), process.file);
        let Some(element) = process.diagram.elements.get(id) else {
            let meant = words::closest(id, process.diagram.elements.keys().map(String::as_str));
            self.broken(node, format!("{file} has no element with the id {}", ticked(id))).help =
                meant.map(|meant| meant.question());
            return;
        };
        let fits = |class: &str| match class {
            "proc:Task" => class_of(element.kind).ends_with("Task"),
            "proc:ServiceTask" if element.kind == Kind::Task => true,
            _ => class == class_of(element.kind),
        };
        if let Some(class) = CLASSES.into_iter().find(|class| node.is_a(class) && !fits(class))
            && element.kind != Kind::Unsupported
        {
            self.broken(node, format!("{node} is a `{class}` here, and something else in {file}"));
        }
    }

    fn element(&mut self, process: &Process<'g>, element: &Element) {
        let node = process.node_of(element);
        let needed = match element.kind {
            Kind::UserTask => Some("seam:completedOn"),
            Kind::RuleTask => Some("seam:decidedBy"),
            Kind::MessageThrow => Some("seam:publishesTo"),
            Kind::MessageStart => Some("seam:subscribesTo"),
            Kind::Boundary if element.error_code.is_some() => Some("seam:catches"),
            _ => None,
        };
        let name = ticked(&self.graph.spell(&process.iri_of(element)));
        match needed {
            Some(predicate) if !node.has_facts() => {
                let message = format!("{name} has no `{predicate}`; the graph says nothing of it");
                self.report_of(process).add(Code::MissingEdge, element.span, message);
            }
            // The vocabulary asks for the others by their class.
            Some(predicate) if element.kind == Kind::Boundary || !node.is_a(class_of(element.kind)) => {
                _ = self.need(node, predicate)
            }
            None if element.kind == Kind::ServiceTask
                && !["seam:invokes", "seam:writes", "seam:fires"].iter().any(|it| node.has(it)) =>
            {
                let message =
                    format!("{name} has no `seam:invokes`, `seam:writes` or `seam:fires`, so it does nothing");
                self.report_of(process).add(Code::NoEffect, element.span, message);
            }
            _ => {}
        }
        match element.kind {
            Kind::RuleTask => self.decision_inputs(node),
            Kind::UserTask => self.user_task(process.node, node),
            Kind::Boundary => self.boundary(process, element),
            Kind::MessageStart if node.one("seam:subscribesTo").has_facts() => {
                let channel = node.one("seam:subscribesTo");
                if !channel.subjects("seam:publishesTo").iter().any(|it| it.is_a("proc:MessageThrowEvent")) {
                    self.error(
                        Code::NoEffect,
                        channel,
                        format!("no throw event publishes to {channel}, so nothing starts this process"),
                    );
                }
            }
            _ => {}
        }
    }

    fn user_task(&mut self, process: Node<'g>, task: Node<'g>) {
        let (key, operation) = (self.need(process, "proc:correlationKey"), task.one("seam:completedOn").submission());
        let (template, accepts) = (operation.template(), operation.one("seam:acceptsShape"));
        if key.has_facts() && template.exists() && !template.text().contains(&format!("{{{}}}", key.label())) {
            self.broken(template, format!("this path completes {task}, so it needs the key `{{{}}}`", key.label()));
        }
        if accepts.has_facts() && !task.all("seam:writes").contains(&accepts) {
            self.error(
                Code::MissingEdge,
                task,
                format!("{task} has no `seam:writes` {accepts}, which its form submits"),
            );
        }
    }

    fn boundary(&mut self, process: &Process<'g>, boundary: &Element) {
        let elements = &process.diagram.elements;
        let Some(task) = boundary.attached_to.as_ref().and_then(|id| elements.get(&id.value)) else { return };
        let (operation, status) =
            (process.node_of(task).one("seam:invokes"), process.node_of(boundary).one("seam:catches"));
        let is_twin = |other: &&Element| {
            other.attached_to.as_ref().is_some_and(|it| it.value == task.id) && other.error_code == boundary.error_code
        };
        if elements.values().find(is_twin).is_some_and(|first| first.id != boundary.id) {
            self.report_of(process).add(
                Code::BrokenBinding,
                boundary.span,
                "an earlier boundary of this task catches the same error",
            );
        }
        if !operation.has("seam:implementedBy") && task.kind != Kind::Unsupported {
            let message =
                format!("{} invokes no operation with a `seam:implementedBy`, so it raises no error", ticked(&task.id));
            self.report_of(process).add(Code::BrokenBinding, boundary.span, message);
            return;
        }
        let code = status.one("comm:errorCode");
        if !code.exists() {
            return;
        }
        if boundary.error_code.as_deref() != Some(code.text()) {
            let drawn = boundary.error_code.as_deref().map_or("every error".to_owned(), ticked);
            self.broken(
                status,
                format!("{status} has the code {code}, and in {} this boundary catches {drawn}", process.file),
            );
        }
        if !operation.all("hydra:possibleStatus").contains(&status) {
            self.error(Code::MissingEdge, status, format!("{operation} has no `hydra:possibleStatus` {status}"));
        }
    }

    fn message_loops(&mut self, processes: &[Node<'g>]) {
        let index =
            |element: Node| processes.iter().position(|it| it.one("seam:detailedBy").text() == model_of(element));
        let mut edges = Vec::new();
        for throw in self.graph.every("proc:MessageThrowEvent") {
            let starts = throw.all("seam:publishesTo").into_iter().flat_map(|it| it.subjects("seam:subscribesTo"));
            edges.extend(starts.filter_map(|start| index(throw).zip(index(start))));
        }
        if let Err(cycle) = toposort(&DiGraph::<(), (), usize>::from_edges(edges), None) {
            let process = processes[cycle.node_id().index()];
            self.error(
                Code::Unsupported,
                process,
                format!("{process} starts itself again through messages; draw the loop in one process"),
            );
        }
    }
}

fn model_of(element: Node<'_>) -> &str {
    element.text().rsplit_once('#').unwrap_or_default().0
}

fn class_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Task => "proc:Task",
        Kind::ServiceTask => "proc:ServiceTask",
        Kind::RuleTask => "proc:BusinessRuleTask",
        Kind::UserTask => "proc:UserTask",
        Kind::MessageThrow => "proc:MessageThrowEvent",
        Kind::MessageStart => "proc:MessageCatchEvent",
        Kind::Boundary => "proc:ErrorBoundaryEvent",
        Kind::Start | Kind::End | Kind::Gateway | Kind::Throw | Kind::Unsupported => "",
    }
}
