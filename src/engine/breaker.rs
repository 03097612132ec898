//! Stops a run whose provider keeps refusing it, before the rest of the items are spent on the same failure.

use std::collections::HashMap;

use super::{FailureCode, Fault};

const LIMIT: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Breaker {
    failures_in_a_row: HashMap<String, usize>,
}

impl Breaker {
    /// Counts one ended step, and gives the reason to abort once there is one.
    pub fn record(&mut self, provider: &str, fault: Option<&Fault>) -> Option<String> {
        let Some(fault) = fault.filter(|fault| matches!(fault.code, FailureCode::Auth | FailureCode::Transport)) else {
            self.failures_in_a_row.remove(provider);
            return None;
        };
        let count = self.failures_in_a_row.entry(provider.to_owned()).or_default();
        *count += 1;
        (*count >= LIMIT).then(|| format!("{LIMIT} steps in a row failed on `{provider}`; the last: {}", fault.message))
    }
}
