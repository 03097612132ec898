//! Where a run goes. Every build has these options, so each can say what they need.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use crate::journal::RunFolder;
use crate::project::{Folders, duration};

pub const NO_FEATURE: &str = "this build of Ultra can't use a cluster; install one with `cargo install --locked --features \
                          temporal --path .` in its source folder";

#[derive(Default, Args)]
pub struct Address {
    /// The Temporal server, such as localhost:7233
    #[arg(long, value_name = "ADDRESS", requires = "store", help_heading = "Cluster")]
    pub(super) temporal: Option<String>,
    /// Where the cluster keeps its runs: a shared folder, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL", requires = "temporal", help_heading = "Cluster")]
    pub(super) store: Option<String>,
    /// Temporal's namespace [default: TEMPORAL_NAMESPACE, or else `default`]
    #[arg(long, value_name = "NAME", requires = "temporal", help_heading = "Cluster")]
    pub(super) namespace: Option<String>,
}

// What `run` and `resume` take. As a doc comment, this would become their help.
#[derive(Default, Args)]
pub struct Placement {
    #[command(flatten)]
    pub(super) address: Address,
    /// The workers' task queue [default: TEMPORAL_TASK_QUEUE, or else `ultra`]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub(super) task_queue: Option<String>,
    /// Print the run's id, and leave it to the workers
    #[arg(long, help_heading = "Cluster")]
    pub(in crate::service) detach: bool,
    /// All workers work in one folder, so phases may write
    #[arg(long, help_heading = "Cluster")]
    pub(super) shared_folder: bool,
    /// Drop a step whose worker has been silent for this long [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = silence, help_heading = "Cluster")]
    pub(super) lost_after: Option<Duration>,
}

/// What a command wants of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// If its cluster is out of reach, the last copy will do.
    Read,
    /// With the contents of its changes.
    Diff,
    Follow,
    Order,
}

impl Address {
    /// Gives `None` if the run is on a cluster.
    pub(super) fn local_run(&self, folders: &Folders, name: &str) -> Result<Option<RunFolder>> {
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
    Some(duration(text)?).filter(|time| range.contains(time)).ok_or("expected a time from 5s to 1d")
}
