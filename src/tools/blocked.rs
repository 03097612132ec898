//! `report_blocked`: the way out for an agent that can't do its job. The session ends the step on it.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::ToolOutput;
use super::tool::{Arguments, Tool};
use crate::plan::tools::BLOCKED;
use crate::workspace::Workspace;

#[derive(Deserialize, JsonSchema)]
pub struct Blocked {
    /// What stops you, what you have done so far, and what would let the work go on.
    reason: String,
}

impl Blocked {
    pub fn tool() -> &'static Arc<Tool> {
        const DESCRIPTION: &str = "End your work with no result, because it can't be done: something is missing, \
                                   broken or not allowed. Call this rather than submit a result that isn't true.";
        static TOOL: LazyLock<Arc<Tool>> = LazyLock::new(|| Arc::new(Tool::new::<Blocked>(BLOCKED, DESCRIPTION)));
        &TOOL
    }
}

impl Arguments for Blocked {
    async fn run(self, _: &mut Workspace) -> Result<ToolOutput> {
        ensure!(!self.reason.trim().is_empty(), "`reason` is empty");
        Ok(self.reason.into())
    }
}
