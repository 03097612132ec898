//! The trait through which a run has its attempts made.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use super::external::SignedIn;
use super::handle::AttemptHandle;
use super::log::Logged;
use crate::engine::eval::prompt::Prompt;
use crate::engine::{FailureCode, Fault};
use crate::models::{Attachment, OnPreparation};
use crate::plan::{PhaseId, Route};
use crate::project::{Folders, Job, RunOptions, Settings};
use crate::workspace::{Isolation, Sandbox, Workspace};

pub trait Backend: Send + Sync {
    /// Makes one attempt. Its usage and its transcript go through `handle` as they come.
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>>;

    /// Whether it can go on from a task's `log`. If not, its tasks have none.
    fn can_continue(&self, _route: &Route) -> bool {
        false
    }
}

/// What a back end is made from.
pub struct BackendSetup<'a> {
    pub job: &'a Job,
    pub options: &'a RunOptions,
    pub folders: &'a Folders,
    pub settings: &'a Settings,
    pub agents: &'a SignedIn,
    /// The phases of which no step will run, so that nothing need be there for them.
    pub finished: &'a [PhaseId],
    pub on_preparation: OnPreparation,
}

/// One attempt at one step.
pub struct Task {
    pub phase: PhaseId,
    /// One of those that the options have for the phase.
    pub route: Route,
    /// Where its tools work.
    pub working: PathBuf,
    pub isolation: Option<Isolation>,
    /// Only if its phase has a verify command.
    pub item: Option<String>,
    pub prompt: Prompt,
    /// The images that it names.
    pub attachments: Vec<Attachment>,
    /// What it had done when an earlier invocation was cut off.
    pub log: Vec<Logged>,
    /// Unique in its run, but for a step that was cut off by its driver's death and is now asked for again.
    #[cfg_attr(not(feature = "temporal"), expect(dead_code, reason = "only a cluster needs it"))]
    pub name: String,
}

impl Task {
    pub(super) fn workspace(&self, run_id: &str, sandbox: Option<Sandbox>) -> Workspace {
        let mut workspace = Workspace::new(self.working.clone(), run_id, sandbox);
        (workspace.isolation, workspace.item) = (self.isolation.clone(), self.item.clone());
        workspace
    }
}

/// A bug in one step must not lose the results of the others.
pub async fn run_task(backend: &dyn Backend, task: Task, handle: &AttemptHandle) -> Result<Value, Fault> {
    let ended = AssertUnwindSafe(backend.run(task, handle)).catch_unwind().await;
    handle.give_up_request();
    ended.unwrap_or_else(|_| Err(Fault::new(FailureCode::Session, "the step crashed; this is a bug in Ultra")))
}
