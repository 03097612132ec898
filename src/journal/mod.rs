//! Stored runs. Each has a folder that only its owner can read, with a journal of its own, so no run can disturb
//! another. One process at a time drives a run and writes its journal; any number may read it.

mod attempt;
mod change;
mod columns;
#[cfg(feature = "temporal")]
mod copy;
mod database;
mod edits;
mod folder;
mod history;
mod lookup;
mod orders;
mod overview;
mod reader;
mod records;
mod send;
mod transcript;
mod writer;

pub use attempt::{Attempt, StepState};
pub use change::Change;
#[cfg(feature = "temporal")]
pub use copy::{LocalCopy, Place};
pub use edits::{EditRecord, FileChange, Undo, WorktreeRecord};
pub use folder::{Lock, RunFolder};
pub use history::Histories;
pub use orders::Order;
#[cfg(feature = "temporal")]
pub use orders::OrderTransport;
pub use overview::Overview;
pub use reader::Journal;
pub use records::{BatchRecord, Definition, RunHeader};
#[cfg(feature = "temporal")]
pub use transcript::Part;
pub use writer::{NewAttempt, Replica, Writer, WriterEvent};
