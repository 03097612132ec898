//! A journaled run, on a back end of the caller's.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};

use super::backend::Adapter;
use super::error::finish;
use super::{Backend, Error, Plan};
use crate::engine::Args;
use crate::journal::RunFolder;
use crate::project::RunOptions;
use crate::service::{BackgroundRun, LockedRun, Reruns};

/// A run with a journal, which no other process can drive while this value lives.
#[derive(Debug)]
pub struct Run {
    locked: LockedRun,
    concurrency: Option<NonZeroUsize>,
    reruns: Reruns,
}

impl Run {
    /// Stores a new run in a folder of its own, inside `runs`. `args` is an object with the workflow's arguments.
    ///
    /// If `runs` is the `runs` folder of ULTRA_HOME, then `ultra show`, `watch` and `abort` work on it.
    ///
    /// # Errors
    ///
    /// If the arguments don't fit the plan, or the run can't be stored.
    pub fn create(runs: impl AsRef<Path>, plan: &Plan, args: &Value) -> Result<Self, Error> {
        let args = args.as_object().map(Args::new).context("`args` must be an object");
        args.and_then(|args| LockedRun::create(runs.as_ref(), plan.inner.clone(), args)).map(Self::of).map_err(Error)
    }

    /// Opens a stored run, to go on with it. Of the steps that have ended, only those that failed with `Auth` run again.
    ///
    /// # Errors
    ///
    /// If there is no such run, or something else drives it.
    pub fn open(runs: impl AsRef<Path>, id: &str) -> Result<Self, Error> {
        let runs = runs.as_ref();
        let folder = RunFolder::at(runs, id).with_context(|| format!("{} has no run {id}", runs.display()));
        folder.and_then(LockedRun::open).map(Self::of).map_err(Error)
    }

    /// What [`Self::open`] takes.
    pub fn id(&self) -> &str {
        &self.locked.folder.id
    }

    /// Sets the most steps that run at once. It is 8 at first, and then stays as it was last set.
    #[must_use]
    pub fn concurrency(self, steps: NonZeroUsize) -> Self {
        Self { concurrency: Some(steps), ..self }
    }

    /// Has the dropped steps run again, and then each later step whose prompt that changes.
    #[must_use]
    pub fn retry_dropped(mut self) -> Self {
        self.reruns.retry_dropped = true;
        self
    }

    /// Runs the plan to its end, and gives the aggregate that `ultra run --format json` prints.
    ///
    /// It needs a tokio runtime. Dropping the future aborts the run, which then lets go of its folder shortly after.
    ///
    /// # Errors
    ///
    /// Only if no step has started. The aggregate's `executionStatus` says how the run went.
    pub async fn drive(self, backend: impl Backend) -> Result<Value, Error> {
        let Self { locked, concurrency, reruns } = self;
        let options = RunOptions { concurrency, ..RunOptions::default() };
        let prepare =
            async move || Ok(locked.prepare(&options, &reruns, |plan| Ok(Arc::new(Adapter::new(backend, plan)?)))?);
        Ok(json!(finish(BackgroundRun::start(prepare)).await?.0))
    }

    fn of(locked: LockedRun) -> Self {
        Self { locked, concurrency: None, reruns: Reruns::default() }
    }
}
