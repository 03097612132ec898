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
mod survey;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use built_in::BuiltIn;
pub use model::Call;
pub use survey::Survey;

use super::keys;
use super::runner::{Activity, Control, Draft};
use crate::engine::eval::prompt::Prompt;
use crate::engine::{FailureCode, Fault};
use crate::plan::PhaseId;

pub trait Backend: Send + Sync {
    /// Runs one step. Its usage and its transcript go through `control` as they come.
    fn run<'a>(&'a self, task: Task, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>>;
}

pub struct Task {
    pub phase: PhaseId,
    pub prompt: Prompt,
    /// Unique in its run, but for a step that was cut off by its driver's death and is now asked for again.
    #[cfg_attr(not(feature = "temporal"), expect(dead_code, reason = "only a cluster needs it"))]
    pub name: String,
}

/// A bug in one step must not lose the results of the others.
pub async fn run(backend: &dyn Backend, task: Task, control: &Control) -> Result<Value, Fault> {
    let ended = AssertUnwindSafe(backend.run(task, control)).catch_unwind().await;
    let mut result =
        ended.unwrap_or_else(|_| Err(Fault::new(FailureCode::Session, "the step crashed; this is a bug in Ultra")))?;
    keys::redact_strings(&mut result);
    Ok(result)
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
