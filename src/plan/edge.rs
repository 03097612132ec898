//! How a phase names another, and what it waits for.

use serde::{Deserialize, Serialize};

/// An index into [`Plan::phases`](super::Plan::phases).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PhaseId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    pub phase: PhaseId,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EdgeKind {
    /// It reads the earlier phase's results or failures, and waits for all of them.
    Data,
    /// It takes its items from the earlier phase while that still runs.
    Stream,
    /// It waits only because one of the two writes, or the earlier one is a builder.
    Order,
}
