//! What the steps of one phase work with on Pi.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::protocol::Declaration;
use crate::agents::limits::SessionLimits;
use crate::models::OutputTool;
use crate::plan::tools::{MCP_PREFIX, OUTPUT};
use crate::plan::{Phase, Route};
use crate::project::Published;
use crate::tools::Tool;

pub(super) const CONTRACT: &str = include_str!("../../../docs/builder-contract.md");

/// What the attempts of one phase work with, on one route.
pub(super) struct PhaseSetup {
    pub phase: Phase,
    pub limits: SessionLimits,
    pub route: Route,
    /// The provider to register, for a `compat/` model.
    pub compat: Option<Value>,
    pub instructions: String,
    pub output: OutputTool,
    /// Cleared for the whole phase once the provider turns the strict schema down.
    pub is_strict: AtomicBool,
    /// Those of the MCP servers in Ultra's own settings.
    pub remote_tools: Vec<Arc<Tool>>,
    /// The versions of its dynamic extensions that its first step got. The rest of this invocation gets the same.
    pub pinned: Arc<Mutex<Option<Vec<Published>>>>,
}

impl PhaseSetup {
    pub fn output_tool(&self, strict: bool) -> Declaration {
        let (description, parameters) = self.output.declaration(strict);
        Declaration { strict, ..Declaration::new(OUTPUT, description, parameters.clone()) }
    }

    /// Each child would otherwise connect to all of Pi's MCP servers.
    pub fn needs_mcp(&self) -> bool {
        let is_of_pi =
            |name: &String| name.starts_with(MCP_PREFIX) && self.remote_tools.iter().all(|it| it.name != *name);
        self.phase.step.is_builder() || self.phase.step.tools.iter().any(is_of_pi)
    }
}
