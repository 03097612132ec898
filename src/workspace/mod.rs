//! The files and processes that one attempt may touch, and the checkpoints of those files.

mod changes;
pub mod checkpoint;
mod output_log;
mod processes;
mod sandbox;
pub mod shell;
mod state;
mod stdio_child;

pub use changes::{Changes, LeftFile, MAX_FILES, UNKNOWN, fingerprint};
pub use output_log::{MAX_BYTES, MAX_FILE_BYTES, MAX_LINES, OutputLog};
pub use processes::{RUN_MARK, end_orphans_of};
pub use sandbox::Sandbox;
pub use state::{Isolation, UNATTENDED, Workspace, locate};
pub use stdio_child::{Output, StdioChild};
