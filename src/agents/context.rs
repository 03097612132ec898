//! Makes room in a conversation that has outgrown its model's context, by taking old tool output out of it.

use crate::models::{Call, History};
use crate::plan::tools::{OUTPUT, has_effects};
use crate::tools::ToolOutput;

/// An output that is shorter would save too little.
const SHORTEST_BYTES: usize = 400;

/// The outputs of a conversation's calls, in order.
#[derive(Default)]
pub(super) struct Outputs {
    all: Vec<Output>,
    /// The first of those that answer the last reply.
    newest: usize,
}

struct Output {
    headline: String,
    has_effects: bool,
    /// Zero once it is taken out, and if it is too short for that.
    bytes: usize,
}

impl Outputs {
    pub fn start_turn(&mut self) {
        self.newest = self.all.len();
    }

    pub fn push(&mut self, call: &Call, output: &ToolOutput) {
        let bytes = History::bytes_of(output);
        let bytes = if bytes < SHORTEST_BYTES || call.tool == OUTPUT { 0 } else { bytes };
        self.all.push(Output { headline: call.headline(), has_effects: has_effects(&call.tool), bytes });
    }

    /// Takes the older half out, by size, and gives the index of each with the note that stands in for it.
    ///
    /// Those of the last reply go only once no others are left, and the very last one never does.
    pub fn shrink(&mut self) -> Vec<(usize, String)> {
        let has_older = self.all[..self.newest].iter().any(|output| output.bytes > 0);
        let end = if has_older { self.newest } else { self.all.len().saturating_sub(1) };
        let mut wanted = self.all[..end].iter().map(|output| output.bytes).sum::<usize>().div_ceil(2);
        let mut notes = Vec::new();
        for (index, output) in self.all[..end].iter_mut().enumerate().filter(|(_, output)| output.bytes > 0) {
            if wanted == 0 {
                break;
            }
            wanted = wanted.saturating_sub(std::mem::take(&mut output.bytes));
            let how = if output.has_effects {
                "The call did run; repeat it only if that does no harm"
            } else {
                "Repeat the call"
            };
            let note =
                format!("[The output of `{}` was removed to make room. {how}, if you need it.]", output.headline);
            notes.push((index, note));
        }
        notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_half_goes_first_and_the_last_output_never() {
        let mut outputs = Outputs::default();
        for turn in [&[1000, 10][..], &[1000], &[1000], &[1000], &[1000, 1000]] {
            outputs.start_turn();
            for &bytes in turn {
                outputs.push(&Call { tool: "read".into(), arguments: "{}".into() }, &"x".repeat(bytes).into());
            }
        }
        let rounds = [(); 5].map(|()| outputs.shrink().into_iter().map(|(index, _)| index).collect::<Vec<_>>());
        assert_eq!(rounds, [&[0, 2][..], &[3], &[4], &[5], &[]]);
    }
}
