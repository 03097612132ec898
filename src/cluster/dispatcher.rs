//! The driver's back end. It has each step delivered to a worker, and follows it through the store.
//!
//! A step's name is the same for each driver, so one that takes over finds the step where it is and reads it anew.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone, maybe_done};
use serde_json::Value;
use tokio::sync::{OnceCell, OwnedMutexGuard};
use tokio::time::timeout;

use super::bucket::{Outage, patiently};
use super::driver_state::DriverState;
use super::lander::Lander;
use super::layout::{Chunk, End, Offer, StepOrders};
use super::temporal::StepTicket;
use crate::agents::{Activity, AttemptEvent, AttemptHandle, Backend, Task};
use crate::engine::{FailureCode, Fault, Health};
use crate::journal::Part;
use crate::system::{blocking, lock};

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE_TO_LAND: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Dispatcher {
    driver: Arc<DriverState>,
    /// The long texts that are in the store, by hash.
    texts: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
    /// In a run with `--isolate`.
    lander: Option<Arc<Mutex<Lander>>>,
    landing_turn: Arc<tokio::sync::Mutex<()>>,
}

/// What the driver knows of one step.
struct Followed<'a> {
    ticket: StepTicket,
    handle: &'a AttemptHandle,
    /// The number of the next chunk, and what the last one said.
    next: usize,
    worker: String,
    wanted: usize,
    bytes: usize,
    turn: usize,
    offer: Option<Offer>,
    refused: usize,
    /// Its place in the queue to land, with the number of the turn that it is for.
    queued: Option<(usize, MaybeDone<BoxFuture<'static, OwnedMutexGuard<()>>>)>,
    heard: Instant,
    has_prompt: bool,
    is_overdue: bool,
    deliver_at: Instant,
    sent: StepOrders,
    /// How much of the handle's steering is in `sent`.
    steered: usize,
}

impl Backend for Dispatcher {
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            self.outcome(&task, handle).await.unwrap_or_else(|error| {
                self.driver.abort(format!("{error:#}"));
                Err(Fault::new(FailureCode::Aborted, format!("{error:#}")))
            })
        })
    }
}

impl Dispatcher {
    pub fn new(driver: Arc<DriverState>, lander: Option<Lander>) -> Self {
        let lander = lander.map(|lander| Arc::new(Mutex::new(lander)));
        Self { driver, texts: Mutex::default(), lander, landing_turn: Arc::default() }
    }

    async fn outcome(&self, task: &Task, handle: &AttemptHandle) -> Result<Result<Value, Fault>> {
        let mut round = 0;
        loop {
            let ticket = StepTicket {
                of: self.driver.ticket.clone(),
                step: format!("{}-{round}", task.name),
                phase: task.phase,
                shared: task.prompt.shared,
                route: Some(task.route.clone()),
            };
            return Ok(match self.follow(ticket, task, handle).await? {
                End::Result(json) => Ok(serde_json::from_str(&json)?),
                // The end of an earlier invocation cut it off, and no driver lived to note that.
                End::Fault(Fault { code: FailureCode::Aborted, .. })
                    if !handle.is_cancelled() && handle.check_budget().is_ok() =>
                {
                    round += 1;
                    continue;
                }
                End::Fault(fault) => Err(Fault { provider: fault.code.health(), ..fault }),
                End::AbortedAlone(fault) => {
                    handle.abort(fault.message.clone());
                    Err(fault)
                }
                End::Lost(why) => Err(Fault {
                    provider: Health::Unknown,
                    ..Fault::new(FailureCode::Transport, format!("its worker was lost: {why}"))
                }),
            });
        }
    }

    async fn follow(&self, ticket: StepTicket, task: &Task, handle: &AttemptHandle) -> Result<End> {
        let place = self.driver.run.orders(&ticket.step);
        let sent = patiently(|| place.get()).await?.unwrap_or_default();
        let (began, steered) = (Instant::now(), sent.steering.len().min(handle.steering().len()));
        let mut step = Followed {
            ticket,
            handle,
            next: 0,
            worker: String::new(),
            wanted: 0,
            bytes: 0,
            turn: 0,
            offer: None,
            refused: 0,
            queued: None,
            heard: began,
            has_prompt: false,
            is_overdue: false,
            deliver_at: began,
            sent,
            steered,
        };
        loop {
            match self.advance(&mut step, task).await {
                Ok(Some(end)) => return Ok(end),
                Ok(None) => {}
                // The worker may be as unable to write as the driver is to read.
                Err(error) if error.is::<Outage>() => step.heard = Instant::now(),
                Err(error) => return Err(error),
            }
            let longest = if step.turn > 0 { LONGEST_PAUSE_TO_LAND } else { LONGEST_PAUSE };
            let pause = (began.elapsed() / 8).clamp(SHORTEST_PAUSE, longest);
            let _ = timeout(pause, handle.told()).await;
        }
    }

