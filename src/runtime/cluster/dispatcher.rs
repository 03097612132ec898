//! The driver's back end. It has each step delivered to a worker, and follows it through the store.
//!
//! A step's name is the same for each driver, so one that takes over finds the step where it is and reads it anew.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::bucket::{Outage, patiently};
use super::driver::Seat;
use super::layout::{Chunk, End, Mail};
use super::temporal::StepTicket;
use crate::engine::eval::prompt::Prompt;
use crate::engine::{FailureCode, Fault};
use crate::runtime::agent::{Backend, Task};
use crate::runtime::lock;
use crate::runtime::runner::{Activity, Control};
use crate::runtime::store::Part;

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Dispatcher {
    seat: Arc<Seat>,
    /// The long texts that are in the store, by hash.
    texts: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
    /// Whether any worker has taken a step.
    pub is_served: AtomicBool,
}

/// What the driver knows of one step.
struct Followed<'a> {
    ticket: StepTicket,
    control: &'a Control,
    /// The number of the next chunk, and what the last one said.
    next: usize,
    worker: String,
    wanted: usize,
    heard: Instant,
    has_prompt: bool,
    is_overdue: bool,
    deliver_at: Instant,
    sent: Mail,
    /// How much of the control's steering is in `sent`.
    steered: usize,
}

impl Backend for Dispatcher {
    fn run<'a>(&'a self, task: Task, control: &'a Control) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            self.outcome(&task, control).await.unwrap_or_else(|error| {
                self.seat.abort(format!("{error:#}"));
                Err(Fault::new(FailureCode::Aborted, format!("{error:#}")))
            })
        })
    }
}

impl Dispatcher {
    pub fn new(seat: Arc<Seat>) -> Self {
        Self { seat, texts: Mutex::default(), is_served: AtomicBool::new(false) }
    }

    async fn outcome(&self, task: &Task, control: &Control) -> Result<Result<Value, Fault>> {
        let mut round = 0;
        loop {
            let ticket =
                StepTicket { of: self.seat.ticket.clone(), step: format!("{}-{round}", task.name), phase: task.phase };
            return Ok(match self.follow(ticket, &task.prompt, control).await? {
                End::Result(json) => Ok(serde_json::from_str(&json)?),
                // The end of an earlier sitting cut it off, and no driver lived to note that.
                End::Fault(Fault { code: FailureCode::Aborted, .. })
                    if !control.is_cancelled() && control.check_budget().is_ok() =>
                {
                    round += 1;
                    continue;
                }
                End::Fault(fault) => Err(fault),
                End::AbortedAlone(fault) => {
                    control.abort(fault.message.clone());
                    Err(fault)
                }
                End::Lost(why) => Err(Fault {
                    is_lost: true,
                    ..Fault::new(FailureCode::Transport, format!("its worker was lost: {why}"))
                }),
            });
        }
    }

