//! Ultra, a compiler and runtime for multi-agent workflows.
//!
//! [`compile`] checks a spec and gives a [`Plan`], whose [`Phase`]s say what will happen. An [`Agent`] runs the plan as
//! `ultra run` does, and a [`Run`] takes it through your own [`Backend`]. Both journal each step, so none is paid for twice.
//!
//! ```
#![doc = include_str!("../examples/own_backend.rs")]
//! ```

#![cfg_attr(fuzzing, allow(unused, reason = "the fuzzer leaves out the callers of the pure folders"))]

// docs/architecture.md follows one run through these folders.

#[cfg(not(fuzzing))]
mod agents;
#[cfg(not(fuzzing))]
mod app;
#[cfg(feature = "temporal")]
mod cluster;
#[deny(clippy::disallowed_methods)]
mod compiler;
#[deny(clippy::disallowed_methods)]
mod engine;
#[cfg(not(fuzzing))]
mod interface;
#[cfg(not(fuzzing))]
mod journal;
#[cfg(not(fuzzing))]
mod models;
#[deny(clippy::disallowed_methods)]
mod plan;
#[cfg(not(fuzzing))]
mod project;
#[cfg(not(fuzzing))]
mod runner;
#[cfg(not(fuzzing))]
mod service;
#[cfg(not(fuzzing))]
mod system;
#[deny(clippy::disallowed_methods)]
mod text;
#[cfg(not(fuzzing))]
mod tools;
#[cfg(not(fuzzing))]
mod workspace;

#[cfg(not(fuzzing))]
#[doc(hidden)]
pub use interface::main;
#[cfg(not(fuzzing))]
pub use interface::{Agent, Backend, Diagnostic, Error, Failure, Outcome, Phase, Plan, Run, Step, compile};

#[cfg(any(test, fuzzing))]
pub mod properties;
