//! What a step's tools mean for the order of phases, and which ones a fan-out may share.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub const BUILT_IN: [&str; 7] = ["read", "grep", "find", "ls", "bash", "edit", "write"];
pub const READ_ONLY: [&str; 4] = ["read", "grep", "find", "ls"];
pub const BUILDER: [&str; 4] =
    ["search_dynamic_extensions", "create_dynamic_extension", "copy_dynamic_extension", "validate_dynamic_extension"];
/// The tool through which every step submits its result.
pub const OUTPUT: &str = "structured_output";
/// The tool through which a step with tools gives up.
pub const BLOCKED: &str = "report_blocked";
pub const MCP_PREFIX: &str = "mcp__";

/// What a phase may do to the working folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Pure,
    Reading,
    Writing,
}

impl Effect {
    /// In a fan-out that lacks isolation, `bash` is trusted to change nothing.
    pub fn of_tools<'a>(tools: impl Iterator<Item = &'a str>, lacks_isolation: bool, uses_extensions: bool) -> Self {
        let mut tools = tools.filter(|&tool| tool != OUTPUT).peekable();
        let reads = |tool: &str| READ_ONLY.contains(&tool) || tool == "bash" && lacks_isolation;
        if uses_extensions {
            Self::Writing
        } else if tools.peek().is_none() {
            Self::Pure
        } else if tools.all(reads) {
            Self::Reading
        } else {
            Self::Writing
        }
    }
}

/// Whether a fan-out without `writeIsolation` may list this tool. `allowlist` holds the names that settings add.
pub fn is_shareable(tool: &str, allowlist: &BTreeSet<String>) -> bool {
    READ_ONLY.contains(&tool) || tool == "bash" || tool == OUTPUT || allowlist.contains(tool)
}

/// Whether a call of this tool may change anything.
pub fn has_effects(tool: &str) -> bool {
    !READ_ONLY.contains(&tool) && ![OUTPUT, BLOCKED].contains(&tool)
}

/// Whether it is known which files a call of this tool has changed.
pub fn reports_its_changes(tool: &str) -> bool {
    READ_ONLY.contains(&tool) || ["edit", "write", OUTPUT, BLOCKED].contains(&tool)
}

/// How a step lists a tool of an MCP server. Providers allow no other signs in a name.
pub fn name_at_server(server: &str, tool: &str) -> String {
    format!("{MCP_PREFIX}{server}__{tool}")
        .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

pub fn is_of_server(tool: &str, server: &str) -> bool {
    tool.starts_with(&name_at_server(server, ""))
}
