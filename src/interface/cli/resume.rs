//! `ultra resume`

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Exit;
use super::cluster::Placement;
use super::launch::{self, Launch, Start};
use super::options::Flags;
use crate::runtime::Folders;
use crate::runtime::runner::Archive;

#[derive(Args)]
pub(super) struct Resume {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Run the dropped steps again, and then each later step whose prompt that changes
    #[arg(long)]
    retry_dropped: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    cluster: Placement,
}

impl Resume {
    pub fn execute(self) -> Result<Exit> {
        let here = Folders::here()?;
        let Some(folder) = self.cluster.local_run(&here, &self.run)? else {
            return self.cluster.resume(here, &self.run, &self.flags, self.retry_dropped);
        };
        let id = &folder.id;
        let lock =
            folder.lock()?.with_context(|| format!("another process still drives run {id}; try `ultra watch {id}`"))?;
        let archive = Archive::open(folder)?;
        archive.journal.verify()?;
        let job = archive.journal.job()?;
        ensure!(
            job.working.is_dir() || !job.plan.has_tools(),
            "the run's tools work in {}, and that folder is gone",
            job.working.display(),
        );
        let (folders, settings) = self
            .flags
            .standing
            .config
            .or_stored(&archive.overview.options)
            .load_in(here.moved_to(job.working.clone()))?;
        let survey = launch::survey(&job.plan, &folders, &settings)?;
        let launch = Launch::new(job, archive.overview.options.clone(), &self.flags, (folders, settings))?;
        launch.execute(survey, Start::Again { archive: Box::new(archive), lock, retry_dropped: self.retry_dropped })
    }
}
