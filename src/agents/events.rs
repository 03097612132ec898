//! What an attempt reports while it runs. A cluster stores these, so no field may change.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::transcript::Entry;
use crate::engine::Usage;
use crate::models::Draft;
use crate::plan::Route;
use crate::workspace::checkpoint::Edit;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AttemptEvent {
    Activity(Activity),
    Draft(Draft, String),
    Entry(Entry),
    Wrote(PathBuf),
    /// On a cluster: its changes have landed, or else they are what differs between these two trees.
    Landed(Vec<Edit>),
    Left {
        base: String,
        tree: String,
    },
    /// A reply had begun, and its request has failed.
    ReplyBroke,
    /// The model that a worker runs the step on. A driver that took over may have meant another.
    Route(Route),
    Warning(String),
    /// Why the whole run can't go on.
    AbortRun(String),
}

/// What an agent is doing now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Activity {
    Asking,
    Thinking,
    Writing,
    /// A tool's name and its main argument.
    Calling(String),
    /// A request failed, and will be sent again.
    Retrying {
        after: Duration,
        cause: String,
    },
    /// It waits behind other steps.
    Held,
    Batched,
    /// What it waits for, and with it the steps behind it.
    Waiting(String),
    /// It has got this from the operator.
    Steered(String),
    Used(Usage),
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Asking => write!(out, "asking"),
            Self::Thinking => write!(out, "thinking"),
            Self::Writing => write!(out, "writing"),
            Self::Calling(call) => write!(out, "{call}"),
            Self::Retrying { after: Duration::ZERO, cause } => write!(out, "retrying: {cause}"),
            Self::Retrying { after, cause } => write!(out, "retrying in {:.1}s: {cause}", after.as_secs_f64()),
            Self::Held => write!(out, "waiting for its turn"),
            Self::Batched => write!(out, "waiting for its batch"),
            Self::Waiting(what) => write!(out, "waiting for {what}"),
            Self::Steered(text) => write!(out, "steered: {text}"),
            Self::Used(usage) => write!(out, "used {} tokens", usage.total()),
        }
    }
}

/// Of the reply that is coming in, watchers see only the end.
pub fn keep_end_of_draft(draft: &mut String) {
    const BYTES: usize = 2000;
    draft.drain(..draft.ceil_char_boundary(draft.len().saturating_sub(BYTES)));
}