    async fn advance(&self, step: &mut Followed<'_>, task: &Task) -> Result<Option<End>> {
        let DriverState { run, submission, .. } = &*self.driver;
        while let Some(chunk) = run.chunk(&step.ticket.step, step.next).get().await? {
            self.driver.is_served.store(true, Ordering::Relaxed);
            for event in chunk.reports {
                step.handle.tell(event);
            }
            step.offer = chunk.offer.or(step.offer.take()).filter(|offer| offer.number > step.sent.refused);
            if chunk.end.is_some() {
                return Ok(self.land(step, false).await?.or(chunk.end));
            }
            (step.next, step.worker, step.wanted) = (step.next + 1, chunk.worker, chunk.wanted);
            (step.heard, step.bytes, step.turn) = (Instant::now(), chunk.bytes, chunk.turn);
        }
        // Nothing that this driver does once it has left may touch a step, since the next one counts on it.
        if self.driver.has_left.is_cancelled() {
            return Ok(None);
        }
        if let Some(end) = self.land(step, !step.handle.is_cancelled()).await? {
            return Ok(Some(end));
        }
        let end = match step.next {
            0 if step.handle.is_cancelled() => {
                let fault = step.handle.aborted().await;
                Some(if step.handle.abort_reason().is_some() { End::AbortedAlone(fault) } else { End::Fault(fault) })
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
        self.write_orders(step).await?;
        if step.next == 0 && Instant::now() >= step.deliver_at {
            self.deliver(step, task).await?;
        }
        if step.next == 0 && step.heard.elapsed() > PATIENCE && !std::mem::replace(&mut step.is_overdue, true) {
            step.handle.report(Activity::Held);
            if !self.driver.is_served.load(Ordering::Relaxed) {
                self.driver.warn_once(format!("no worker of `{}` has taken a step yet", submission.queue));
            }
        }
        Ok(None)
    }

    /// Gives the step's end if it has landed, now or under an earlier driver.
    async fn land(&self, step: &mut Followed<'_>, may_land: bool) -> Result<Option<End>> {
        let Some((lander, offer)) = self.lander.clone().zip(step.offer.clone()) else { return Ok(None) };
        let (name, number) = (step.ticket.step.clone(), offer.number);
        let landed = blocking(move || {
            let lander = &mut *lock(&lander);
            let updated =
                if may_land { lander.land(&name, &offer).map(|()| lander.update_checkout())? } else { Ok(()) };
            Ok((lander.landed(&name), updated))
        });
        let (landed, updated) = landed.await?;
        if let Err(error) = updated {
            self.driver.abort(step.handle.abort_run(format!("{error:#}")).message);
        }
        let Some((result, edits)) = landed else {
            (step.offer, step.refused) = (None, number);
            return Ok(None);
        };
        step.handle.tell(AttemptEvent::Landed(edits));
        Ok(Some(End::Result(result)))
    }

    async fn write_orders(&self, step: &mut Followed<'_>) -> Result<()> {
        let (handle, steering) = (step.handle, step.handle.steering());
        let mut orders = StepOrders {
            abort_reason: handle.abort_reason(),
            is_cancelled: handle.is_cancelled(),
            ..step.sent.clone()
        };
        orders.steering.extend_from_slice(&steering[step.steered..]);
        orders.refused = orders.refused.max(step.refused);
        step.queued.take_if(|(turn, _)| *turn != step.turn);
        if step.turn > 0 {
            let join = || (step.turn, maybe_done(self.landing_turn.clone().lock_owned().boxed()));
            let (_, place) = step.queued.get_or_insert_with(join);
            if place.now_or_never().is_some() {
                orders.turn = step.turn;
            }
        }
        if step.wanted > orders.granted {
            orders.heard = step.wanted;
            // With no room yet, the next round asks again.
            match handle.reserve(step.bytes).now_or_never() {
                Some(Ok(())) => orders.granted = step.wanted,
                Some(Err(fault)) => orders.refusal = Some(fault.message),
                None => {}
            }
        }
        if orders != step.sent {
            self.driver.run.orders(&step.ticket.step).put(&orders).await?;
        }
        (step.sent, step.steered) = (orders, steering.len());
        Ok(())
    }

    /// It is asked for again now and then, in case Temporal has dropped it.
    async fn deliver(&self, step: &mut Followed<'_>, task: &Task) -> Result<()> {
        if !step.has_prompt {
            self.store_prompt(&step.ticket.step, task).await?;
            step.has_prompt = true;
        }
        let DriverState { worker, submission, .. } = &*self.driver;
        match worker.cluster.server.deliver(step.ticket.clone(), submission).await {
            Ok(()) => step.deliver_at = Instant::now() + submission.lost_after,
            Err(error) => self.driver.warn_once(format!("steps are waiting: {error:#}")),
        }
        Ok(())
    }

    async fn store_prompt(&self, step: &str, task: &Task) -> Result<()> {
        if let Some(item) = &task.item {
            self.driver.run.item(step).put(item).await?;
        }
        let (prompt, mut long) = (&task.prompt, Vec::new());
        let parts = Part::split(&prompt.text, &prompt.seams, |hash, text| long.push((hash.to_owned(), text)));
        for (hash, text) in long {
            let stored = lock(&self.texts).entry(hash.clone()).or_default().clone();
            stored.get_or_try_init(async || self.driver.run.text(&hash).put(&text.to_owned()).await).await?;
        }
        self.driver.run.prompt(step).put(&parts).await
    }
}
