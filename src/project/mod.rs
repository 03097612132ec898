//! What a run is given: folders, settings, options, saved workflows, context files and input files. It starts nothing.

mod config;
mod context_files;
pub mod extensions;
mod folders;
pub mod inputs;
mod job;
mod mcp_server;
mod options;
mod prices;
mod settings;
mod settings_file;
pub mod workflows;

pub use config::Config;
pub use context_files::ContextFiles;
pub use extensions::{Bundle, Catalog, ENTRY_POINT, FlagKind, FlagSpec, Published};
pub use folders::Folders;
pub use job::Job;
pub use mcp_server::{ServerConfig, expand};
pub use options::{OutsideChange, Redo, RunOptions, Verification, duration};
pub use prices::{Price, Prices};
pub use settings::{Caps, Settings, may_be_stored};
pub use settings_file::{BackendName, ServiceTier};
