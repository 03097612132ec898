//! Ultra inside a coding agent: the Pi extension and the MCP server, and what the two share.

pub mod guide;
pub mod mcp;
pub mod pi;
mod requests;
mod session;

pub use session::Session;
