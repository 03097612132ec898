//! Parallel joins at which a token is left waiting. Each choice of each gateway and boundary is tried.
//!
//! The order in which branches move can't change where they come to rest, so only one order is.

use std::collections::{BTreeSet, HashSet};

use super::diagram::{Diagram, Element, Kind};
use crate::text::words::ticked;
use crate::text::{Code, Report};

/// A scope with more isn't judged. The host still notices when an instance is stuck.
const MAX_MARKINGS: usize = 50_000;
/// Of more conditions than this, each is tried alone, and all together.
const MAX_COMBINED: usize = 8;

/// The flows that have a token, in order. More than two on one flow count as two.
type Marking = Vec<usize>;

pub(super) fn check(diagram: &Diagram, report: &mut Report) {
    let joins = diagram.elements.values().filter(|it| it.kind == Kind::Parallel && it.incoming.len() > 1);
    for scope in joins.map(|join| join.parent.as_deref()).collect::<BTreeSet<_>>() {
        let Some((fired, stuck)) = explore(diagram, scope) else { continue };
        for id in stuck {
            let (join, name) = (&diagram.elements[id], ticked(id));
            let (code, message) = match fired.contains(id) {
                true => (Code::PossibleDeadlock, format!("on some ways, {name} waits for a token that never comes")),
                false => (Code::Deadlock, format!("{name} can never fire, since its flows never all get a token")),
            };
            let help = "a parallel join needs a token on each flow into it; an `inclusiveGateway` waits only for those that can come";
            report.add(code, join.span, message).help(help);
        }
    }
}

/// The elements that fire on some way, and the joins that are stuck on some.
fn explore<'a>(diagram: &'a Diagram, scope: Option<&'a str>) -> Option<(HashSet<&'a str>, BTreeSet<&'a str>)> {
    let target = |flow: usize| diagram.elements.get(&diagram.flows[flow].target.id);
    let mut open: Vec<Marking> = diagram.starts(scope).map(|start| start.outgoing.clone()).collect();
    let (mut seen, mut fired, mut stuck) = (HashSet::new(), HashSet::new(), BTreeSet::new());
    while let Some(marking) = open.pop() {
        if !seen.insert(marking.clone()) {
            continue;
        }
        (seen.len() <= MAX_MARKINGS).then_some(())?;
        let Some((element, taken)) = next_move(diagram, &marking) else {
            stuck.extend(marking.iter().filter_map(|&flow| target(flow)).map(|join| join.id.as_str()));
            continue;
        };
        fired.insert(element.id.as_str());
        let mut rest = marking;
        for flow in taken {
            rest.remove(rest.iter().position(|&it| it == flow)?);
        }
        for given in if element.ends_all() { Vec::new() } else { outcomes(diagram, element) } {
            let mut next = [rest.clone(), given].concat();
            next.sort_unstable();
            open.push(next.chunk_by(PartialEq::eq).flat_map(|same| same.iter().take(2)).copied().collect());
        }
    }
    Some((fired, stuck))
}

/// An element that can fire, and the flows whose tokens it takes. Inclusive joins come last, the upstream ones first.
fn next_move<'a>(diagram: &'a Diagram, marking: &Marking) -> Option<(&'a Element, Vec<usize>)> {
    let arrivals =
        || marking.iter().filter_map(|&flow| Some((flow, diagram.elements.get(&diagram.flows[flow].target.id)?)));
    let filled = |join: &Element| join.incoming.iter().copied().filter(|it| marking.contains(it)).collect::<Vec<_>>();
    let at_once = arrivals().find_map(|(flow, element)| match element.kind {
        Kind::Parallel | Kind::Inclusive => (filled(element) == element.incoming).then(|| (element, filled(element))),
        _ => Some((element, vec![flow])),
    });
    at_once.or_else(|| {
        let joins = || arrivals().map(|(_, join)| join).filter(|join| join.kind == Kind::Inclusive);
        let is_upstream = |join: &&Element| {
            let reached = diagram.reach(joins(), join);
            let is_awaited =
                |flow: &usize| !marking.contains(flow) && reached.contains(diagram.flows[*flow].source.id.as_str());
            !join.incoming.iter().any(is_awaited)
        };
        joins().find(is_upstream).or(joins().next()).map(|join| (join, filled(join)))
    })
}

/// Each set of flows that may get a token when this element is done.
fn outcomes(diagram: &Diagram, element: &Element) -> Vec<Vec<usize>> {
    let mut all = choices(diagram, element);
    let beside: Vec<&Element> = diagram.boundaries(element).filter(|it| !it.interrupts).collect();
    all.extend(diagram.boundaries(element).filter(|it| it.interrupts).map(|it| it.outgoing.clone()));
    let extras = subsets(&beside.iter().map(|it| it.outgoing.clone()).collect::<Vec<_>>());
    let with_extras: Vec<Vec<usize>> =
        all.iter().flat_map(|it| extras.iter().map(|extra| [&it[..], extra].concat())).collect();
    [all, with_extras].concat()
}

fn choices(diagram: &Diagram, element: &Element) -> Vec<Vec<usize>> {
    if matches!(element.kind, Kind::Exclusive | Kind::EventGateway) {
        return element.outgoing.iter().map(|&flow| vec![flow]).collect();
    }
    let those = |is_wanted: &dyn Fn(usize) -> bool| {
        element.outgoing.iter().copied().filter(|&it| is_wanted(it)).collect::<Vec<_>>()
    };
    let default = those(&|flow| element.is_default(&diagram.flows[flow]));
    let conditional = those(&|flow| diagram.flows[flow].condition.is_some());
    let always = those(&|flow| !default.contains(&flow) && !conditional.contains(&flow));
    let some = subsets(&conditional.iter().map(|&flow| vec![flow]).collect::<Vec<_>>());
    let none = Some([&always[..], &default].concat()).filter(|it| !it.is_empty() || conditional.is_empty());
    some.into_iter().map(|chosen| [always.clone(), chosen].concat()).chain(none).collect()
}

/// The unions of one or more of these.
fn subsets(parts: &[Vec<usize>]) -> Vec<Vec<usize>> {
    if parts.len() > MAX_COMBINED {
        return parts.iter().cloned().chain([parts.concat()]).collect();
    }
    let chosen =
        |mask: usize| (0..parts.len()).filter(|at| mask >> at & 1 == 1).flat_map(|at| parts[at].clone()).collect();
    (1..1 << parts.len()).map(chosen).collect()
}
