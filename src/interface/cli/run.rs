//! `ultra run`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;

use super::launch::{Launch, Start};
use super::models::{self, Choice};
use super::options::Flags;
use super::{Exit, arguments, load, surroundings};
use crate::runtime::ContextFiles;
use crate::runtime::agent::provider;
use crate::runtime::store::Job;
use crate::text::words::{self, ticked};

#[derive(Args)]
pub(super) struct Run {
    /// A spec or plan file, the name of a saved workflow, or - for standard input
    spec: PathBuf,
    /// Values for the workflow's `params`, in order. Without `params`, one JSON object
    #[arg(value_name = "TOKEN", allow_negative_numbers = true)]
    tokens: Vec<String>,
    /// A file with the arguments as one JSON object, or - for standard input
    #[arg(long, value_name = "FILE")]
    args: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let both_piped = self.spec == *"-" && self.args.as_ref().is_some_and(|path| path == "-");
        ensure!(!both_piped, "the spec and `--args` can't both come from standard input");
        let (folders, settings) = surroundings()?;
        let Some(load::Workflow { plan, .. }) = load::workflow(&self.spec, &folders, &settings)? else {
            return Ok(Exit::InvalidSpec);
        };
        let (options, choice) = models::choose(&plan, self.flags.model.clone(), &settings)?;
        ensure!(
            choice != Choice::Fallback || plan.phases.iter().all(|phase| phase.step.tools.is_empty()),
            "{} uses tools, and the embedded model is too small for them; set {}, or pass `--model PROVIDER/MODEL`",
            ticked(&plan.name),
            words::series(&provider::key_variables().map(str::to_owned).collect::<Vec<_>>(), "or"),
        );
        let job = Job {
            args: arguments::collect(&plan, self.args.as_deref(), &self.tokens)?,
            plan: Arc::new(plan),
            context_files: ContextFiles::read(&folders.working)?,
            working: folders.working.clone(),
        };
        Launch::new(job, options, &self.flags, folders, settings)?.execute(Start::New(choice))
    }
}
