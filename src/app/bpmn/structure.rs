//! Whether a diagram's parts are joined as BPMN demands.

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;

use super::diagram::{Diagram, Element, Kind, Trigger};
use super::timer::TimerKind;
use crate::text::words::ticked;
use crate::text::{Code, Report, Span};

/// Tells whether tokens can be followed through it.
pub(super) fn check(diagram: &Diagram, report: &mut Report) -> bool {
    let before = report.error_count();
    check_references(diagram, report);
    if report.error_count() > before {
        return false;
    }
    let is_whole = diagram.elements.values().all(|element| element.kind != Kind::Unsupported);
    if is_whole {
        check_starts(diagram, None, diagram.span, report);
    }
    for element in diagram.elements.values().filter(|element| element.kind != Kind::Unsupported) {
        if is_whole && matches!(element.kind, Kind::Subprocess | Kind::EventSubprocess) {
            check_starts(diagram, Some(element), element.span, report);
        }
        let fault = flows_fault(element).or_else(|| event_fault(diagram, element));
        fault.inspect(|(code, fault)| _ = report.add(*code, element.span, format!("{} {fault}", ticked(&element.id))));
        check_conditions(diagram, element, report);
    }
    check_loops(diagram, report);
    is_whole && report.error_count() == before
}

fn check_references(diagram: &Diagram, report: &mut Report) {
    let of_flows = diagram
        .flows
        .iter()
        .flat_map(|flow| [(&flow.source, None), (&flow.target, diagram.elements.get(&flow.source.id))]);
    let of_boundaries = diagram.elements.values().filter_map(|it| Some((it.attached_to.as_ref()?, Some(it))));
    for (reference, from) in of_flows.chain(of_boundaries).filter(|(it, _)| !it.id.is_empty()) {
        let message = match diagram.elements.get(&reference.id) {
            None => format!("this process has no element {}", ticked(&reference.id)),
            Some(to) if from.is_some_and(|from| from.parent != to.parent) => {
                format!("{} is on the other side of a subprocess's border", ticked(&reference.id))
            }
            Some(_) => continue,
        };
        report.add(Code::BrokenBinding, reference.span, message);
    }
}

fn check_starts(diagram: &Diagram, scope: Option<&Element>, at: Span, report: &mut Report) {
    let (id, kind) = (scope.map(|it| it.id.as_str()), scope.map(|it| it.kind));
    if kind == Some(Kind::Subprocess) && diagram.children(id).next().is_none() {
        report.add(Code::NoEffect, at, "this subprocess is empty");
    } else if diagram.starts(id).next().is_none() {
        report.add(
            Code::InvalidSyntax,
            at,
            format!("this {}process has no `startEvent`", if id.is_some() { "sub" } else { "" }),
        );
    }
    let mut rivals = diagram.starts(id).filter(|it| id.is_some() || it.trigger.is_none()).skip(1);
    if let Some(second) = rivals.next() {
        report.add(
            Code::Unsupported,
            second.span,
            "there is an earlier start here; only a process may have more, for messages and timers",
        );
    }
    for start in diagram.starts(id) {
        let fault = match (kind, start.trigger) {
            (Some(Kind::Subprocess), Some(_)) => "an embedded subprocess has a plain start",
            (Some(Kind::EventSubprocess), None) => {
                "an event subprocess starts with a message, a timer, an error or an escalation"
            }
            (None, Some(Trigger::Error | Trigger::Escalation)) => {
                "only an event subprocess starts with an error or an escalation"
            }
            (None, _) if start.timer.as_ref().is_some_and(|it| it.0 == TimerKind::Duration) => {
                "a process starts at a `timeDate` or in a `timeCycle`"
            }
            _ => continue,
        };
        report.add(Code::InvalidSyntax, start.span, fault);
    }
}

