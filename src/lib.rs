//! Ultra, a compiler and runtime for multi-agent workflows.
//!
//! [`compile`] checks a spec and gives a [`Plan`], whose [`Phase`]s say what will happen. A [`Run`] takes the plan through
//! your own [`Backend`], and journals each step, so that none is paid for twice.
//!
//! ```
#![doc = include_str!("../examples/own_backend.rs")]
//! ```

// text -> JSON with spans -> Spec -> Model -> Plan -> Engine <-> runner <-> agents -> aggregate
// `--------- text --------´  `- compiler -´   plan    engine     `---- runtime ---´
//
// `interface` reads a request, calls down and prints. docs/architecture.md gives the reasons.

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

#[doc(hidden)]
pub use interface::main;
pub use interface::{Backend, Diagnostic, Error, Failure, Phase, Plan, Run, Step, compile};

#[cfg(any(test, fuzzing))]
pub mod properties;
