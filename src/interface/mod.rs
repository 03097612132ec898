//! What people, scripts, editors and coding agents talk to. It reads a request, calls `service` and prints.
//! It holds no rule about what a workflow means, or how a run starts.

mod cli;
mod clients;
mod library;
mod lsp;
mod view;
mod watch;

pub use cli::main;
pub use library::{Agent, Backend, Diagnostic, Error, Failure, Outcome, Phase, Plan, Run, Step, compile};
