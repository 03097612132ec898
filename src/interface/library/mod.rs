//! The public Rust API. Each item is a promise, so each wraps what is inside and shows little of it.

mod backend;
mod plan;
mod run;

pub use backend::{Backend, Failure, Step};
pub use plan::{Diagnostic, Phase, Plan, compile};
pub use run::Run;

/// Why a plan can't be read, or a run can't be stored or started. A step's failure is no such error.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);
