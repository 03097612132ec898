//! A run on a back end that the library's caller brings.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::drive::{Mode, PreparedRun};
use super::gate::Gate;
use super::local::LocalRun;
use super::locked::LockedRun;
use super::request::Reruns;
use crate::agents::Backend;
use crate::engine::Args;
use crate::journal::{RunFolder, RunHeader};
use crate::plan::{Phase, Plan, Route};
use crate::project::{ContextFiles, Job, RunOptions, Settings};
use crate::runner::{Invocation, Retry};

/// What the aggregate and the journal name as the model of a caller's back end, which alone knows the real one.
const CUSTOM_MODEL: &str = "custom/model";

impl LockedRun {
    pub fn create(runs: &Path, plan: Arc<Plan>, args: Args) -> Result<Self> {
        args.check(&plan)?;
        let route = |phase: &Phase| Route { model: String::new(), thinking_level: phase.step.thinking_level };
        let routes = plan.phases.iter().map(route).collect();
        let options = RunOptions { model: Some(CUSTOM_MODEL.to_owned()), routes, ..RunOptions::default() };
        let job = Job { plan, args, working: std::env::current_dir()?, context_files: ContextFiles::default() };
        let (folder, lock) = RunFolder::create_in(runs, &RunFolder::new_id(), &RunHeader::of(&job, &options)?, None)?;
        Ok(Self { folder, lock })
    }

    /// It reads no settings, since the back end has its own models and tools.
    pub fn prepare(
        self,
        given: &RunOptions,
        reruns: &Reruns,
        backend: impl FnOnce(Arc<Plan>) -> Result<Arc<dyn Backend>>,
    ) -> Result<PreparedRun> {
        let (stored, lock) = self.read()?;
        let (job, options) = (stored.journal.job()?, given.over(&stored.overview.options)?);
        ensure!(
            options.verify.is_empty() && !options.isolates() && !options.sandbox && !options.is_batch(),
            "a caller's back end can't verify, isolate, confine or batch its steps"
        );
        // It is called once for a step, and has one model.
        let options = RunOptions { fallback_model: None, phase_fallbacks: Vec::new(), ..options };
        let gate = Gate::of_stored(&job, &options)?;
        let (engine, backend) = (job.engine(&options, Settings::default().concurrency)?, backend(job.plan.clone())?);
        let invocation = Invocation::new(job, options, engine, backend, stored);
        let invocation = Invocation { retry: Retry::asked(reruns.retry_dropped), ..invocation };
        Ok(PreparedRun { mode: Mode::Local(Box::new(LocalRun { invocation, lock })), gate, reporter: Arc::new(|_| {}) })
    }
}
