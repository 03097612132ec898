//! The graph's processes, against those in their files.

use std::collections::HashSet;

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;

use super::checker::Checker;
use super::elements::class_of;
use super::process::Process;
use crate::app::bpmn::{self, Diagram, Element, Kind};
use crate::app::graph::Node;
use crate::app::xml;
use crate::text::words::{self, ticked};
use crate::text::{Code, Report};

const CLASSES: [&str; 12] = [
    "proc:Task",
    "proc:ServiceTask",
    "proc:UserTask",
    "proc:BusinessRuleTask",
    "proc:SendTask",
    "proc:ReceiveTask",
    "proc:SubProcess",
    "proc:CallActivity",
    "proc:MessageThrowEvent",
    "proc:MessageCatchEvent",
    "proc:TimerCatchEvent",
    "proc:ErrorBoundaryEvent",
];

impl<'g> Checker<'g> {
    pub(super) fn processes(&mut self) {
        let (nodes, mut seen) = (self.graph.every("proc:Process"), HashSet::new());
        nodes.iter().for_each(|&node| self.declaration(node));
        let models = nodes.iter().map(|it| it.one("seam:detailedBy")).filter(|model| seen.insert(model.text()));
        let processes: Vec<Process> = models.flat_map(|model| self.read_model(model)).collect();
        let is_whole = processes.len() == nodes.len();
        for node in CLASSES.into_iter().flat_map(|class| self.graph.every(class)) {
            self.find_element(node, &processes, is_whole);
        }
        for process in &processes {
            self.starts(process, &processes);
            process.diagram.elements.values().for_each(|element| self.element(process, element, &processes));
            self.data_flow(process, &processes);
            self.conflicts(process, &processes);
        }
        self.message_loops(&processes);
    }

    fn declaration(&mut self, process: Node<'g>) {
        if !process.subject("seam:executes").exists() {
            self.error(Code::MissingEdge, process, format!("no container has `seam:executes` {process}"));
        }
        if let Some(&second) = process.all("seam:detailedBy").get(1) {
            self.broken(second, format!("{process} may have only one `seam:detailedBy`"));
        }
    }

    /// In a file with several processes, each goes by the last part of its IRI.
    fn read_model(&mut self, model: Node<'g>) -> Vec<Process<'g>> {
        let (file, graph) = (self.need(model, "seam:renderPayload"), self.graph);
        let Some(payload) = self.payload(file) else { return Vec::new() };
        let document = xml::parse(&payload.source, "BPMN", &mut payload.report);
        let mut unused: Vec<(Diagram, Report)> =
            document.map(|it| bpmn::read(&it, &mut payload.report)).unwrap_or_default();
        let ids: Vec<String> = unused.iter().map(|(diagram, _)| diagram.id.clone()).collect();
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for node in
            model.subjects("seam:detailedBy").into_iter().filter(|it| it.is_a("proc:Process") && !ids.is_empty())
        {
            match unused.iter().position(|(diagram, _)| ids.len() == 1 || diagram.id == node.local()) {
                Some(place) => {
                    let (diagram, report) = unused.remove(place);
                    payload.report.extend(report.into_sorted());
                    found.push(Process { graph, node, file, diagram });
                }
                None => missing.push(node),
            }
        }
        for (diagram, _) in unused.iter().filter(|(diagram, _)| diagram.is_executable && missing.is_empty()) {
            let message = format!("the graph has no `proc:Process` for {}, so it is only drawn", ticked(&diagram.id));
            payload.report.add(Code::NoEffect, diagram.span, message);
        }
        for node in missing {
            let help = format!(
                "end its IRI with the id of one that no other has: {}",
                words::list(ids.iter().map(String::as_str), "or")
            );
            self.broken(node, format!("no process in {file} is {node}")).help(help);
        }
        found
    }

    fn starts(&mut self, process: &Process<'g>, all: &[Process<'g>]) {
        let (node, event) = (process.node, process.node.subject("seam:triggers"));
        let (plain, by_event): (Vec<&Element>, Vec<&Element>) =
            process.diagram.starts(None).partition(|it| it.trigger.is_none());
        if plain.is_empty() && !by_event.is_empty() && event.exists() {
            self.broken(event, format!("{node} starts with a message or a timer, so {event} can't trigger it"));
        } else if !plain.is_empty() && !event.exists() && !process.is_called(all) {
            self.error(Code::NoEffect, node, format!("no event has `seam:triggers` {node}, so nothing starts it"));
        }
    }

    fn find_element(&mut self, node: Node<'g>, processes: &[Process<'g>], is_whole: bool) {
        let (model, id) = node.text().rsplit_once('#').unwrap_or_default();
        let of_model = || processes.iter().filter(|it| it.node.one("seam:detailedBy").text() == model);
        let Some(file) = of_model().next().map(|process| process.file) else {
            if is_whole {
                self.broken(
                    node,
                    format!("the IRI of {node} must be that of a process's model, then `#` and the element's id"),
                );
            }
            return;
        };
        let Some(element) = of_model().find_map(|process| process.diagram.elements.get(id)) else {
            if is_whole {
                let meant =
                    words::closest(id, of_model().flat_map(|it| it.diagram.elements.keys()).map(String::as_str));
                let message = format!("the app's processes in {file} have no element with the id {}", ticked(id));
                self.broken(node, message).help = meant.map(|meant| meant.question());
            }
            return;
        };
        let fits = |class: &str| match (class, element.kind) {
            ("proc:Task", _) => class_of(element).ends_with("Task"),
            ("proc:ServiceTask", Kind::Task) | (_, Kind::Unsupported) => true,
            _ => class == class_of(element),
        };
        if let Some(class) = CLASSES.into_iter().find(|class| node.is_a(class) && !fits(class)) {
            self.broken(node, format!("{node} is a `{class}` here, and something else in {file}"));
        }
    }

    fn message_loops(&mut self, processes: &[Process<'g>]) {
        let channels = |process: &Process<'g>, is_wanted: fn(&Element) -> bool, predicate: &str| -> Vec<Node> {
            let elements = process.diagram.elements.values().filter(|it| is_wanted(it));
            elements.flat_map(|it| process.node_of(it).all(predicate)).collect()
        };
        let starting: Vec<_> = processes
            .iter()
            .map(|it| channels(it, |it| it.kind == Kind::Start && it.parent.is_none(), "seam:subscribesTo"))
            .collect();
        let mut edges = Vec::new();
        for (from, sender) in processes.iter().enumerate() {
            let sent = channels(sender, Element::sends_message, "seam:publishesTo");
            edges.extend(
                (0..processes.len()).filter(|&to| starting[to].iter().any(|it| sent.contains(it))).map(|to| (from, to)),
            );
        }
        if let Err(cycle) = toposort(&DiGraph::<(), (), usize>::from_edges(edges), None) {
            let process = processes[cycle.node_id().index()].node;
            let message = format!("{process} starts itself again through messages; draw the loop in one process");
            self.error(Code::Unsupported, process, message);
        }
    }
}
