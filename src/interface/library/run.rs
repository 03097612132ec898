//! A journaled run, on the same runner as the command's.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::backend::Adapter;
use super::{Backend, Error, Plan};
use crate::engine::Args;
use crate::plan::{Phase, Route};
use crate::runtime::runner::{Archive, Notice, Observer, Sitting};
use crate::runtime::store::{Job, Lock, RunFolder, RunOptions, Seed};
use crate::runtime::{ContextFiles, Settings};

/// What the aggregate and the journal name as the model, since only the back end knows the real one.
const MODEL: &str = "custom/model";

/// A run with a journal, which no other process can drive while this value lives.
#[derive(Debug)]
pub struct Run {
    folder: RunFolder,
    lock: Lock,
    concurrency: Option<NonZeroUsize>,
    retry_dropped: bool,
}

struct Nobody;

impl Run {
    /// Stores a new run in a folder of its own, inside `runs`. `args` is an object with the workflow's arguments.
    ///
    /// If `runs` is the `runs` folder of ULTRA_HOME, then `ultra show`, `watch` and `abort` work on it.
    ///
    /// # Errors
    ///
    /// If the arguments don't fit the plan, or the run can't be stored.
    pub fn create(runs: impl AsRef<Path>, plan: &Plan, args: &Value) -> Result<Self, Error> {
        let create = || {
            let (plan, args) = (plan.inner.clone(), Args::new(args.as_object().context("`args` must be an object")?));
            args.check(&plan)?;
            let route = |phase: &Phase| Route { model: String::new(), thinking_level: phase.step.thinking_level };
            let routes = plan.phases.iter().map(route).collect();
            let options = RunOptions { session_model: MODEL.to_owned(), routes, ..RunOptions::default() };
            let job = Job { plan, args, working: std::env::current_dir()?, context_files: ContextFiles::default() };
            RunFolder::plant(runs.as_ref(), &RunFolder::new_id(), &Seed::of(&job, &options)?, None)
        };
        create().map(Self::of).map_err(Error)
    }

    /// Opens a stored run, to go on with it. No step that has ended runs again.
    ///
    /// # Errors
    ///
    /// If there is no such run, or something else drives it.
    pub fn open(runs: impl AsRef<Path>, id: &str) -> Result<Self, Error> {
        let open = |runs: &Path| {
            let folder = RunFolder::at(runs, id).with_context(|| format!("{} has no run {id}", runs.display()))?;
            ensure!(folder.link().is_none(), "run {id} is on a cluster");
            let lock = folder.lock()?.with_context(|| format!("something else drives run {id}"))?;
            Ok((folder, lock))
        };
        open(runs.as_ref()).map(Self::of).map_err(Error)
    }

    /// What [`Self::open`] takes.
    pub fn id(&self) -> &str {
        &self.folder.id
    }

    /// Sets the most steps that run at once. It is 8 at first, and then stays as it was last set.
    #[must_use]
    pub fn concurrency(self, steps: NonZeroUsize) -> Self {
        Self { concurrency: Some(steps), ..self }
    }

    /// Has the dropped steps run again, and then each later step whose prompt that changes.
    #[must_use]
    pub fn retry_dropped(self) -> Self {
        Self { retry_dropped: true, ..self }
    }

    /// Runs the plan to its end, and gives the aggregate that `ultra run --format json` prints.
    ///
    /// It needs a tokio runtime. Dropping the future aborts the run, which then lets go of its folder shortly after.
    ///
    /// # Errors
    ///
    /// Only if no step has started. The aggregate's `executionStatus` says how the run went.
    pub async fn drive(self, backend: impl Backend) -> Result<Value, Error> {
        let is_dropped = CancellationToken::new();
        let _abort_when_dropped = is_dropped.clone().drop_guard();
        // A sitting reads SQLite between its waits, so it gets a thread.
        let driven = tokio::task::spawn_blocking(move || Handle::current().block_on(self.sit(backend, is_dropped)));
        driven.await.context("the run crashed").flatten().map_err(Error)
    }

    fn of((folder, lock): (RunFolder, Lock)) -> Self {
        Self { folder, lock, concurrency: None, retry_dropped: false }
    }

    async fn sit(self, backend: impl Backend, is_dropped: CancellationToken) -> anyhow::Result<Value> {
        let Self { folder, lock: _lock, concurrency, retry_dropped } = self;
        let archive = Archive::open(folder)?;
        archive.journal.verify()?;
        let (job, mut options) = (archive.journal.job()?, archive.overview.options.clone());
        options.concurrency = concurrency.map(NonZeroUsize::get).or(options.concurrency);
        let engine = job.engine(&options, Settings::default().concurrency)?;
        let backend = Arc::new(Adapter::new(backend, job.plan.clone())?);
        let sitting = Sitting { job, options, engine, backend, archive, reuse: None, retry_dropped, replica: None };
        let stop = async {
            is_dropped.cancelled().await;
            "stopped by its caller".to_owned()
        };
        Ok(serde_json::to_value(sitting.drive(Arc::new(Nobody), stop).await?)?)
    }
}

impl Observer for Nobody {
    fn notice(&self, _: &Notice) {}
}
