//! Stops a run whose provider keeps refusing it, before the rest of the items are spent on the same failure.

use std::collections::HashMap;

use super::assignment::AgentId;
use super::{Fault, Health};

const LIMIT: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Breaker {
    providers: HashMap<String, Streak>,
    /// How many steps have ended. It serves as a clock.
    pub ended: usize,
}

#[derive(Debug, Default)]
struct Streak {
    in_a_row: usize,
    /// The failures, each with its time, that no step has shown to be over. One that began before them shows nothing.
    suspects: Vec<(usize, AgentId)>,
}

impl Breaker {
    /// Counts a step that began at the time `started`. Gives the reason to abort once there is one, with the steps
    /// that are to blame. A step that fails in the same way after that is to blame too.
    pub fn record(
        &mut self,
        provider: &str,
        agent: AgentId,
        started: usize,
        fault: Option<&Fault>,
    ) -> Option<(String, Vec<AgentId>)> {
        self.ended += 1;
        let streak = self.providers.entry(provider.to_owned()).or_default();
        let health = fault.map_or(Health::Answering, |fault| fault.provider);
        let Some(fault) = fault.filter(|_| health == Health::Failing) else {
            if health == Health::Answering && streak.in_a_row < LIMIT {
                streak.in_a_row = 0;
                streak.suspects.retain(|&(failed, _)| failed > started);
            }
            return None;
        };
        streak.in_a_row += 1;
        streak.suspects.push((self.ended, agent));
        let reason = || format!("{LIMIT} steps in a row failed on `{provider}`; the last: {}", fault.message);
        (streak.in_a_row >= LIMIT).then(|| (reason(), streak.suspects.drain(..).map(|(_, agent)| agent).collect()))
    }
}
