//! What runs a step: the [`Backend`] trait, and the built-in agent with its models.
//!
//! A back end never reruns a step, and always ends it with an outcome, also when it is cancelled.

mod built_in;
#[cfg(feature = "local")]
mod local;
mod model;
pub mod provider;
mod retry;
mod session;
mod submission;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub use built_in::BuiltIn;

use super::runner::Observer;
use crate::engine::{AgentId, Assignment, Outcome, Usage};

pub trait Backend: Send + Sync {
    fn run(&self, assignment: Assignment, control: Control) -> BoxFuture<'_, Outcome>;
}

/// A step's line to the run.
#[derive(Clone)]
pub struct Control {
    agent: AgentId,
    cancel: CancellationToken,
    observer: Arc<dyn Observer>,
}

/// What an agent is doing now.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Asking,
    Thinking,
    Writing,
    /// A tool's name and its main argument.
    Calling(String),
    /// A request failed, and will be sent again.
    Retrying {
        after: Duration,
        cause: String,
    },
    /// The provider has asked all steps to wait.
    Held,
    Used(Usage),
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

impl Control {
    pub fn new(agent: AgentId, cancel: CancellationToken, observer: Arc<dyn Observer>) -> Self {
        Self { agent, cancel, observer }
    }

    pub fn report(&self, activity: Activity) {
        self.observer.activity(self.agent, activity);
    }

    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }
}
