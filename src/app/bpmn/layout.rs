//! Where a diagram's parts are drawn: as its file says, or in layers from left to right if that leaves any out.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use roxmltree::{Document, Node};
use serde::Serialize;

use super::diagram::{Diagram, Element, Kind};
use crate::app::xml::{child, children, name};
use crate::plan::draw::Layout;

/// One picture. A collapsed subprocess has its own.
#[derive(Default, Serialize)]
pub struct Plane<'a> {
    subprocess: Option<&'a str>,
    /// The x, y, width and height of each element.
    shapes: IndexMap<&'a str, [f64; 4]>,
    /// The same for the names beside events, gateways and flows, where the file places them.
    labels: HashMap<&'a str, [f64; 4]>,
    edges: IndexMap<&'a str, Vec<[f64; 2]>>,
}

pub fn planes<'a>(document: &'a Document, diagram: &'a Diagram) -> Vec<Plane<'a>> {
    let drawn = document.descendants().filter(|it| name(*it) == "BPMNPlane").map(|it| as_drawn(it, diagram));
    let drawn: Vec<Plane> = drawn.filter(|plane| !plane.shapes.is_empty()).collect();
    if diagram.elements.keys().all(|id| drawn.iter().any(|plane| plane.shapes.contains_key(id.as_str()))) {
        return drawn;
    }
    let scopes: IndexSet<Option<&str>> = diagram.elements.values().map(|it| it.parent.as_deref()).collect();
    scopes.into_iter().map(|scope| in_layers(diagram, scope)).collect()
}

fn numbers<const N: usize>(node: Node, names: [&str; N]) -> Option<[f64; N]> {
    let read = |name: &str| node.attribute(name)?.parse().ok().filter(|it: &f64| it.abs() < 1e6);
    names.into_iter().map(read).collect::<Option<Vec<f64>>>()?.try_into().ok()
}

fn as_drawn<'a>(node: Node<'a, '_>, diagram: &Diagram) -> Plane<'a> {
    let bounds = |of: Node| numbers(child(of, "Bounds")?, ["x", "y", "width", "height"]);
    let subprocess = node.attribute("bpmnElement").filter(|id| diagram.elements.contains_key(*id));
    let mut plane = Plane { subprocess, ..Plane::default() };
    for (part, id) in node.children().filter_map(|it| Some((it, it.attribute("bpmnElement")?))) {
        if diagram.elements.contains_key(id) {
            plane.shapes.extend(bounds(part).map(|it| (id, it)));
            plane.labels.extend(child(part, "BPMNLabel").and_then(bounds).map(|it| (id, it)));
        } else if diagram.flows.iter().any(|flow| flow.id == id) {
            plane.edges.insert(id, children(part, "waypoint").filter_map(|it| numbers(it, ["x", "y"])).collect());
        }
    }
    plane
}

/// The layout runs from top to bottom, so each x and y change places.
fn in_layers<'a>(diagram: &'a Diagram, scope: Option<&'a str>) -> Plane<'a> {
    let order = in_flow_order(diagram, scope);
    let place = |id: &str| {
        order.get_index_of(diagram.elements.get(id).and_then(|it| diagram.attachment(it)).map_or(id, |it| &it.id))
    };
    let mut flows: Vec<_> =
        diagram.flows.iter().filter_map(|it| Some((place(&it.source.id)?, place(&it.target.id)?, it))).collect();
    flows.sort_by_key(|&(from, to, _)| from.min(to));
    let links: Vec<(usize, usize)> =
        flows.iter().filter(|it| it.0 != it.1).map(|&(from, to, _)| (from.min(to), from.max(to))).collect();
    // Each has room below it for a name or its boundaries.
    let sizes: Vec<(usize, usize)> =
        order.values().map(|it| (size(it)[1] as usize + 70, size(it)[0] as usize + 10)).collect();
    let layout = Layout::new(&sizes, &links);

    let mut plane = Plane { subprocess: scope, ..Plane::default() };
    for (element, room) in order.values().zip(&layout.boxes) {
        let [width, height] = size(element);
        let (x, y) = (room.y as f64 + 5.0, room.x as f64 + 35.0);
        plane.shapes.insert(&element.id, [x, y, width, height]);
        for (index, boundary) in diagram.boundaries(element).enumerate() {
            plane.shapes.insert(&boundary.id, [x + width - 40.0 * (index + 1) as f64, y + height - 18.0, 36.0, 36.0]);
        }
    }
    let mut routes = layout.routes.iter();
    for (from, to, flow) in flows {
        let strokes = (from != to).then(|| routes.next()).flatten().map_or(&[][..], |it| &it[1..it.len() - 1]);
        let mut points: Vec<[f64; 2]> =
            strokes.iter().flat_map(|&(x, top, bottom)| [top, bottom].map(|y| [y as f64, x as f64])).collect();
        let ends = plane.shapes.get(flow.source.id.as_str()).zip(plane.shapes.get(flow.target.id.as_str()));
        let Some((&source, &target)) = ends else { continue };
        let side =
            |[x, y, width, height]: [f64; 4], is_right: bool| [if is_right { x + width } else { x }, y + height / 2.0];
        let below = |[x, y, width, height]: [f64; 4], gap: f64| [x + width / 2.0, y + height + gap];
        if from >= to {
            points.reverse();
            points =
                [vec![below(source, 0.0), below(source, 28.0)], points, vec![below(target, 28.0), below(target, 0.0)]]
                    .concat();
        } else {
            points = [vec![side(source, true)], points, vec![side(target, false)]].concat();
        }
        plane.edges.insert(&flow.id, points);
    }
    plane
}

fn size(element: &Element) -> [f64; 2] {
    match element.kind {
        kind if kind.is_gateway() => [50.0, 50.0],
        kind if kind.is_activity() || kind == Kind::EventSubprocess => [110.0, 80.0],
        _ => [36.0, 36.0],
    }
}

/// All but the boundaries, so that only the flows that close a loop lead backwards.
fn in_flow_order<'a>(diagram: &'a Diagram, scope: Option<&'a str>) -> IndexMap<&'a str, &'a Element> {
    let (mut seen, mut finished) = (IndexSet::new(), Vec::new());
    let roots = diagram.children(scope).filter(|it| it.incoming.is_empty() && it.kind != Kind::Boundary);
    let mut open: Vec<(&Element, bool)> = roots.map(|it| (it, false)).collect();
    while let Some((element, is_done)) = open.pop() {
        if is_done {
            finished.push((element.id.as_str(), element));
        } else if seen.insert(&element.id) {
            let next = [element].into_iter().chain(diagram.boundaries(element)).flat_map(|it| diagram.targets(it));
            open.extend([(element, true)].into_iter().chain(next.map(|it| (it, false))));
        }
    }
    finished.into_iter().rev().collect()
}
