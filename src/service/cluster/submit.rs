//! Refuses what can't work on a cluster, and hands the rest over.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::placement::Placement;
use super::{follow, reach};
use crate::agents::BuiltIn;
use crate::cluster::{Cluster, Mirror, Revision, Start, Submission};
use crate::journal::{Attempt, Overview, RunHeader, StepState};
use crate::plan::Effect;
use crate::project::inputs::Attachments;
use crate::project::{BackendName, RunOptions};
use crate::runner::StoredOutcomes;
use crate::service::ending::Ending;
use crate::service::events::Warnings;
use crate::service::gate::Gate;
use crate::service::launch::Launch;
use crate::service::models::Choice;
use crate::service::request::{Reruns, RunRequest};
use crate::service::resume;
use crate::system::signals::Interruption;
use crate::text::words;

const LOST_AFTER: Duration = Duration::from_secs(120);

/// A run that is in its cluster's store, and is ready to be submitted.
pub struct ClusterRun {
    launch: Launch,
    mirror: Mirror,
    submission: Submission,
    is_detached: bool,
}

impl ClusterRun {
    pub async fn submit(self, gate: &Gate, stop: impl Future<Output = Interruption>) -> Result<Ending> {
        let Self { launch, mut mirror, submission, is_detached } = self;
        let queue = submission.queue.clone();
        mirror.submit(submission).await?;
        if is_detached {
            return Ok(Ending::Detached(mirror.folder().id));
        }
        follow::to_the_end(mirror, &launch, &queue, gate, stop).await
    }
}

pub async fn prepare_new(
    placement: &Placement,
    given: &RunOptions,
    mut launch: Launch,
    choice: Choice,
) -> Result<ClusterRun> {
    launch.check_prices(None)?;
    let mut submission = submission(placement, given, &mut launch, None)?;
    let revision = revision(placement, &mut launch).await?;
    let Launch { options, folders, warnings, .. } = &mut launch;
    let start = options.isolate.then(|| Start::here(folders, |warning| warnings.add(warning))).transpose()?;
    submission.warnings.clone_from(&launch.warnings.all);
    let cluster = Cluster::connect_or_create(&placement.address.link()?).await?;
    let id = cluster
        .create(RunHeader::of(&launch.job, &launch.options)?, revision, start, &launch.attachments.files()?)
        .await?;
    let mirror = Mirror::open(cluster, &id, &launch.folders.runs).await?;
    launch.announce(Some(choice), Some(&submission.queue), &[]);
    Ok(ClusterRun { launch, mirror, submission, is_detached: placement.detach })
}

pub async fn prepare_resumed(
    request: &RunRequest,
    name: &str,
    reruns: &Reruns,
    mut warnings: Warnings,
) -> Result<(ClusterRun, Gate)> {
    let RunRequest { options: given, placement, folders, .. } = request;
    let (mut mirror, is_running) = placement.address.mirror(folders, name).await?;
    let stored = StoredOutcomes::open(mirror.folder())?;
    let id = &stored.journal.folder.id;
    ensure!(!is_running, "run {id} is still going on; try `ultra watch {id}`");
    let last = mirror.last_submission().await?.map(|(_, submission)| submission);
    let mut before = last.as_ref().map_or(&stored.overview.options, |last| &last.options).clone();
    // The submitter's file of settings may be on another machine.
    before.config.settings.take_if(|path| !path.is_file());
    let mut options = resume::options(request, reruns, &before, &stored.overview)?;
    let (folders, settings) = options.config.load_for_run(folders.clone())?;
    warnings.extend(settings.warnings.clone());
    let (job, attachments) = (stored.journal.job()?, Attachments::default());
    let mut launch = Launch { job, options, folders, settings, warnings, attachments };
    launch.resolve(request, launch.options.backend() != before.backend())?;
    launch.check_resumed(given, &stored.overview)?;
    check_new_commands(&launch, given, &stored.overview)?;
    launch.check_output(request.output.as_ref())?;
    launch.check_prices(Some(&stored))?;
    let gate = launch.gate(given)?;
    let submission =
        Submission { retry_dropped: reruns.retry_dropped, ..submission(placement, given, &mut launch, last)? };
    ensure!(
        submission.options.isolate == mirror.is_isolated().await?,
        "on a cluster, only a new run can be given `--isolate`"
    );
    launch.announce(None, Some(&submission.queue), &[]);
    Ok((ClusterRun { launch, mirror, submission, is_detached: placement.detach }, gate))
}

