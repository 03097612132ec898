//! A worker's side of one step: claim it, run it on the usual back end, and pass its events through the store.

use crate::models::Attachment;
use crate::project::inputs::attachments::labels;
use crate::tools::Image;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::Value;

use super::bucket::patiently;
use super::context::WorkerContext;
use super::layout::{Chunk, End};
use super::supervisor::{Place, RemoteSupervisor};
use super::temporal::StepTicket;
use super::worker::Worker;
use crate::agents::{self, AttemptEvent, AttemptHandle, Task};
use crate::engine::eval::prompt::Prompt;
use crate::engine::{FailureCode, Fault};
use crate::journal::Part;
use crate::system::blocking;

/// An error has Temporal deliver the ticket again. That can't start the step twice, since only one claim succeeds.
pub(super) async fn take(worker: &Worker, context: Arc<WorkerContext>, ticket: StepTicket) -> Result<()> {
    let StepTicket { step, phase, route, shared, .. } = ticket;
    let route = route
        .or_else(|| context.submission.options.resolved_routes().get(phase.0).cloned())
        .context("it has no such phase")?;
    let (run, first) = (&context.run, context.run.chunk(&step, 0));
    if context.aborted.is_cancelled() || first.get().await?.is_some() {
        return Ok(());
    }
    let backend = context.backend(worker, phase).await?;
    let mut text = String::new();
    for part in run.prompt(&step).require().await? {
        text += &match part {
            Part::Short(text) => text,
            Part::Long { text: hash } => run.text(&hash).require().await?,
        };
    }
    let mut attachments = Vec::new();
    for label in labels(&text).collect::<Vec<_>>() {
        if let Some(base64) = run.image(label.hash).get().await? {
            attachments.push(Attachment { label: label.text.to_owned(), image: Image::from_base64(base64)? });
        }
    }
    let item = if context.submission.options.verify.is_empty() { None } else { run.item(&step).get().await? };
    let (mut folder, mut isolation, mut worktree) = (context.job.working.clone(), None, None);
    if let Some(all) = context.worktrees(worker, phase).await? {
        let own = worktree.insert(blocking(move || all.lease()).await?);
        (folder, isolation) = own.enter(&folder).map(|(folder, isolation)| (folder, Some(isolation)))?;
    }
    let claim = Chunk { worker: worker.name.clone(), claim: fastrand::u64(..), ..Chunk::default() };
    if !patiently(|| first.create(&claim)).await? {
        return blocking(move || worktree.map(|mut it| it.close(false)).transpose().map(drop)).await;
    }

    let place = Place { phase, folder: folder.clone(), worktree: worktree.map(|it| Arc::new(Mutex::new(it))) };
    let remote = RemoteSupervisor::new(context.clone(), worker.log.clone(), step.clone(), place, claim);
    let handle = Arc::new(AttemptHandle::new(&run.id, remote.clone(), remote.cancel.clone()));
    handle.tell(AttemptEvent::Route(route.clone()));
    // A task of its own, so that a step that is busy with a large reply isn't taken for lost.
    let reporting = tokio::spawn(remote.clone().report(handle.clone()));
    let prompt = Prompt { text, seams: Vec::new(), shared };
    let task =
        Task { phase, route, working: folder, isolation, item, prompt, attachments, log: Vec::new(), name: step };
    let end = match worker.stopping.run_until_cancelled(agents::run_task(&*backend, task, &handle)).await {
        Some(result) => end_of(result, &handle),
        None => End::Lost(format!("{} was stopped", worker.name)),
    };
    remote.finish(end).await;
    if !reporting.await?? {
        worker.log.warn(&format!("a step of run {} was stopped, since its driver has taken it for lost", run.id));
    }
    Ok(())
}

fn end_of(result: Result<Value, Fault>, handle: &AttemptHandle) -> End {
    match result {
        Ok(result) => End::Result(result.to_string()),
        Err(fault) if fault.code == FailureCode::Aborted && handle.abort_reason().is_some() => End::AbortedAlone(fault),
        Err(fault) => End::Fault(fault),
    }
}
