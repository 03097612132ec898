//! Which phase waits for which. Any schedule that keeps these edges gives the sequential result.

use std::collections::BTreeMap;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

use super::edge::{Edge, EdgeKind};
use super::{Effect, Phase, PhaseId, Plan, Selector};

/// The edges into each phase.
///
/// A phase never ends before the ones that it waits for, even when it is skipped. So an edge to the last writer
/// stands for all that came before that writer, and the edges stay linear in number.
pub fn edges(phases: &[Phase]) -> Vec<Vec<Edge>> {
    let mut last_writer: Option<PhaseId> = None;
    let mut last_builder: Option<PhaseId> = None;
    let mut readers_since: Vec<PhaseId> = Vec::new();
    let mut all = Vec::with_capacity(phases.len());
    for (index, phase) in phases.iter().enumerate() {
        let barrier = if phase.effect == Effect::Pure { last_builder } else { last_writer };
        let readers = if phase.effect == Effect::Writing { std::mem::take(&mut readers_since) } else { Vec::new() };
        let mut kinds: BTreeMap<PhaseId, EdgeKind> =
            barrier.into_iter().chain(readers).map(|earlier| (earlier, EdgeKind::Order)).collect();

        if let Some(over) = phase.over_selector()
            && let Some(source) = over.phase()
        {
            let behind_barrier = phases[source.0].effect != Effect::Pure && Some(source) <= barrier;
            let waits = over.groups() || behind_barrier || kinds.contains_key(&source);
            kinds.insert(source, if waits { EdgeKind::Data } else { EdgeKind::Stream });
        }
        let read_whole = phase.when.iter().chain(phase.tokens()).filter_map(Selector::phase);
        kinds.extend(read_whole.map(|source| (source, EdgeKind::Data)));
        all.push(kinds.into_iter().map(|(phase, kind)| Edge { phase, kind }).collect());

        match phase.effect {
            Effect::Pure => {}
            Effect::Reading => readers_since.push(PhaseId(index)),
            Effect::Writing => last_writer = Some(PhaseId(index)),
        }
        if phase.step.is_builder() {
            last_builder = Some(PhaseId(index));
        }
    }
    all
}

/// The phases and their edges, for walking in either direction.
#[derive(Debug)]
pub struct Graph(DiGraph<(), EdgeKind>);

impl Graph {
    pub fn of(plan: &Plan) -> Self {
        Self::new(plan.phases.iter().map(|phase| phase.after.iter().copied()))
    }

    /// Each phase waits for the one before it.
    pub fn sequential(plan: &Plan) -> Self {
        let before = |index: usize| Some(Edge { phase: PhaseId(index.checked_sub(1)?), kind: EdgeKind::Order });
        Self::new((0..plan.phases.len()).map(before))
    }

    fn new(edges_into_each: impl Iterator<Item = impl IntoIterator<Item = Edge>>) -> Self {
        let mut graph = DiGraph::new();
        for edges in edges_into_each {
            let node = graph.add_node(());
            graph.extend_with_edges(edges.into_iter().map(|edge| (NodeIndex::new(edge.phase.0), node, edge.kind)));
        }
        Self(graph)
    }

    pub fn sources(&self, phase: PhaseId) -> impl Iterator<Item = Edge> {
        self.neighbours(phase, Direction::Incoming)
    }

    pub fn dependents(&self, phase: PhaseId) -> impl Iterator<Item = Edge> {
        self.neighbours(phase, Direction::Outgoing)
    }

    /// For each phase, how many phases must end one after another before it can start.
    pub fn stages(&self) -> Vec<usize> {
        let mut stages: Vec<usize> = Vec::with_capacity(self.0.node_count());
        for index in 0..self.0.node_count() {
            let earliest = |edge: Edge| stages[edge.phase.0] + usize::from(edge.kind != EdgeKind::Stream);
            stages.push(self.sources(PhaseId(index)).map(earliest).max().unwrap_or(0));
        }
        stages
    }

    fn neighbours(&self, phase: PhaseId, direction: Direction) -> impl Iterator<Item = Edge> {
        let mut walker = self.0.neighbors_directed(NodeIndex::new(phase.0), direction).detach();
        std::iter::from_fn(move || walker.next(&self.0))
            .map(|(edge, node)| Edge { phase: PhaseId(node.index()), kind: self.0[edge] })
    }
}
