//! Ultra, a compiler and runtime for multi-agent workflows.
//!
//! The stable surface is the command line and its JSON, so this library offers only [`main`].
//!
//! ```text
//! text -> JSON with spans -> Spec -> Model -> Plan -> Engine <-> runner <-> agents -> aggregate
//! `--------- text --------´  `- compiler -´   plan    engine     `---- runtime ---´
//! ```
//!
//! `interface` reads a request, calls down and prints. docs/architecture.md gives the reasons.

mod app;
#[deny(clippy::disallowed_methods)]
mod compiler;
#[deny(clippy::disallowed_methods)]
mod engine;
mod interface;
#[deny(clippy::disallowed_methods)]
mod plan;
mod runtime;
#[deny(clippy::disallowed_methods)]
mod text;

pub use interface::main;

#[cfg(any(test, fuzzing))]
pub mod properties;
