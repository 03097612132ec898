//! Drives the engine with tokio, for one invocation of a run: one task for each running step.
//!
//! An outcome is durable before the engine sees it, so nothing that depends on one is ever paid for twice.
//!
//! `invocation` has the loop. For each step, `recall` finds a stored outcome or says what the next attempt is, `step` sees
//! the step through its attempts, `attempt` makes one, and `recorder` stores what happens in it.

mod attempt;
mod attempt_files;
mod batches;
mod budget;
mod changed_files;
pub mod checkpoint;
mod commits;
mod conclude;
pub mod dry_run;
mod effects;
mod events;
mod files;
mod invocation;
mod landing;
mod ledger;
mod orders;
mod owners;
mod recall;
mod recheck;
mod recorder;
mod reuse;
mod state;
mod step;
mod stored;

pub use commits::branch_of;
pub use dry_run::DryRun;
pub use events::RunEvent;
pub use invocation::{Invocation, Retry};
#[cfg(feature = "temporal")]
pub use orders::BY_OPERATOR;
pub use reuse::Reuse;
pub use stored::StoredOutcomes;
