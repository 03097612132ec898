//! Which attempts are of one step. A step keeps its key when it moves, and its position when its prompt changes.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::attempt::Attempt;
use super::overview::Overview;
use crate::engine::{AgentId, Key};

#[derive(Default)]
pub struct Histories {
    by_key: HashMap<Key, Vec<usize>>,
    /// Only those whose key no step has any more.
    by_position: HashMap<AgentId, Vec<usize>>,
}

impl Histories {
    pub fn of(overview: &Overview) -> Self {
        let (mut histories, current) =
            (Self::default(), overview.all_steps().map(|step| step.key).collect::<HashSet<_>>());
        for attempt in overview.attempts.iter().filter(|attempt| attempt.original == attempt.id) {
            histories.by_key.entry(attempt.key).or_default().push(attempt.id);
            if !current.contains(&attempt.key) {
                histories.by_position.entry(attempt.agent).or_default().push(attempt.id);
            }
        }
        histories
    }

    /// The ids of the attempts of the step that this one is of, the oldest first.
    pub fn of_step(&self, attempt: &Attempt) -> BTreeSet<usize> {
        self.by_key
            .get(&attempt.key)
            .into_iter()
            .chain(self.by_position.get(&attempt.agent))
            .flatten()
            .copied()
            .collect()
    }
}
