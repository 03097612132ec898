//! What the engine is told, and what it asks for.

use serde::{Deserialize, Serialize};

use super::assignment::{AgentId, Assignment};
use super::outcome::{FailureCode, Outcome, Usage};
use crate::plan::PhaseId;

#[derive(Debug)]
pub enum Event {
    Ended(AgentId, Outcome, Origin),
    /// The step won't run now. It frees its slot, and all that depends on it keeps waiting.
    Withdrawn(AgentId),
    Abort(String),
}

/// Where an outcome comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Ran,
    /// An earlier invocation of this run.
    Stored,
    /// Another run.
    Reused,
}

#[derive(Debug)]
pub enum Command {
    /// Run this step, and answer with `Ended` or `Withdrawn`.
    Start(Assignment),
    /// Stop every running step. Each still answers with `Ended`.
    CancelAll,
    /// These steps made the run abort, so their failures must not stand when it is resumed.
    Forget(Vec<AgentId>),
    /// Nothing to do, but worth showing.
    Tell(News),
    /// Nothing runs, and nothing more will start.
    Finish,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum News {
    /// A phase has this many items so far, and the limit has left out some more.
    Items {
        phase: PhaseId,
        count: usize,
        left_out: usize,
        more_to_come: bool,
    },
    StepEnded {
        agent: AgentId,
        summary: String,
        /// Its code and its message.
        failure: Option<(FailureCode, String)>,
        usage: Usage,
        origin: Origin,
    },
    PhaseEnded(PhaseId),
}
