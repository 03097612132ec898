//! The user's own coding agents, in the place of a provider. Each has a folder, and a line in `registry`.
//!
//! An agent only answers: its own tools are off, it works in an empty folder, and Ultra serves it the step's tools. So the
//! session decides as on any model, and the history is Ultra's. An agent that is lost is started again, and told that history.

mod acp;
mod agent;
mod claude;
mod codex;
mod exchange;
mod gemini;
mod mcp;
mod opencode;
mod process;
mod recap;
pub mod registry;
mod served;
mod sign_in;

pub use agent::Account;
pub(super) use exchange::{Exchange, Partner};
pub use sign_in::SignedIn;
