//! Who wrote which file. Two items of one fan-out should never write the same one.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::stored::StoredOutcomes;
use crate::engine::{AgentId, Key};
use crate::plan::{PhaseId, Plan};

#[derive(Default)]
pub(super) struct Owners {
    /// A step is known by its key, so that one that runs again doesn't clash with itself.
    first_writers: HashMap<(PhaseId, String), (Key, AgentId)>,
    clashes: HashSet<(Key, String)>,
}

impl Owners {
    pub fn of_earlier_invocations(stored: &StoredOutcomes, plan: &Plan) -> Result<Self> {
        let mut owners = Self::default();
        let writers = stored.overview.all_steps().filter(|step| plan[step.agent.phase].can_write());
        let current: HashMap<Key, AgentId> = writers.map(|step| (step.key, step.agent)).collect();
        for (attempt, agent) in stored.overview.attempts.iter().filter_map(|it| Some((it, *current.get(&it.key)?))) {
            for path in stored.journal.files_written(attempt)? {
                owners.claim(agent, attempt.key, &path);
            }
        }
        Ok(owners)
    }

    /// Gives the sibling that wrote this file first, once for each step that clashes with it.
    pub fn claim(&mut self, agent: AgentId, key: Key, path: &str) -> Option<AgentId> {
        let (first_key, first) = *self.first_writers.entry((agent.phase, path.to_owned())).or_insert((key, agent));
        (first_key != key && first != agent && self.clashes.insert((key, path.to_owned()))).then_some(first)
    }
}
