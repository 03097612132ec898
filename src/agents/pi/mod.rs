//! The back end on which each step is a Pi process, with the user's own logins, models and extensions.
//!
//! Pi sends the requests and runs its extensions' tools. The session that decides is the built-in agent's, so a result, a reminder
//! or a failure means the same on both.

mod backend;
mod builder;
mod child;
mod conversation;
pub mod flags;
mod installation;
mod launcher;
mod preflight;
mod protocol;
mod setup;
mod startup;

pub use backend::Pi;
pub use installation::{Extension, Installation};
pub use launcher::version;
pub use protocol::PiTool;
