//! One attempt: its first message, its handle, its time limit, and the back end that makes it.

use std::sync::Arc;

use serde_json::Value;
use tracing::debug;

use super::events::RunEvent;
use super::orders::steer;
use super::recall::NextAttempt;
use super::recorder::AttemptRecorder;
use super::state::Run;
use crate::agents::{self, Activity, AttemptHandle, Entry, EntryKind, Task};
use crate::engine::eval::prompt::Prompt;
use crate::engine::{Assignment, FailureCode, Fault, Health, Outcome, Usage};
use crate::models::Attachment;
use crate::plan::Effect;
use crate::project::inputs::attachments;
use crate::system::lock;
use crate::tools::Image;

pub(super) struct Ended {
    pub outcome: Outcome,
    pub was_aborted_alone: bool,
    pub has_unread_steering: bool,
}

/// The attempt `id` has been begun in the journal. `next` is left with the steering and the effects that it adds.
pub(super) async fn make(run: &Arc<Run>, assignment: &Assignment, id: usize, next: &mut NextAttempt) -> Ended {
    let (agent, name) = (assignment.agent, assignment.agent.name(&run.job.plan));
    let (summary, why, model) = (assignment.summary.clone(), next.why.clone(), next.route.model.clone());
    debug!(why, "started");
    (run.observer)(RunEvent::Started { agent, summary, why, model });
    let note = next.effects.note();
    let recorder = Arc::new(AttemptRecorder::new(run.clone(), assignment, id, next));
    let cancel = if run.job.plan[agent.phase].effect == Effect::Pure { &run.cancel } else { &run.cancel_with_tools };
    let handle = Arc::new(AttemptHandle::new(&run.id, recorder.clone(), cancel.child_token()));

    let (mut log, mut queued) = (Vec::new(), 0);
    let prompt = if let Some(continued) = next.continued.take() {
        recorder.record(&Entry::new(EntryKind::Note, "The run was resumed, and the attempt goes on."));
        for text in next.steering[..continued.queued].iter().skip(continued.steered) {
            handle.steer(text.clone());
        }
        let text = continued.prompt;
        (log, queued) = (continued.log, continued.queued);
        assignment.prompt().map(|prompt| Prompt { text, ..prompt })
    } else {
        assignment.prompt().map(|Prompt { text, seams, shared }| {
            let first = Entry { seams, ..Entry::new(EntryKind::Assignment, text + &note) };
            recorder.record(&first);
            Prompt { text: first.text, seams: first.seams, shared }
        })
    };
    // The recorder adds each back, along with any that comes later.
    for text in next.steering.split_off(queued) {
        steer(&handle, &text);
    }

    lock(&run.running).insert(name.clone(), Arc::downgrade(&handle));
    let stop = |error: anyhow::Error| handle.abort_run(format!("{error:#}"));
    let attempt = async {
        let (prompt, (working, isolation)) = (prompt?, recorder.files.open().await.map_err(stop)?);
        lock(&recorder.folder).clone_from(&working);
        let is_verified = run.options.verify.iter().any(|(phase, _)| *phase == run.job.plan[agent.phase].id);
        let (route, item) = (next.route.clone(), is_verified.then(|| assignment.item_as_text()).flatten());
        let name = format!("{}-{}", hex::encode(assignment.key.0), next.generation);
        let attachments = attachments_of(run, &prompt.text).map_err(stop)?;
        let task = Task { phase: agent.phase, route, working, isolation, item, prompt, attachments, log, name };
        within_time_limit(run, task, &handle).await
    };
    let result = attempt.await;
    let has_failed = result.as_ref().is_err_and(|fault| fault.code != FailureCode::Aborted);
    let result = match recorder.files.close(has_failed).await {
        Ok(landed) => landed.map_or(result, Ok),
        Err(error) => Err(stop(error)),
    };
    lock(&run.running).remove(&name);
    debug!(failure = result.as_ref().err().map(|fault| &fault.message), "ended");

    let has_unread_steering = !handle.unread_steering().is_empty();
    if has_unread_steering {
        handle.record(Entry::new(EntryKind::Note, "The step ended before it read the operator's steering."));
    }
    if result.is_ok() && recorder.usage() == Usage::default() {
        handle.report(Activity::Used(Usage { incomplete: true, ..Usage::default() }));
    }
    recorder.hand_on(next);
    let result = result.map_err(|fault| Fault { route: Some(next.route.clone()), ..fault });
    let outcome = Outcome { result, usage: recorder.usage() };
    Ended { outcome, was_aborted_alone: handle.abort_reason().is_some(), has_unread_steering }
}

/// On a cluster there are none here, and the worker fetches them.
fn attachments_of(run: &Run, prompt: &str) -> anyhow::Result<Vec<Attachment>> {
    let mut all: Vec<Attachment> = Vec::new();
    for label in attachments::labels(prompt) {
        if all.iter().all(|it| it.label != label.text)
            && let Some(bytes) = attachments::read(&run.images, &label)?
        {
            all.push(Attachment { label: label.text.to_owned(), image: Image::new(&bytes)? });
        }
    }
    Ok(all)
}

async fn within_time_limit(run: &Run, task: Task, handle: &AttemptHandle) -> Result<Value, Fault> {
    let mut running = std::pin::pin!(agents::run_task(&*run.backend, task, handle));
    let time_out = async {
        let limit = run.options.step_timeout?;
        handle.worked_for(limit).await;
        Some(format!("it ran for longer than `--step-timeout` ({limit:?})"))
    };
    tokio::select! {
        ended = &mut running => ended,
        Some(reason) = time_out => {
            handle.abort(reason);
            // Its retries would have ended in a failure that counts.
            let provider = if handle.is_failing() { Health::Failing } else { Health::Unknown };
            running.await.map_err(|fault| Fault { provider, ..fault })
        }
    }
}
