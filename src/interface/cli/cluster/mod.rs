//! The options and commands for runs on a cluster. Every build has the options, so each can say what they need.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod echo;
#[cfg(feature = "temporal")]
mod follow;
#[cfg(feature = "temporal")]
mod reach;
#[cfg(feature = "temporal")]
mod submit;
#[cfg(feature = "temporal")]
mod work;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

#[cfg(not(feature = "temporal"))]
pub(super) use self::absent::refresh_running;
#[cfg(feature = "temporal")]
pub(super) use self::reach::refresh_running;
use super::config::Config;
use super::options;
use crate::runtime::Folders;
use crate::runtime::store::RunFolder;

const NO_FEATURE: &str = "this build of Ultra can't use a cluster; install one with `cargo install --locked --features \
                          temporal --path .` in its source folder";

#[derive(Args)]
pub(super) struct Address {
    /// The Temporal server, such as localhost:7233
    #[arg(long, value_name = "ADDRESS", requires = "store", help_heading = "Cluster")]
    temporal: Option<String>,
    /// Where the cluster keeps its runs: a shared folder, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL", requires = "temporal", help_heading = "Cluster")]
    store: Option<String>,
    /// Temporal's namespace [default: TEMPORAL_NAMESPACE, or else `default`]
    #[arg(long, value_name = "NAME", requires = "temporal", help_heading = "Cluster")]
    namespace: Option<String>,
}

/// What `run` and `resume` take.
#[derive(Args)]
pub(super) struct Placement {
    #[command(flatten)]
    address: Address,
    /// The workers' task queue [default: TEMPORAL_TASK_QUEUE, or else `ultra`]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    task_queue: Option<String>,
    /// Print the run's id, and leave it to the workers
    #[arg(long, help_heading = "Cluster")]
    detach: bool,
    /// All workers work in one folder, so phases may write
    #[arg(long, help_heading = "Cluster")]
    shared_folder: bool,
    /// Drop a step whose worker has been silent for this long [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = silence, help_heading = "Cluster")]
    lost_after: Option<Duration>,
}

#[derive(Args)]
#[command(mut_arg("temporal", |it| it.required(true)), mut_arg("backend", |it| it.hide(true)))]
pub(super) struct Work {
    /// The most steps that this worker runs at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Do only one of a worker's two jobs
    #[arg(long, value_enum, value_name = "JOB")]
    only: Option<Only>,
    #[command(flatten)]
    address: Address,
    /// The task queue [default: TEMPORAL_TASK_QUEUE, or else `ultra`]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    task_queue: Option<String>,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, ValueEnum)]
enum Only {
    /// Schedule runs, which needs no checkout and no provider's key
    Drive,
    /// Run agents
    Steps,
}

/// What a command wants of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    /// If its cluster is out of reach, the last copy will do.
    Read,
    Follow,
    Order,
}

impl Address {
    /// `name` is an id, its prefix, or `last`. Of a run on a cluster, this gives a fresh copy.
    pub fn find(&self, name: &str, wish: Wish) -> Result<RunFolder> {
        let folders = Folders::here()?;
        self.local_run(&folders, name)?.map_or_else(|| self.fetch(&folders, name, wish), Ok)
    }

    fn local_run(&self, folders: &Folders, name: &str) -> Result<Option<RunFolder>> {
        let folder = self.temporal.is_none().then(|| RunFolder::find(folders, name)).transpose()?;
        Ok(folder.filter(|folder| folder.link().is_none()))
    }
}

impl Placement {
    pub fn is_given(&self) -> Result<bool> {
        if self.address.temporal.is_none() {
            return self.check_unused().map(|()| false);
        }
        ensure!(cfg!(feature = "temporal"), NO_FEATURE);
        Ok(true)
    }

    /// Gives `None` if the run is on a cluster.
    pub fn local_run(&self, folders: &Folders, name: &str) -> Result<Option<RunFolder>> {
        self.address.local_run(folders, name)?.map(|folder| self.check_unused().map(|()| folder)).transpose()
    }

    fn check_unused(&self) -> Result<()> {
        let given = [
            (self.task_queue.is_some(), "--task-queue"),
            (self.detach, "--detach"),
            (self.shared_folder, "--shared-folder"),
            (self.lost_after.is_some(), "--lost-after"),
        ];
        for (is_given, option) in given {
            ensure!(!is_given, "`{option}` is for a run on a cluster, which `ultra run --temporal` starts");
        }
        Ok(())
    }
}

fn silence(text: &str) -> Result<Duration, &'static str> {
    let range = Duration::from_secs(5)..=Duration::from_secs(86_400);
    Some(options::duration(text)?).filter(|time| range.contains(time)).ok_or("expected a time from 5s to 1d")
}