    async fn follow(&self, ticket: StepTicket, prompt: &Prompt, control: &Control) -> Result<End> {
        let mailbox = self.seat.run.mail(&ticket.step);
        let sent = patiently(|| mailbox.get()).await?.unwrap_or_default();
        let (began, steered) = (Instant::now(), sent.steering.len().min(control.steering().len()));
        let mut step = Followed {
            ticket,
            control,
            next: 0,
            worker: String::new(),
            wanted: 0,
            heard: began,
            has_prompt: false,
            is_overdue: false,
            deliver_at: began,
            sent,
            steered,
        };
        loop {
            match self.advance(&mut step, prompt).await {
                Ok(Some(end)) => return Ok(end),
                Ok(None) => {}
                // The worker may be as unable to write as the driver is to read.
                Err(error) if error.is::<Outage>() => step.heard = Instant::now(),
                Err(error) => return Err(error),
            }
            let pause = (began.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let _ = timeout(pause, control.told()).await;
        }
    }

    async fn advance(&self, step: &mut Followed<'_>, prompt: &Prompt) -> Result<Option<End>> {
        let Seat { run, submission, .. } = &*self.seat;
        while let Some(chunk) = run.chunk(&step.ticket.step, step.next).get().await? {
            self.is_served.store(true, Ordering::Relaxed);
            chunk.reports.into_iter().for_each(|report| step.control.tell(report));
            if chunk.end.is_some() {
                return Ok(chunk.end);
            }
            (step.next, step.worker, step.wanted) = (step.next + 1, chunk.worker, chunk.wanted);
            step.heard = Instant::now();
        }
        // Nothing that this driver does once it has left may touch a step, since the next one counts on it.
        if self.seat.has_left.is_cancelled() {
            return Ok(None);
        }
        let end = match step.next {
            0 if step.control.is_cancelled() => {
                let fault = step.control.aborted().await;
                Some(if step.control.abort_reason().is_some() { End::AbortedAlone(fault) } else { End::Fault(fault) })
            }
            1.. if step.heard.elapsed() > submission.lost_after => {
                Some(End::Lost(format!("{} has been silent for {:?}", step.worker, submission.lost_after)))
            }
            _ => None,
        };
        if end.is_some() {
            // If this gets there first, no worker can start the step, or go on with it.
            let chunk = Chunk { end, ..Chunk::default() };
            let is_first = run.chunk(&step.ticket.step, step.next).create(&chunk).await?;
            return Ok(chunk.end.filter(|_| is_first));
        }
        self.write_mail(step).await?;
        if step.next == 0 && Instant::now() >= step.deliver_at {
            self.deliver(step, prompt).await?;
        }
        if step.next == 0 && step.heard.elapsed() > PATIENCE && !std::mem::replace(&mut step.is_overdue, true) {
            step.control.report(Activity::Held);
            if !self.is_served.load(Ordering::Relaxed) {
                self.seat.warn_once(format!("no worker of `{}` has taken a step yet", submission.queue));
            }
        }
        Ok(None)
    }

    async fn write_mail(&self, step: &mut Followed<'_>) -> Result<()> {
        let (control, steering) = (step.control, step.control.steering());
        let mut mail =
            Mail { abort_reason: control.abort_reason(), is_cancelled: control.is_cancelled(), ..step.sent.clone() };
        mail.steering.extend_from_slice(&steering[step.steered..]);
        if step.wanted > mail.granted {
            match control.check_budget() {
                Ok(()) => mail.granted = step.wanted,
                Err(fault) => mail.refusal = Some(fault.message),
            }
        }
        if mail != step.sent {
            self.seat.run.mail(&step.ticket.step).put(&mail).await?;
        }
        (step.sent, step.steered) = (mail, steering.len());
        Ok(())
    }

    /// It is asked for again now and then, in case Temporal has dropped it.
    async fn deliver(&self, step: &mut Followed<'_>, prompt: &Prompt) -> Result<()> {
        if !step.has_prompt {
            self.store_prompt(&step.ticket.step, prompt).await?;
            step.has_prompt = true;
        }
        let Seat { worker, submission, .. } = &*self.seat;
        match worker.cluster.server.deliver(step.ticket.clone(), submission).await {
            Ok(()) => step.deliver_at = Instant::now() + submission.lost_after,
            Err(error) => self.seat.warn_once(format!("steps are waiting: {error:#}")),
        }
        Ok(())
    }

    async fn store_prompt(&self, step: &str, prompt: &Prompt) -> Result<()> {
        let mut long = Vec::new();
        let parts = Part::split(&prompt.text, &prompt.seams, |hash, text| long.push((hash.to_owned(), text)));
        for (hash, text) in long {
            let stored = lock(&self.texts).entry(hash.clone()).or_default().clone();
            stored.get_or_try_init(async || self.seat.run.text(&hash).put(&text.to_owned()).await).await?;
        }
        self.seat.run.prompt(step).put(&parts).await
    }
}
