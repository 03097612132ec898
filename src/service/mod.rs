//! All that can be asked of Ultra, as types. It prints nothing, and parses nothing that was printed.
//!
//! ```text
//! RunRequest -> prepare -> PreparedRun -> drive -> Ending
//!                  `--------- Events --------´
//! ```

mod arguments;
mod background;
mod changes;
mod cluster;
mod columns;
mod diff;
mod drive;
mod dry_run;
mod ending;
mod events;
mod gate;
mod launch;
mod local;
mod locked;
pub mod models;
mod output;
mod own_backend;
mod prepare;
mod prune;
mod request;
mod resume;
mod rows;
pub mod score;
mod select;
mod undo;
mod workflow;

pub use background::BackgroundRun;
pub use changes::Changes;
#[cfg(not(feature = "temporal"))]
pub use cluster::NO_FEATURE;
#[cfg(feature = "temporal")]
pub use cluster::queue;
pub use cluster::{Access, Address, Placement, refresh_running};
pub use columns::names_in;
pub use drive::run;
pub use ending::{Ending, Exit, Refusal, Verdict};
pub use events::{Event, Reporter, Start};
pub use gate::Gate;
pub use locked::LockedRun;
pub use output::check_output;
pub use prepare::prepare;
pub use prune::prune;
pub use request::{NewRun, Output, Reruns, RunRequest, Work};
pub use rows::{Results, Row, RowState, Rows, fan_out};
pub use select::select;
pub use workflow::{Loaded, SpecFile, Workflow};
