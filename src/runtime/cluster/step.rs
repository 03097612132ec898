//! A worker's side of one step: claim it, run it on the usual back end, and pass its news through the store.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::bucket::patiently;
use super::layout::{Chunk, End, Mail};
use super::temporal::StepTicket;
use super::workshop::Workshop;
use super::{Log, Worker};
use crate::engine::eval::prompt::Prompt;
use crate::engine::{FailureCode, Fault};
use crate::runtime::agent::{self, Task};
use crate::runtime::runner::{Control, Report, Supervisor, keep_end_of_draft};
use crate::runtime::store::Part;
use crate::runtime::{keys, lock};

const TICK: Duration = Duration::from_secs(1);
const WAIT_FOR_LEAVE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);
const NO_DRIVER: &str =
    "under a limit each request needs a driver's leave; start a worker that drives, or abort the run";

/// Stands in for the driver.
struct Liaison {
    workshop: Arc<Workshop>,
    log: Arc<dyn Log>,
    step: String,
    /// The next chunk, as far as it has come.
    outbox: Mutex<Chunk>,
    is_urgent: Notify,
    mail: Mutex<Mail>,
    cancel: CancellationToken,
}

/// An error has Temporal deliver the ticket again. That can't start the step twice, since only one claim succeeds.
pub(super) async fn take(worker: &Worker, StepTicket { of, step, phase }: StepTicket) -> Result<()> {
    let workshop =
        worker.workshops.of(worker, &of).await.inspect_err(|error| worker.log.warn(&format!("{error:#}")))?;
    let (run, first) = (&workshop.run, workshop.run.chunk(&step, 0));
    if workshop.aborted.is_cancelled() || first.get().await?.is_some() {
        return Ok(());
    }
    let backend = workshop.backend(worker, phase).await?;
    let mut text = String::new();
    for part in run.prompt(&step).require().await? {
        text += &match part {
            Part::Short(text) => text,
            Part::Long { text: hash } => run.text(&hash).require().await?,
        };
    }
    let claim = Chunk { worker: worker.name.clone(), claim: fastrand::u64(..), ..Chunk::default() };
    if !patiently(|| first.create(&claim)).await? {
        return Ok(());
    }

    let liaison = Arc::new(Liaison {
        step,
        log: worker.log.clone(),
        outbox: Mutex::new(claim),
        is_urgent: Notify::new(),
        mail: Mutex::default(),
        cancel: workshop.aborted.child_token(),
        workshop: workshop.clone(),
    });
    let control = Arc::new(Control::new(&run.id, liaison.clone(), liaison.cancel.clone()));
    // A task of its own, so that a step that is busy with a large reply isn't taken for lost.
    let reporting = tokio::spawn(liaison.clone().report(control.clone()));
    let task = Task { phase, prompt: Prompt { text, seams: Vec::new() }, name: liaison.step.clone() };
    let end = match worker.stopping.run_until_cancelled(agent::run(&*backend, task, &control)).await {
        Some(result) => end_of(result, &control),
        None => End::Lost(format!("{} was stopped", worker.name)),
    };
    lock(&liaison.outbox).end = Some(end);
    liaison.is_urgent.notify_one();
    if !reporting.await?? {
        worker.log.warn(&format!("a step of run {} was stopped, since its driver has taken it for lost", run.id));
    }
    Ok(())
}

fn end_of(result: Result<Value, Fault>, control: &Control) -> End {
    match result {
        Ok(result) => End::Result(result.to_string()),
        Err(fault) if fault.code == FailureCode::Aborted && control.abort_reason().is_some() => {
            End::AbortedAlone(fault)
        }
        Err(fault) => End::Fault(fault),
    }
}

impl Liaison {
    /// Ends once the step's end is stored, or with `false` once the driver has stored another.
    async fn report(self: Arc<Self>, control: Arc<Control>) -> Result<bool> {
        let _stop_the_step = self.cancel.clone().drop_guard();
        let (mut number, mut written) = (1, Instant::now());
        loop {
            let is_urgent = timeout(TICK, self.is_urgent.notified()).await.is_ok();
            // An empty chunk shows that the worker is alive.
            let is_due = written.elapsed() + TICK > self.workshop.submission.lost_after / 4;
            if is_urgent || is_due || !lock(&self.outbox).reports.is_empty() {
                let (chunk, place) = (self.next_chunk(), self.workshop.run.chunk(&self.step, number));
                let is_ours = patiently(|| place.create(&chunk)).await?;
                if !is_ours || chunk.end.is_some() {
                    return Ok(is_ours);
                }
                (number, written) = (number + 1, Instant::now());
            }
            self.read_mail(&control).await;
        }
    }

    fn next_chunk(&self) -> Chunk {
        let outbox = &mut *lock(&self.outbox);
        let redact = |report: Report| match report {
            Report::Draft(part, text) => {
                let mut text = keys::redact(text);
                if !self.workshop.submission.options.drafts {
                    keep_end_of_draft(&mut text);
                }
                Report::Draft(part, text)
            }
            other => other,
        };
        let reports = outbox.reports.drain(..).map(redact).collect();
        Chunk { worker: outbox.worker.clone(), reports, end: outbox.end.take(), ..*outbox }
    }

    async fn read_mail(&self, control: &Control) {
        let Ok(Some(new)) = self.workshop.run.mail(&self.step).get().await else { return };
        // Two reads may cross, so nothing is ever taken back.
        let mail = &mut *lock(&self.mail);
        for text in new.steering.into_iter().skip(mail.steering.len()) {
            control.steer(mail.steering.push_mut(text).clone());
        }
        mail.granted = mail.granted.max(new.granted);
        mail.refusal = mail.refusal.take().or(new.refusal);
        new.abort_reason.into_iter().for_each(|reason| control.abort(reason));
        if new.is_cancelled {
            self.cancel.cancel();
        }
    }
}

impl Supervisor for Liaison {
    fn hear(&self, report: Report) {
        let reports = &mut lock(&self.outbox).reports;
        match (reports.last_mut(), report) {
            (Some(Report::Draft(last, text)), Report::Draft(part, more)) if *last == part => *text += &more,
            (_, Report::Wrote(path)) => {
                reports.push(Report::Wrote(path.strip_prefix(&self.workshop.job.working).unwrap_or(&path).to_owned()));
            }
            (_, report) => reports.push(report),
        }
    }

    fn admit(&self) -> Result<(), String> {
        lock(&self.mail).refusal.clone().map_or(Ok(()), Err)
    }

    /// Only the driver knows what the whole run has used, so under a limit each request waits for its word.
    fn catch_up<'a>(&'a self, control: &'a Control) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if self.workshop.submission.options.has_budget() {
                lock(&self.outbox).wanted += 1;
                self.is_urgent.notify_one();
            }
            let wanted = lock(&self.outbox).wanted;
            self.read_mail(control).await;
            let asked = Instant::now();
            while self.admit().is_ok() && lock(&self.mail).granted < wanted {
                if asked.elapsed() > PATIENCE && self.workshop.is_news(NO_DRIVER) {
                    self.log.warn(&format!("steps of run {} are waiting: {NO_DRIVER}", self.workshop.run.id));
                }
                sleep(WAIT_FOR_LEAVE).await;
                self.read_mail(control).await;
            }
        })
    }
}
