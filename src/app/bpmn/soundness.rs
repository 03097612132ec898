//! Whether one token can go through a diagram, from its start to an end.

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;

use super::{Diagram, Element, Kind};
use crate::text::words::ticked;
use crate::text::{Code, Report, Span};

pub(super) fn check(diagram: &Diagram, process: Span, report: &mut Report) {
    let before = report.error_count();
    let references = diagram.flows.iter().flat_map(|flow| [&flow.source, &flow.target]);
    for reference in references.chain(diagram.elements.values().flat_map(|element| &element.attached_to)) {
        if !reference.is_empty() && !diagram.elements.contains_key(&reference.value) {
            report.add(
                Code::BrokenBinding,
                reference.span,
                format!("this process has no element {}", ticked(reference)),
            );
        }
    }
    if report.error_count() > before {
        return;
    }
    let is_whole = diagram.elements.values().all(|element| element.kind != Kind::Unsupported);
    if is_whole && diagram.starts().next().is_none() {
        report.add(Code::InvalidSyntax, process, "this process has no `startEvent`");
    }
    for start in diagram.starts().skip(1) {
        report.add(Code::Unsupported, start.span, "this process has an earlier start, and may have only one");
    }
    for element in diagram.elements.values().filter(|element| element.kind != Kind::Unsupported) {
        check_ends(element, report);
        check_conditions(diagram, element, report);
    }
    check_loops(diagram, report);
}

fn check_ends(Element { id, span, kind, incoming, outgoing, .. }: &Element, report: &mut Report) {
    let is_source = matches!(kind, Kind::Start | Kind::MessageStart | Kind::Boundary);
    let (code, fault) = match (kind, incoming.len(), outgoing.len()) {
        (_, 1.., _) if is_source => (Code::InvalidSyntax, "can have no flow into it"),
        (_, 0, _) if !is_source => (Code::Unsupported, "has no flow into it"),
        (Kind::End, _, 1..) => (Code::InvalidSyntax, "is an end, and has a flow out of it"),
        (Kind::End, ..) | (Kind::Gateway, _, 1..) | (_, _, 1) => return,
        (_, _, 0) => (Code::Unsupported, "has no flow out of it; lead it to an `endEvent`"),
        _ => (Code::Unsupported, "has several flows out of it, which would all run; choose with an `exclusiveGateway`"),
    };
    report.add(code, *span, format!("{} {fault}", ticked(id)));
}

fn check_conditions(diagram: &Diagram, element: &Element, report: &mut Report) {
    let (flows, is_gateway) = (|| element.outgoing.iter().map(|&it| &diagram.flows[it]), element.kind == Kind::Gateway);
    let default = element.default_flow.as_ref();
    if let Some(default) = default.filter(|default| !is_gateway || flows().all(|flow| flow.id != default.value)) {
        report.add(Code::BrokenBinding, default.span, "a `default` must name a flow out of its own gateway");
    }
    for flow in flows() {
        let fault = match (flow.condition.is_some(), default.is_some_and(|default| default.value == flow.id)) {
            (true, _) if !is_gateway => "has a condition, and leaves no `exclusiveGateway`",
            (true, true) => "is the default, so its condition would be ignored",
            (false, false) if is_gateway && element.outgoing.len() > 1 => {
                "needs a condition, or to be its gateway's `default`"
            }
            _ => continue,
        };
        report.add(Code::Unsupported, flow.span, format!("the flow {} {fault}", ticked(&flow.id)));
    }
}

/// The engine looks ahead through every element that has one way on, and would never stop.
fn check_loops(diagram: &Diagram, report: &mut Report) {
    let has_boundary = |task: &Element| {
        diagram.elements.values().any(|it| it.attached_to.as_ref().is_some_and(|to| to.value == task.id))
    };
    let has_one_way = |it: &Element| it.outgoing.len() == 1 && it.kind != Kind::Unsupported && !has_boundary(it);
    let edge = |(from, element): (usize, &Element)| {
        let to = diagram.elements.get_index_of(&diagram.flows[element.outgoing[0]].target.value)?;
        Some((from, to))
    };
    let edges = diagram.elements.values().enumerate().filter(|(_, element)| has_one_way(element)).filter_map(edge);
    if let Err(cycle) = toposort(&DiGraph::<(), (), usize>::from_edges(edges), None) {
        let element = &diagram.elements[cycle.node_id().index()];
        report.add(
            Code::Unsupported,
            element.span,
            format!("{} is on a loop that has no way out", ticked(&element.id)),
        );
    }
}
