//! What stays the same in all invocations of a run: its plan, arguments, working folder and context files.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::context_files::ContextFiles;
use super::options::RunOptions;
use crate::engine::{self, Args, Engine, InputError};
use crate::plan::Plan;
use crate::system::files;
use crate::text::{Source, json};

#[derive(Clone, Debug)]
pub struct Job {
    pub plan: Arc<Plan>,
    pub args: Args,
    pub working: PathBuf,
    pub context_files: ContextFiles,
}

impl Job {
    pub fn read(working: String, context_files: &str, args: String, plan: String) -> Result<Self> {
        let parse = |text| files::parse_json_to_depth(&Source::new("it", text), json::MAX_DEPTH + Plan::EXTRA_DEPTH);
        Ok(Self {
            plan: Arc::new(Plan::from_file(parse(plan)?)?),
            args: Args::new(parse(args)?.as_object().context("its arguments are no object")?),
            working: working.into(),
            context_files: serde_json::from_str(context_files)?,
        })
    }

    /// `concurrency` holds unless the options have their own.
    pub fn engine(&self, options: &RunOptions, concurrency: usize) -> Result<Engine, InputError> {
        let options = engine::Options {
            concurrency: options.concurrency.map_or(concurrency, NonZeroUsize::get),
            sequential: options.sequential,
            batch: options.is_batch(),
            limit: options.limit.map(NonZeroUsize::get),
            sample: options.sample(),
            columns: options.columns.iter().cloned().collect(),
            routes: options.resolved_routes(),
        };
        Engine::new(self.plan.clone(), self.args.clone(), options)
    }
}
