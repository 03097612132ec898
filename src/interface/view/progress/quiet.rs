//! Keeps the log of a long phase short: a line every so often, and one for the first of each kind of trouble.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::interface::view::causes::likeness;

/// The gap grows with the phase's age, so that a night's log stays short too.
const LEAST_GAP: Duration = Duration::from_secs(10);
const MOST_GAP: Duration = Duration::from_secs(300);
const MAX_CAUSES: usize = 10;

#[derive(Default)]
pub(super) struct Quiet {
    last_line: Option<Instant>,
    causes: HashSet<String>,
}

impl Quiet {
    pub fn is_line_due(&mut self, started: Instant) -> bool {
        let is_due = self.last_line.unwrap_or(started).elapsed() >= (started.elapsed() / 10).clamp(LEAST_GAP, MOST_GAP);
        if is_due {
            self.last_line = Some(Instant::now());
        }
        is_due
    }

    pub fn is_new(&mut self, cause: &str) -> bool {
        self.causes.len() < MAX_CAUSES && self.causes.insert(likeness(cause))
    }
}