fn flows_fault(element: &Element) -> Option<(Code, &'static str)> {
    let is_source = matches!(element.kind, Kind::Start | Kind::Boundary | Kind::EventSubprocess);
    Some(match (element.kind, element.incoming.len(), element.outgoing.len()) {
        (_, 1.., _) if is_source => (Code::InvalidSyntax, "can have no flow into it"),
        (_, 0, _) if !is_source => (Code::Unsupported, "has no flow into it"),
        (Kind::End | Kind::EventSubprocess, _, 1..) => (Code::InvalidSyntax, "can have no flow out of it"),
        (Kind::Exclusive | Kind::EventGateway, _, 0) => {
            (Code::Unsupported, "has no flow out of it; lead it to an `endEvent`")
        }
        _ => return None,
    })
}

fn event_fault(diagram: &Diagram, element: &Element) -> Option<(Code, &'static str)> {
    let is_cycle = element.timer.as_ref().is_some_and(|it| it.0 == TimerKind::Cycle);
    let starts_process = element.kind == Kind::Start && element.parent.is_none();
    let is_awaited = |it: &Element| match it.kind {
        Kind::Catch => !it.is(Trigger::Link),
        Kind::ReceiveTask => it.rounds.is_none() && diagram.boundaries(it).next().is_none(),
        other => other == Kind::Unsupported,
    };
    let fault = match diagram.attachment(element).map(|it| it.kind) {
        Some(kind) if !kind.is_activity() && kind != Kind::Unsupported => "must be attached to a task or a subprocess",
        Some(kind) if element.is(Trigger::Escalation) && !matches!(kind, Kind::Subprocess | Kind::Call) => {
            "catches an escalation, which comes only out of a subprocess or a call activity"
        }
        _ if element.is(Trigger::Error) && !element.interrupts => "catches an error, which always interrupts",
        _ if is_cycle && element.interrupts && !starts_process => {
            "fires once, so it needs a duration or a date, and no cycle"
        }
        _ if element.kind == Kind::EventGateway && !diagram.targets(element).all(is_awaited) => {
            "may lead only to timers, message catches and plain receive tasks"
        }
        _ => return None,
    };
    Some((Code::InvalidSyntax, fault))
}

fn check_conditions(diagram: &Diagram, element: &Element, report: &mut Report) {
    let may_choose = element.kind.is_activity() || matches!(element.kind, Kind::Exclusive | Kind::Inclusive);
    let default = element.default_flow.as_ref();
    if let Some(default) =
        default.filter(|_| !may_choose || diagram.exits(element).all(|flow| !element.is_default(flow)))
    {
        report.add(Code::BrokenBinding, default.span, "a `default` must name a flow out of its own gateway or task");
    }
    let must_choose = element.kind == Kind::Exclusive && element.outgoing.len() > 1 || default.is_some();
    for flow in diagram.exits(element) {
        let fault = match (flow.condition.is_some(), element.is_default(flow)) {
            (true, _) if !may_choose => "has a condition, and leaves no task and no exclusive or inclusive gateway",
            (true, true) => "is the default, so its condition would be ignored",
            (false, false) if must_choose => "needs a condition, or to be the `default`",
            _ => continue,
        };
        report.add(Code::Unsupported, flow.span, format!("the flow {} {fault}", ticked(&flow.id)));
    }
}

/// A loop may go on for ever only if it waits.
fn check_loops(diagram: &Diagram, report: &mut Report) {
    let is_direct = |it: &Element| {
        let acts = matches!(it.kind, Kind::Task | Kind::ServiceTask | Kind::SendTask | Kind::RuleTask | Kind::Throw);
        let passes = it.is(Trigger::Link) || it.kind.is_gateway();
        (acts || passes) && it.outgoing.len() == 1 && diagram.boundaries(it).next().is_none()
    };
    let edge = |(from, element): (usize, &Element)| {
        Some((from, diagram.elements.get_index_of(&diagram.flows[element.outgoing[0]].target.id)?))
    };
    let edges = diagram.elements.values().enumerate().filter(|(_, element)| is_direct(element)).filter_map(edge);
    if let Err(cycle) = toposort(&DiGraph::<(), (), usize>::from_edges(edges), None) {
        let element = &diagram.elements[cycle.node_id().index()];
        report.add(
            Code::Unsupported,
            element.span,
            format!("{} is on a loop that has no way out", ticked(&element.id)),
        );
    }
}