/// Only the worker that makes a step can run a command on its result, so a finished step would pass unchecked.
fn check_new_commands(Launch { job, options, .. }: &Launch, given: &RunOptions, earlier: &Overview) -> Result<()> {
    for (id, phase) in job.plan.numbered_phases() {
        let is_new = |it: &(String, String)| it.0 == phase.id && !earlier.options.verify.contains(it);
        let is_redone = |step: &Attempt| {
            options.redos.iter().any(|it| it.phase == id && it.step.is_none_or(|(_, key)| key == step.key))
        };
        ensure!(
            !given.verify.iter().any(is_new)
                || earlier.steps(id).all(|it| it.state != StepState::Done || is_redone(it)),
            "on a cluster, a new `--verify` can't check the finished steps of `{0}`; leave it out, or add `--redo {0}` to \
             run them again",
            phase.id
        );
    }
    Ok(())
}

/// What isn't given stays as it was `last` time.
fn submission(
    placement: &Placement,
    given: &RunOptions,
    launch: &mut Launch,
    last: Option<Submission>,
) -> Result<Submission> {
    let Launch { job, options, settings, warnings, .. } = launch;
    ensure!(options.reuse.is_none(), "`--reuse` looks at files on this machine, so it doesn't work on a cluster");
    ensure!(
        !options.is_batch(),
        "`--batch` needs no workers, since the provider does the work; leave out `--temporal`"
    );
    ensure!(!options.commit, "`--commit` doesn't work on a cluster; `--isolate` does");
    options.isolate &= job.plan.phases.iter().any(|phase| phase.effect == Effect::Writing);
    if options.backend() != BackendName::Pi {
        BuiltIn::check(&job.plan.phases)?;
    }
    let shares_folder = placement.shared_folder || last.as_ref().is_some_and(|last| last.shares_folder);
    if let Some(writer) =
        job.plan.phases.iter().find(|phase| phase.effect == Effect::Writing && !shares_folder && !options.isolate)
    {
        bail!(
            "phase `{}` may write files, and each worker would see only its own; `--isolate` brings the changes \
             to the driver. If all workers work in one folder, say so with `--shared-folder`",
            writer.id
        );
    }
    if given.base_url.is_some() {
        warnings.add("`--base-url` is ignored, since each worker has its own".to_owned());
    }
    (options.base_url, options.last_base_url) = (None, None);
    options.endpoints.clear();
    Ok(Submission {
        queue: reach::queue(placement.task_queue.clone().or(last.as_ref().map(|last| last.queue.clone()))),
        lost_after: placement.lost_after.or(last.as_ref().map(|last| last.lost_after)).unwrap_or(LOST_AFTER),
        options: options.clone(),
        concurrency: last.as_ref().map_or(settings.concurrency, |last| last.concurrency),
        max_retries: settings.max_reminders,
        max_turns: settings.max_turns,
        retry_dropped: false,
        shares_folder,
        warnings: warnings.all.clone(),
    })
}

async fn revision(
    placement: &Placement,
    Launch { job, options, warnings, .. }: &mut Launch,
) -> Result<Option<Revision>> {
    if !job.plan.has_tools() {
        return Ok(None);
    }
    let revision = Revision::of(&job.working).await;
    if options.isolate {
        return revision.map(Some).context("`--isolate` on a cluster needs a git commit that workers can check out");
    }
    if placement.shared_folder {
        return Ok(revision.ok());
    }
    let revision = revision.context(
        "steps with tools need a git commit that workers can check out, or else `--shared-folder` if they all work \
             in one folder",
    )?;
    if revision.has_changes() {
        warnings.add(
            "there are uncommitted changes, and only a worker with the same ones takes a step that has tools"
                .to_owned(),
        );
    }
    let untracked = Revision::untracked(&job.working).await?;
    if !untracked.is_empty() {
        let files = words::list(untracked.iter().map(String::as_str), "and");
        warnings.add(format!("git doesn't track {files}, so the workers' tools may not find that"));
    }
    Ok(Some(revision))
}
