//! Output that stays within its limits.

use super::output::ToolOutput;
use crate::workspace::MAX_BYTES;

const MAX_PASSED_OVER: usize = 20;

pub(super) struct Listing {
    text: String,
    entries: usize,
    limit: usize,
    /// The limit that turned an entry away.
    stopped_by: Option<String>,
    /// What wasn't looked at, each with the reason.
    passed_over: Vec<String>,
}

impl Listing {
    pub fn new(limit: usize) -> Self {
        Self { text: String::new(), entries: 0, limit: limit.max(1), stopped_by: None, passed_over: Vec::new() }
    }

    /// Adds a line that counts against the limit. Gives `false` once there is no more room.
    pub fn add(&mut self, line: &str) -> bool {
        if self.entries == self.limit {
            self.stopped_by = Some(format!("{}; raise `limit` or narrow the search", self.limit));
        }
        self.entries += 1;
        self.add_uncounted(line)
    }

    pub fn add_uncounted(&mut self, line: &str) -> bool {
        if self.text.len() + line.len() >= MAX_BYTES {
            self.stopped_by.get_or_insert_with(|| "50 KB; narrow the search".to_owned());
        }
        if !self.is_full() {
            self.text.extend([line, "\n"]);
        }
        !self.is_full()
    }

    pub fn is_full(&self) -> bool {
        self.stopped_by.is_some()
    }

    pub fn pass_over(&mut self, what: String) {
        self.passed_over.push(what);
    }

    pub fn finish(self, if_empty: &str) -> ToolOutput {
        let mut text = match self.stopped_by {
            Some(limit) => format!("{}\n[There is more. Stopped at the limit of {limit}.]", self.text),
            None if self.text.is_empty() => if_empty.to_owned(),
            None => self.text,
        };
        for what in self.passed_over.iter().take(MAX_PASSED_OVER) {
            text += &format!("\n[Passed over {what}.]");
        }
        if let Some(more @ 1..) = self.passed_over.len().checked_sub(MAX_PASSED_OVER) {
            text += &format!("\n[Passed over {more} more; narrow the search to see them.]");
        }
        text.into()
    }
}
