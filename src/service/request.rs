//! What a front end asks for. It is plain data, which the command line's words parse into.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use serde_json::{Map, Value};

use super::arguments::Arguments;
use super::cluster::Placement;
use super::workflow::Workflow;
use crate::project::{Folders, RunOptions};

pub struct RunRequest {
    pub work: Work,
    /// Those that were given. A run that is resumed keeps its others.
    pub options: RunOptions,
    /// Those among them that a session gives to all its runs. One that this run has no use for is no mistake.
    pub standing: RunOptions,
    pub placement: Placement,
    pub output: Option<Output>,
    /// Where the request is made.
    pub folders: Folders,
}

/// The file that the front end will write a fan-out's rows to. Only its checks are made here.
#[derive(Clone)]
pub struct Output {
    pub path: PathBuf,
    /// The last fan-out, unless one is named.
    pub phase: Option<String>,
    /// A page can do without a fan-out.
    pub needs_rows: bool,
}

pub enum Work {
    New(NewRun),
    /// `run` is an id, the start of one, or `last`.
    Resume {
        run: String,
        reruns: Reruns,
    },
}

#[derive(clap::Args)]
pub struct NewRun {
    /// A spec or plan file, the name of a saved workflow, or - for standard input
    #[arg(value_name = "SPEC", value_parser = PathBufValueParser::new().map(Workflow::Named))]
    pub workflow: Workflow,
    #[command(flatten)]
    pub arguments: Arguments,
    /// Call no model and no tool; show each prompt, and forecast the cost
    #[arg(long, help_heading = "Trying it first")]
    pub dry_run: bool,
    /// Results for the dry run: an object from agent or phase id to a result, or to null for a dropped step
    #[arg(long, value_name = "FILE", requires = "dry_run", help_heading = "Trying it first")]
    pub answers: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Reruns {
    /// Run the dropped steps again, and then each later step whose prompt that changes
    #[arg(long, help_heading = "Running steps again")]
    pub retry_dropped: bool,
    /// Run this agent's step again, or each of this phase, and then whatever that changes. With it, --model is for those steps alone. It may be given several times
    #[arg(long, value_name = "AGENT|PHASE", value_delimiter = ',', help_heading = "Running steps again")]
    pub redo: Vec<String>,
    /// Tell the steps of --redo this, as steering
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Running steps again")]
    pub hint: Option<String>,
    /// Only cancel the run's batches, and keep what they had done.
    #[arg(skip)]
    pub cancels_batches: bool,
}

impl NewRun {
    pub fn of(workflow: Workflow, values: Option<Map<String, Value>>) -> Self {
        Self { workflow, arguments: Arguments::of(values), dry_run: false, answers: None }
    }
}

impl RunRequest {
    /// For a run on this machine.
    pub fn local(work: Work, options: RunOptions, folders: Folders) -> Self {
        Self { work, options, standing: RunOptions::default(), placement: Placement::default(), output: None, folders }
    }

    /// The files that it names.
    pub fn inputs(&self) -> Vec<&Path> {
        let mut files = Vec::from_iter(self.options.config.settings.as_deref());
        if let Work::New(new) = &self.work {
            files.extend(new.workflow.path().into_iter().chain(new.answers.as_deref()).chain(new.arguments.files()));
        }
        files
    }
}
