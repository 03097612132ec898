//! A caller's own way to run a step.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::Phase;
use crate::agents::validation::{self, Schema};
use crate::agents::{self, Activity, AttemptHandle, Task};
use crate::engine::{FailureCode, Fault, Usage};
use crate::plan::Plan;

/// Runs the steps of a [`Run`](super::Run), several at a time.
pub trait Backend: Send + Sync + 'static {
    /// Gives a step's result, which Ultra then checks against the phase's schema.
    ///
    /// The future is dropped if the step or the run is aborted. Ultra never calls this again by itself for one step.
    fn run(&self, step: Step<'_>) -> impl Future<Output = Result<Value, Failure>> + Send;
}

/// One agent's assignment.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    phase: Phase<'a>,
    prompt: &'a str,
    handle: &'a AttemptHandle,
}

/// Why a step has no result. The step is dropped, with this message and the failure code of the same name.
///
/// Five steps in a row that fail with `Auth` or `Transport` abort the run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// The provider refuses the account.
    Auth(String),
    /// The provider couldn't be reached. Another try may work.
    Transport(String),
    /// Anything that would happen again.
    Session(String),
}

impl<'a> Step<'a> {
    /// The phase that the step is of, with its model, tools and schema.
    pub fn phase(self) -> Phase<'a> {
        self.phase
    }

    /// The agent's first message.
    pub fn prompt(self) -> &'a str {
        self.prompt
    }

    /// Adds to what the step has used, whether it fails or not. Without it, the run's cost is unknown.
    pub fn count_tokens(self, input_tokens: u64, output_tokens: u64) {
        self.handle.report(Activity::Used(Usage { input_tokens, output_tokens, ..Usage::default() }));
    }
}

pub(super) struct Adapter<B> {
    backend: B,
    plan: Arc<Plan>,
    validators: Vec<Schema>,
}

impl<B> Adapter<B> {
    pub fn new(backend: B, plan: Arc<Plan>) -> anyhow::Result<Self> {
        let validators = plan.schemas.iter().map(Schema::new).collect::<Result<_, _>>()?;
        Ok(Self { backend, plan, validators })
    }
}

impl<B: Backend> agents::Backend for Adapter<B> {
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let phase = &self.plan[task.phase];
            let step = Step { phase: Phase { plan: &self.plan, phase }, prompt: &task.prompt.text, handle };
            handle.report(Activity::Asking);
            let result = tokio::select! {
                fault = handle.aborted() => return Err(fault),
                result = self.backend.run(step) => result.map_err(|failure| match failure {
                    Failure::Auth(message) => Fault::new(FailureCode::Auth, message),
                    Failure::Transport(message) => Fault::new(FailureCode::Transport, message),
                    Failure::Session(message) => Fault::new(FailureCode::Session, message),
                })?,
            };
            validation::check(&result.to_string(), phase.step.schema.map(|index| &self.validators[index]))
                .map_err(|why| Fault::new(FailureCode::Schema, format!("the result is invalid: {why}")))
        })
    }
}
