//! What runs a step: the [`Backend`] trait, the session that decides, the built-in agent, the user's coding agents, and Pi.
//!
//! A back end makes one attempt, knows nothing of the runner, and always ends the attempt with an outcome, also when it is cancelled.

mod acceptance;
mod backend;
mod built_in;
mod chat;
mod chosen;
mod context;
mod conversation;
mod events;
pub mod external;
mod handle;
pub mod instructions;
mod limits;
pub mod log;
mod operation;
mod pacing;
pub mod pi;
mod retry;
mod session;
mod transcript;
pub mod validation;
pub mod verify;

pub use backend::{Backend, BackendSetup, Task, run_task};
#[cfg(feature = "temporal")]
pub use built_in::BuiltIn;
pub use chosen::ChosenBackend;
#[cfg(test)]
pub use conversation::Conversation;
pub use events::{Activity, AttemptEvent, keep_end_of_draft};
pub use handle::{AttemptHandle, Supervisor};
#[cfg(test)]
pub use limits::SessionLimits;
pub use operation::{Landing, Operation};
#[cfg(test)]
pub use session::run as run_session;
pub use transcript::{Entry, EntryKind};
