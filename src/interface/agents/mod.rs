//! Ultra inside a coding agent: the Pi extension and the MCP server, and what the two share.

mod delegate;
pub mod guide;
pub mod mcp;
pub mod pi;
mod requests;

pub use delegate::Delegate;
