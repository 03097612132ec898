//! The built-in tools, one file each, and those of MCP servers.
//!
//! What goes wrong in a tool is a result that the agent reads, never a failure.

mod bash;
mod blocked;
mod edit;
mod find;
mod grep;
mod image;
mod listing;
mod ls;
pub mod mcp;
mod output;
mod read;
mod text_file;
mod tool;
mod write;

use std::sync::{Arc, LazyLock};

pub use blocked::Blocked;
pub use image::Image;
pub use mcp::Server;
pub use output::ToolOutput;
pub use tool::{Tool, parameters};

pub fn built_in() -> &'static [Arc<Tool>] {
    static TOOLS: LazyLock<[Arc<Tool>; 7]> = LazyLock::new(|| {
        [read::tool, grep::tool, find::tool, ls::tool, bash::tool, edit::tool, write::tool].map(|it| Arc::new(it()))
    });
    &*TOOLS
}

pub fn named(name: &str) -> Option<&'static Tool> {
    built_in().iter().map(Arc::as_ref).find(|tool| tool.name == name)
}
