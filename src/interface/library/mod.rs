//! The public Rust API. Each item is a promise, so each wraps what is inside and shows little of it.

mod agent;
mod backend;
mod error;
mod plan;
mod run;

pub use agent::{Agent, Outcome};
pub use backend::{Backend, Failure, Step};
pub use error::Error;
pub use plan::{Diagnostic, Phase, Plan, compile};
pub use run::Run;
