//! One attempt at one step, as the journal has it.

use std::fmt;

use crate::engine::{AgentId, FailureCode, Key, Usage};

#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: usize,
    /// The last one that it ran in.
    pub invocation: usize,
    pub agent: AgentId,
    pub key: Key,
    pub definition: usize,
    pub summary: String,
    pub why: Option<String>,
    pub state: StepState,
    pub stands: bool,
    pub is_reused: bool,
    /// The attempt that has the transcript and the usage.
    pub original: usize,
    pub started: i64,
    pub ended: Option<i64>,
    pub doing: Option<String>,
    pub draft: Option<String>,
    pub(super) usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepState {
    Running,
    Done,
    Dropped(FailureCode),
    /// Its process died.
    CutOff,
    /// It has ended, but an earlier step has run again since, so its outcome is no part of the run as it stands.
    Superseded,
    /// `ultra undo` has taken its changes back.
    Undone,
}

impl Attempt {
    /// Whether a later invocation may go on with it: it hasn't ended, or only for a cause outside its work.
    pub fn may_go_on(&self) -> bool {
        self.was_cut_off() || matches!(self.state, StepState::Dropped(FailureCode::Auth | FailureCode::Transport))
    }

    pub fn was_cut_off(&self) -> bool {
        self.ended.is_none() && self.state != StepState::Undone
            || self.state == StepState::Dropped(FailureCode::Aborted)
    }
}

impl fmt::Display for Attempt {
    /// Its state, in a word or two.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.state {
            StepState::Running => out.write_str("running"),
            StepState::Done => out.write_str(if self.is_reused { "reused" } else { "done" }),
            StepState::Dropped(code) => write!(out, "dropped[{code}]"),
            StepState::CutOff => out.write_str("cut off"),
            StepState::Undone => out.write_str("undone"),
            StepState::Superseded => out.write_str("superseded"),
        }
    }
}
