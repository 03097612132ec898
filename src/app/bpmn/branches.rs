//! Which elements of a diagram can run at the same time.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::diagram::{Diagram, Element, Kind};

/// An element that can give several flows a token.
pub struct Fork<'a> {
    pub element: &'a Element,
    /// For all that comes after it, the flows out of it that lead there.
    branches: IndexMap<&'a str, BTreeSet<usize>>,
}

pub fn forks(diagram: &Diagram) -> impl Iterator<Item = Fork<'_>> {
    let splits = |it: &&Element| it.outgoing.len() > 1 && !matches!(it.kind, Kind::Exclusive | Kind::EventGateway);
    diagram.elements.values().filter(splits).map(|element| {
        let mut branches: IndexMap<&str, BTreeSet<usize>> = IndexMap::new();
        // The default is taken only alone.
        for (branch, flow) in diagram.exits(element).enumerate().filter(|(_, flow)| !element.is_default(flow)) {
            for id in diagram.reach(diagram.elements.get(&flow.target.id), element) {
                branches.entry(id).or_default().insert(branch);
            }
        }
        Fork { element, branches }
    })
}

impl Fork<'_> {
    /// Whether each is on a branch that doesn't lead to the other. What follows a join is on all of its branches.
    pub fn separates(&self, one: &Element, other: &Element) -> bool {
        let both = self.branches.get(one.id.as_str()).zip(self.branches.get(other.id.as_str()));
        both.is_some_and(|(these, those)| !these.is_subset(those) && !those.is_subset(these))
    }
}
