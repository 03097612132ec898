//! What people, scripts, editors and coding agents talk to. It reads a request, calls down and prints; it decides nothing about
//! what a workflow means.

mod agents;
mod cli;
mod library;
mod lsp;
mod view;
mod watch;

pub use cli::main;
pub use library::{Backend, Diagnostic, Error, Failure, Phase, Plan, Run, Step, compile};

use crate::compiler::Context;
use crate::runtime::Settings;
use crate::runtime::agent::BackendName;

fn context_of(settings: &Settings) -> Context {
    Context {
        tiers: settings.tiers.clone(),
        fanout_allowlist: settings.fanout_allowlist.clone(),
        mcp_servers: settings.mcp_servers.keys().cloned().collect(),
        has_extensions: settings.backend == BackendName::Pi,
    }
}
