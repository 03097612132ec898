//! What the checker knows of the settings.

use std::collections::BTreeSet;

use crate::plan::Tiers;

/// The settings that decide what a spec may say.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub tiers: Tiers,
    /// The tools that settings add to those that a fan-out may share.
    pub fanout_allowlist: BTreeSet<String>,
    /// The names of MCP servers. Only a running one can say which tools it has.
    pub mcp_servers: Vec<String>,
    /// Whether the back end has extensions, whose tools only it can name.
    pub has_extensions: bool,
}
