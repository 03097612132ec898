//! What the graph must say of each element of a diagram.

use super::checker::Checker;
use super::process::Process;
use crate::app::bpmn::{Element, Kind, Trigger};
use crate::app::graph::Node;
use crate::text::words::ticked;
use crate::text::{Code, Span};

impl<'g> Checker<'g> {
    pub(super) fn element(&mut self, process: &Process<'g>, element: &Element, all: &[Process<'g>]) {
        let node = process.node_of(element);
        let is_on_task =
            process.diagram.attachment(element).is_some_and(|it| !matches!(it.kind, Kind::Subprocess | Kind::Call));
        let needed = match element.kind {
            Kind::UserTask => Some("seam:completedOn"),
            Kind::RuleTask => Some("seam:decidedBy"),
            Kind::Call if element.called.is_none() => Some("ultra:calls"),
            Kind::Boundary if element.error_code.is_some() && is_on_task => Some("seam:catches"),
            _ if element.sends_message() && !node.has("seam:invokes") => Some("seam:publishesTo"),
            _ if element.takes_message() => Some("seam:subscribesTo"),
            _ => None,
        };
        let does_nothing = !["seam:invokes", "seam:writes", "seam:fires"].iter().any(|it| node.has(it));
        match needed {
            Some(predicate) => self.need_of(process, element, predicate),
            None if element.kind == Kind::ServiceTask && does_nothing => {
                let fault = "has no `seam:invokes`, `seam:writes` or `seam:fires`, so it does nothing";
                self.in_diagram(process, element, Code::NoEffect, element.span, fault);
            }
            None => {}
        }
        match element.kind {
            Kind::RuleTask => self.decision_inputs(node),
            Kind::UserTask => self.user_task(process.node, node),
            Kind::Call => self.call(process, element, all),
            Kind::Boundary if element.is(Trigger::Error) => self.error_boundary(process, element, is_on_task),
            _ if element.takes_message() => self.subscription(node.one("seam:subscribesTo")),
            _ => {}
        }
        self.rounds(process, element);
    }

    fn need_of(&mut self, process: &Process<'g>, element: &Element, predicate: &str) {
        let node = process.node_of(element);
        if node.has_facts() {
            self.need(node, predicate);
        } else {
            let fault = format!("has no `{predicate}`; the graph says nothing of it");
            self.in_diagram(process, element, Code::MissingEdge, element.span, &fault);
        }
    }

    fn in_diagram(&mut self, process: &Process<'g>, element: &Element, code: Code, at: Span, fault: &str) {
        let name = ticked(&self.graph.spell(&process.iri_of(element)));
        self.report_of(process).add(code, at, format!("{name} {fault}"));
    }

    fn subscription(&mut self, channel: Node<'g>) {
        let sends = |it: &Node| {
            ["proc:MessageThrowEvent", "proc:SendTask", "hydra:Operation"].iter().any(|class| it.is_a(class))
        };
        if channel.has_facts() && !channel.subjects("seam:publishesTo").iter().any(sends) {
            let message = format!("no throw event, send task or route publishes to {channel}, so no message comes");
            self.error(Code::NoEffect, channel, message);
        }
    }

    fn call(&mut self, process: &Process<'g>, call: &Element, all: &[Process<'g>]) {
        let (at, fault) = match (process.callee(call, all), &call.called) {
            (Some(callee), _) if callee.diagram.starts(None).all(|start| start.trigger.is_some()) => {
                (call.span, format!("calls {}, which has no plain start", callee.node))
            }
            (None, Some(called)) if all.len() == self.graph.every("proc:Process").len() => {
                (called.span, format!("calls {}, and the graph has no `proc:Process` for that", ticked(&called.id)))
            }
            _ => return,
        };
        self.in_diagram(process, call, Code::BrokenBinding, at, &fault);
    }

    fn rounds(&mut self, process: &Process<'g>, element: &Element) {
        let node = process.node_of(element);
        let (items, name) = (node.one("ultra:forEach"), node.one("ultra:item"));
        match element.rounds.as_ref().map(|rounds| rounds.count.is_some()) {
            Some(false) if !items.exists() => self.need_of(process, element, "ultra:forEach"),
            Some(true) if items.exists() => {
                _ = self.broken(items, format!("{node} has a `loopCardinality` too; keep one"))
            }
            None if items.exists() && element.kind != Kind::Unsupported => {
                self.broken(items, format!("in {}, {node} isn't multi-instance", process.file));
            }
            _ if items.iri().is_some() && !items.is_a("sh:NodeShape") => {
                self.broken(items, format!("{items} must be a shape, or a list's name as a string"));
            }
            _ if items.exists() && items.iri().is_none() => _ = self.need(node, "ultra:item"),
            _ if name.exists() => {
                _ = self.error(Code::NoEffect, name, "only the items of a list get a name".to_owned())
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

    fn error_boundary(&mut self, process: &Process<'g>, boundary: &Element, is_on_task: bool) {
        let Some(task) = process.diagram.attachment(boundary) else { return };
        let (operation, status) =
            (process.node_of(task).one("seam:invokes"), process.node_of(boundary).one("seam:catches"));
        let is_twin = |other: &&Element| other.is(Trigger::Error) && other.error_code == boundary.error_code;
        if process.diagram.boundaries(task).find(is_twin).is_some_and(|first| first.id != boundary.id) {
            let message = "an earlier boundary of this task catches the same error";
            self.report_of(process).add(Code::BrokenBinding, boundary.span, message);
        }
        if !is_on_task || task.kind == Kind::Unsupported {
            return;
        } else if !operation.has("seam:implementedBy") {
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
}

pub(super) fn class_of(element: &Element) -> &'static str {
    match element.kind {
        Kind::Task => "proc:Task",
        Kind::ServiceTask => "proc:ServiceTask",
        Kind::RuleTask => "proc:BusinessRuleTask",
        Kind::UserTask => "proc:UserTask",
        Kind::SendTask => "proc:SendTask",
        Kind::ReceiveTask => "proc:ReceiveTask",
        Kind::Subprocess | Kind::EventSubprocess => "proc:SubProcess",
        Kind::Call => "proc:CallActivity",
        _ if element.takes_message() => "proc:MessageCatchEvent",
        _ if element.sends_message() => "proc:MessageThrowEvent",
        _ if element.is(Trigger::Timer) => "proc:TimerCatchEvent",
        Kind::Boundary if element.is(Trigger::Error) => "proc:ErrorBoundaryEvent",
        _ => "",
    }
}
