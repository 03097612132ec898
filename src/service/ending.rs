//! How a request ends, and the exit status for that.

use crate::engine::Aggregate;
use crate::text::Checked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    InvalidSpec = 1,
    /// Wrong usage, inputs or set-up.
    Refused = 2,
    Incomplete = 3,
    GateFailed = 4,
    Aborted = 130,
}

/// Why no agent has started.
pub enum Refusal {
    InvalidSpec(Box<Checked>),
    Other(anyhow::Error),
}

#[cfg_attr(not(feature = "temporal"), expect(dead_code, reason = "only a run on a cluster can be left"))]
pub enum Ending {
    Ended(Box<Aggregate>, Verdict),
    /// It was stopped before it began.
    Interrupted,
    /// The run with this id was handed to a cluster, and isn't followed.
    Detached(String),
    /// It is no longer followed, and its cluster goes on with it, or with its abort.
    Left {
        id: String,
        is_aborted: bool,
    },
}

pub struct Verdict {
    pub exit: Exit,
    /// Why the gate fails the run, if it does.
    pub reason: Option<String>,
}

impl Refusal {
    pub fn exit(&self) -> Exit {
        match self {
            Self::InvalidSpec(_) => Exit::InvalidSpec,
            Self::Other(_) => Exit::Refused,
        }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}
