//! Runs on a cluster. Temporal delivers work to workers, and the store holds all that is true of a run.
//!
//! ```text
//! submitter -> workflow -> driver (the usual Invocation) -> one activity for each step -> worker (the usual Backend)
//!     `------ follows the journal's segments ------´ `------ follows the step's chunks ------´
//! ```
//!
//! Segments and chunks are numbered and can only be created. So of two writers one loses, and knows it.

mod bucket;
mod checkout;
mod connection;
mod context;
mod dispatcher;
mod driver;
mod driver_state;
mod lander;
mod landings;
mod layout;
mod mirror;
mod mount;
mod revision;
mod serve;
mod step;
mod supervisor;
mod temporal;
mod worker;
mod worktrees;

pub use connection::{Cluster, Link, wait};
pub use layout::{Start, Submission};
pub use mirror::Mirror;
pub use revision::Revision;
pub use temporal::Role;
pub use worker::{Log, Worker};
