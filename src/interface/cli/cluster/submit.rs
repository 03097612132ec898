//! `ultra run` and `ultra resume` on a cluster: refuse what can't work there, and hand the rest over.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{Placement, follow, reach};
use crate::interface::cli::Exit;
use crate::interface::cli::gate::Gate;
use crate::interface::cli::launch::Launch;
use crate::interface::cli::models::Choice;
use crate::interface::cli::options::Flags;
use crate::interface::view::terminal;
use crate::plan::Effect;
use crate::runtime::Folders;
use crate::runtime::agent::{BackendName, BuiltIn};
use crate::runtime::cluster::{Cluster, Mirror, Revision, Submission, wait};
use crate::runtime::runner::Archive;
use crate::runtime::store::{Job, Seed};
use crate::text::words;

const LOST_AFTER: Duration = Duration::from_secs(120);

impl Placement {
    pub fn start(&self, mut launch: Launch, choice: Choice, flags: &Flags) -> Result<Exit> {
        let gate = launch.check(None)?;
        let submission = self.submission(&mut launch, flags, None, false)?;
        wait(async {
            let revision = self.revision(&launch.job).await?;
            let cluster = Cluster::connect_or_create(&self.address.link()?).await?;
            let id = cluster.create(Seed::of(&launch.job, &launch.options)?, revision).await?;
            let mirror = Mirror::open(cluster, &id, &launch.folders.runs).await?;
            self.submit(mirror, submission, &launch, Some(choice), &gate).await
        })
    }

    pub fn resume(&self, here: Folders, name: &str, flags: &Flags, retry_dropped: bool) -> Result<Exit> {
        let (mut mirror, is_running) = wait(self.address.mirror(&here, name))?;
        let archive = Archive::open(mirror.folder())?;
        let id = &archive.journal.folder.id;
        ensure!(!is_running, "run {id} is still going on; try `ultra watch {id}`");
        let last = wait(mirror.last_submission())?.map(|(_, submission)| submission);
        let stored = last.as_ref().map_or(&archive.overview.options, |last| &last.options).clone();
        // The submitter's file of settings may be on another machine.
        let mut config = flags.standing.config.or_stored(&stored);
        config.settings.take_if(|path| flags.standing.config.settings.is_none() && !path.is_file());
        let mut launch = Launch::new(archive.journal.job()?, stored, flags, config.load_in(here)?)?;
        let gate = launch.check(Some(&archive))?;
        let submission = self.submission(&mut launch, flags, last, retry_dropped)?;
        drop(archive);
        wait(self.submit(mirror, submission, &launch, None, &gate))
    }

    /// What isn't given stays as it was `last` time.
    fn submission(
        &self,
        launch: &mut Launch,
        flags: &Flags,
        last: Option<Submission>,
        retry_dropped: bool,
    ) -> Result<Submission> {
        let Launch { job, options, settings, .. } = launch;
        ensure!(options.reuse.is_none(), "`--reuse` looks at files on this machine, so it doesn't work on a cluster");
        if options.backend == BackendName::BuiltIn {
            BuiltIn::check(&job.plan.phases)?;
        }
        let shares_folder = self.shared_folder || last.as_ref().is_some_and(|last| last.shares_folder);
        if let Some(writer) = job.plan.phases.iter().find(|phase| phase.effect == Effect::Writing && !shares_folder) {
            bail!(
                "phase `{}` may write files, and each worker would see only its own; if all workers work in one folder, \
                 say so with `--shared-folder`",
                writer.id
            );
        }
        if flags.standing.base_url.is_some() {
            terminal::warn("`--base-url` is ignored, since each worker has its own");
        }
        (options.base_url, options.last_base_url) = (None, None);
        Ok(Submission {
            queue: reach::queue(self.task_queue.clone().or(last.as_ref().map(|last| last.queue.clone()))),
            lost_after: self.lost_after.or(last.as_ref().map(|last| last.lost_after)).unwrap_or(LOST_AFTER),
            options: options.clone(),
            concurrency: last.as_ref().map_or(settings.concurrency, |last| last.concurrency),
            max_retries: settings.max_retries,
            max_turns: settings.max_turns,
            retry_dropped,
            shares_folder,
        })
    }

    async fn revision(&self, job: &Job) -> Result<Option<Revision>> {
        if !job.plan.has_tools() {
            return Ok(None);
        }
        let revision = Revision::of(&job.working).await;
        if self.shared_folder {
            return Ok(revision.ok());
        }
        let revision = revision.context(
            "steps with tools need a git commit that workers can check out, or else `--shared-folder` if they all work \
             in one folder",
        )?;
        if revision.has_changes() {
            terminal::warn(
                "there are uncommitted changes, and only a worker with the same ones takes a step that has tools",
            );
        }
        let untracked = Revision::untracked(&job.working).await?;
        if !untracked.is_empty() {
            let files = words::list(untracked.iter().map(String::as_str), "and");
            terminal::warn(&format!("git doesn't track {files}, so the workers' tools may not find that"));
        }
        Ok(Some(revision))
    }

    async fn submit(
        &self,
        mut mirror: Mirror,
        submission: Submission,
        launch: &Launch,
        choice: Option<Choice>,
        gate: &Gate,
    ) -> Result<Exit> {
        let queue = submission.queue.clone();
        launch.announce(choice, &format!(", with the workers of `{queue}`"));
        mirror.submit(submission).await?;
        if self.detach {
            return terminal::print(&format!("{}\n", mirror.folder().id)).map(|_| Exit::Success);
        }
        follow::to_the_end(mirror, launch, gate, &queue).await
    }
}
