//! What a dry run has seen of one phase.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::overflow::Overflow;
use super::precedent::Precedent;
use super::size::Size;
use crate::engine::forecast::Reason;

const NAMED_AGENTS: usize = 5;

#[derive(Default)]
pub(super) struct Tally {
    /// The prompts of the steps that would run.
    pub size: Size,
    /// How many bytes of each are the same.
    pub shared: usize,
    /// How many of those steps are there only on the word of a made-up result.
    pub guessed: usize,
    pub result_bytes: usize,
    /// The names of the agents whose results are real.
    pub reused: HashSet<String>,
    /// How many of those have yet to pass a verify command.
    pub unverified: usize,
    /// Results that made-up steps have the keys of. Equal steps are told apart by their order, so these are left for
    /// real steps that come later.
    pub displaced: Vec<Value>,
    pub reasons: IndexMap<String, Reason>,
    pub precedent: Option<Precedent>,
    pub overflow: Option<Overflow>,
}

impl Tally {
    pub fn has_made_up_results(&self) -> bool {
        self.size.prompts > 0
    }

    pub fn note_reason(&mut self, why: &str, agent: String) {
        let new = || Reason { why: why.to_owned(), steps: 0, agents: Vec::new() };
        let reason = self.reasons.entry(why.to_owned()).or_insert_with(new);
        reason.steps += 1;
        reason.agents.extend((reason.steps <= NAMED_AGENTS).then_some(agent));
    }
}
