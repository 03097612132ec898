//! What runs a step: the [`Backend`] trait, the built-in agent with its models, and Pi.
//!
//! A back end never reruns a step, and always ends it with an outcome, also when it is cancelled.

mod briefing;
mod built_in;
#[cfg(feature = "local")]
mod local;
mod model;
pub mod pi;
pub mod provider;
mod retry;
mod session;
pub mod submission;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use built_in::BuiltIn;
pub use model::Call;

use super::runner::{Activity, Control, Draft};
use crate::engine::Fault;
use crate::plan::PhaseId;

pub trait Backend: Send + Sync {
    /// Runs one step of this phase. Its usage and its transcript go through `control` as they come.
    fn run<'a>(&'a self, phase: PhaseId, prompt: String, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum BackendName {
    /// Ultra's own agent
    #[default]
    BuiltIn,
    /// A Pi process for each step, with your logins, models and extensions
    Pi,
}

/// How the work before a run goes, such as a download.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "local"), expect(dead_code, reason = "only the embedded model needs preparing"))]
pub enum Preparation {
    Started { what: String, total_bytes: Option<u64> },
    Advanced { bytes: u64 },
    Ended,
}

pub type OnPreparation = Arc<dyn Fn(Preparation) + Send + Sync>;
