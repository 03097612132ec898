//! What a step's attempts have done to the working folder, for an attempt that starts anew after them.

use std::collections::{BTreeMap, BTreeSet};

use crate::agents::{Entry, EntryKind};
use crate::engine::eval::prompt;
use crate::models::Call;
use crate::plan::tools::has_effects;

const MAX_LISTED: usize = 50;

#[derive(Default)]
pub(super) struct Effects {
    /// Each call that may have had one, and how it ended.
    calls: Vec<(String, &'static str)>,
    is_in_call: bool,
    /// Those that `edit` and `write` changed.
    pub files: BTreeSet<String>,
}

impl Effects {
    pub fn observe(&mut self, entry: &Entry) {
        match (entry.kind, &entry.tool, self.calls.last_mut()) {
            (EntryKind::Call, Some(tool), _) => {
                self.is_in_call = has_effects(tool);
                if self.is_in_call {
                    let call = Call { tool: tool.clone(), arguments: entry.text.clone() };
                    self.calls.push((call.headline(), " (it was interrupted, and may have had some of its effect)"));
                }
            }
            (EntryKind::Result, _, Some((_, end))) if self.is_in_call => *end = "",
            (EntryKind::Error, _, Some((_, end))) if self.is_in_call => *end = " (it failed)",
            _ => {}
        }
    }

    /// Which of the `changed` files it may have written. Each comes with whether it is known which step did.
    pub fn among(&self, changed: &BTreeMap<String, bool>) -> Vec<String> {
        let is_its = |(path, is_claimed): &(&String, &bool)| {
            self.files.contains(*path) || !**is_claimed && !self.calls.is_empty()
        };
        changed.iter().filter(is_its).map(|(path, _)| path.clone()).collect()
    }

    /// What to add to the first message. It is empty if nothing was done.
    pub fn note(&self) -> String {
        if self.calls.is_empty() && self.files.is_empty() {
            return String::new();
        }
        let mut note =
            "\n\nAn earlier attempt at this step has worked in your folder, and nothing that it did was undone. \
                        Check the state of things, so that you make no change twice."
                .to_owned();
        let files = self.files.iter().cloned().collect();
        let calls = self.calls.iter().map(|(call, end)| format!("{call}{end}")).collect();
        for (title, lines) in [("The files that it wrote", files), ("Its calls, but for those that only read", calls)] {
            note += &list(title, lines);
        }
        prompt::plain(&note)
    }
}

/// For an attempt that goes on.
pub(super) fn note_of_changed(files: &[String]) -> String {
    let note = "The run was stopped and has been resumed, and your work may have been undone meanwhile. \
                Check the state of things, and do again what is missing.";
    prompt::plain(&format!("{note}{}", list("The files that are no longer as they were left", files.to_vec())))
}

fn list(title: &str, mut lines: Vec<String>) -> String {
    let left_out = lines.drain(..lines.len().saturating_sub(MAX_LISTED)).len();
    let more = if left_out > 0 { format!(", after {left_out} more") } else { String::new() };
    let listed: String = lines.iter().map(|line| format!("\n- {}", line.replace('\n', " "))).collect();
    if listed.is_empty() { listed } else { format!("\n{title}{more}:{listed}") }
}
