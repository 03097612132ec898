//! Supervises an attempt on a worker, in the driver's place: its events go through the store, and so do the answers.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::bucket::patiently;
use super::context::WorkerContext;
use super::layout::{Chunk, End, Offer, StepOrders};
use super::worker::Log;
use super::worktrees::{Next, StepWorktree};
use crate::agents::{Activity, AttemptEvent, AttemptHandle, Landing, Operation, Supervisor, keep_end_of_draft};
use crate::plan::{Effect, PhaseId};
use crate::system::{blocking, lock};

const TICK: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);
const NO_DRIVER: &str = "under a limit a driver must allow each request; start a worker that drives, or abort the run";

pub(super) struct RemoteSupervisor {
    context: Arc<WorkerContext>,
    log: Arc<dyn Log>,
    step: String,
    place: Place,
    /// The next chunk, as far as it has come.
    outbox: Mutex<Chunk>,
    is_urgent: Notify,
    /// Who waits for that chunk to be stored.
    waiting: Mutex<Vec<oneshot::Sender<()>>>,
    orders: Mutex<StepOrders>,
    /// How many turns it has asked for, and offers it has made.
    asked: AtomicUsize,
    pub cancel: CancellationToken,
}

/// Where a step works.
pub(super) struct Place {
    pub phase: PhaseId,
    pub folder: PathBuf,
    pub worktree: Option<Arc<Mutex<StepWorktree>>>,
}

impl RemoteSupervisor {
    pub fn new(context: Arc<WorkerContext>, log: Arc<dyn Log>, step: String, place: Place, claim: Chunk) -> Arc<Self> {
        let (is_urgent, waiting, orders, asked) = Default::default();
        let (outbox, cancel) = (Mutex::new(claim), context.aborted.child_token());
        Arc::new(Self { context, log, step, place, outbox, is_urgent, waiting, orders, asked, cancel })
    }

    pub async fn finish(&self, end: End) {
        let wants_changes = self.is_writer() && !matches!(end, End::Result(_));
        let keep = async {
            if let Some(Some(pack)) = self.in_worktree(move |worktree| worktree.close(wants_changes)).await? {
                self.context.run.left(&self.step).put(&pack).await?;
                self.on_event(AttemptEvent::Left { base: pack.old, tree: pack.new });
            }
            anyhow::Ok(())
        };
        if let Err(error) = keep.await {
            self.log.warn(&format!("the changes of a dropped step of run {} are lost: {error:#}", self.context.run.id));
        }
        lock(&self.outbox).end = Some(end);
        self.is_urgent.notify_one();
    }

    /// Ends once the step's end is stored, or with `false` once the driver has stored another.
    pub async fn report(self: Arc<Self>, handle: Arc<AttemptHandle>) -> Result<bool> {
        let _stop_the_step = self.cancel.clone().drop_guard();
        let (mut number, mut written) = (1, Instant::now());
        loop {
            let is_urgent = timeout(TICK, self.is_urgent.notified()).await.is_ok();
            // An empty chunk shows that the worker is alive.
            let is_due = written.elapsed() + TICK > self.context.submission.lost_after / 4;
            if is_urgent || is_due || !lock(&self.outbox).reports.is_empty() {
                let waiting = std::mem::take(&mut *lock(&self.waiting));
                let (chunk, place) = (self.next_chunk(), self.context.run.chunk(&self.step, number));
                let is_ours = patiently(|| place.create(&chunk)).await?;
                if !is_ours || chunk.end.is_some() {
                    return Ok(is_ours);
                }
                for done in waiting {
                    let _ = done.send(());
                }
                (number, written) = (number + 1, Instant::now());
            }
            self.read_orders(&handle).await;
        }
    }

    fn next_chunk(&self) -> Chunk {
        let outbox = &mut *lock(&self.outbox);
        let shorten = |report: AttemptEvent| match report {
            AttemptEvent::Draft(part, mut text) => {
                if !self.context.submission.options.drafts {
                    keep_end_of_draft(&mut text);
                }
                AttemptEvent::Draft(part, text)
            }
            other => other,
        };
        let reports = outbox.reports.drain(..).map(shorten).collect();
        Chunk { worker: outbox.worker.clone(), reports, offer: outbox.offer.take(), end: outbox.end.take(), ..*outbox }
    }

    async fn read_orders(&self, handle: &AttemptHandle) {
        let Ok(Some(new)) = self.context.run.orders(&self.step).get().await else { return };
        // Two reads may cross, so nothing is ever taken back.
        let orders = &mut *lock(&self.orders);
        for text in new.steering.into_iter().skip(orders.steering.len()) {
            handle.steer(orders.steering.push_mut(text).clone());
        }
        (orders.granted, orders.heard) = (orders.granted.max(new.granted), orders.heard.max(new.heard));
        (orders.turn, orders.refused) = (orders.turn.max(new.turn), orders.refused.max(new.refused));
        orders.refusal = orders.refusal.take().or(new.refusal);
        if let Some(reason) = new.abort_reason {
            handle.abort(reason);
        }
        if new.is_cancelled {
            self.cancel.cancel();
        }
    }

    fn is_writer(&self) -> bool {
        self.context.job.plan[self.place.phase].effect == Effect::Writing
    }

    /// Gives `None` if it has none.
    async fn in_worktree<T: Send + 'static>(
        &self,
        work: impl Fn(&mut StepWorktree) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(worktree) = &self.place.worktree else { return Ok(None) };
        let once = || {
            let (worktree, work) = (worktree.clone(), work.clone());
            blocking(move || work(&mut lock(&worktree)))
        };
        patiently(once).await.map(Some)
    }

    /// The driver decides. The turn only saves verifying again and again while others land.
    async fn offer(&self, result: &Value, handle: &AttemptHandle) -> Result<Landing> {
        if !self.is_writer() || self.in_worktree(StepWorktree::has_changes).await? != Some(true) {
            return Ok(Landing::Done);
        }
        let phase = &self.context.job.plan[self.place.phase].id;
        let must_pass = !self.context.submission.options.verification(phase).commands.is_empty();
        handle.report(Activity::Held);
        if must_pass && lock(&self.outbox).turn == 0 {
            let turn = self.ask(|outbox, number| outbox.turn = number);
            while lock(&self.orders).turn < turn {
                self.pause(handle).await;
            }
        }
        loop {
            let (after, changes) = match self.in_worktree(move |worktree| worktree.prepare(must_pass)).await? {
                Some(Next::Offer(after, changes)) => (after, changes),
                Some(Next::Tell(landing)) => return Ok(landing),
                None => return Ok(Landing::Done),
            };
            let result = result.to_string();
            let number = self.ask(|outbox, number| {
                outbox.offer = Some(Offer { number, after, is_verified: must_pass, result, changes })
            });
            while lock(&self.orders).refused < number {
                let step = self.step.clone();
                if self.in_worktree(move |worktree| worktree.has_landed(&step)).await? == Some(true) {
                    return Ok(Landing::Done);
                }
                self.pause(handle).await;
            }
        }
    }

    /// Gives the question's number.
    fn ask(&self, put: impl FnOnce(&mut Chunk, usize)) -> usize {
        let number = self.asked.fetch_add(1, Ordering::Relaxed) + 1;
        put(&mut lock(&self.outbox), number);
        self.is_urgent.notify_one();
        number
    }

    async fn pause(&self, handle: &AttemptHandle) {
        sleep(POLL).await;
        self.read_orders(handle).await;
    }
}

impl Supervisor for RemoteSupervisor {
    fn on_event(&self, report: AttemptEvent) {
        let reports = &mut lock(&self.outbox).reports;
        match (reports.last_mut(), report) {
            (Some(AttemptEvent::Draft(last, text)), AttemptEvent::Draft(part, more)) if *last == part => *text += &more,
            (_, AttemptEvent::Wrote(path)) => {
                reports.push(AttemptEvent::Wrote(path.strip_prefix(&self.place.folder).unwrap_or(&path).to_owned()));
            }
            (_, report) => reports.push(report),
        }
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), String>> {
        let (done, is_done) = oneshot::channel();
        lock(&self.waiting).push(done);
        self.is_urgent.notify_one();
        Box::pin(async { is_done.await.map_err(|_| "its driver has taken it for lost".to_owned()) })
    }

    fn admit(&self) -> Result<(), String> {
        lock(&self.orders).refusal.clone().map_or(Ok(()), Err)
    }

    /// Only the driver knows what the whole run has used, so under a limit each request waits until it is allowed.
    fn reserve<'a>(&'a self, bytes: usize, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            // It goes back to work, so others may land.
            if std::mem::take(&mut lock(&self.outbox).turn) > 0 {
                self.is_urgent.notify_one();
            }
            if !self.context.submission.options.has_caps() {
                return Ok(());
            }
            let wanted = {
                let outbox = &mut *lock(&self.outbox);
                (outbox.wanted, outbox.bytes) = (outbox.wanted + 1, bytes);
                outbox.wanted
            };
            self.is_urgent.notify_one();
            handle.stop_clock();
            let asked = Instant::now();
            while self.admit().is_ok() && lock(&self.orders).granted < wanted {
                let is_heard = lock(&self.orders).heard >= wanted;
                if asked.elapsed() > PATIENCE && !is_heard && self.context.is_news(NO_DRIVER) {
                    self.log.warn(&format!("steps of run {} are waiting: {NO_DRIVER}", self.context.run.id));
                }
                self.pause(handle).await;
            }
            self.admit()
        })
    }

    fn catch_up<'a>(&'a self, handle: &'a AttemptHandle) -> BoxFuture<'a, ()> {
        Box::pin(self.read_orders(handle))
    }

    fn begin(&self, operation: Operation) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            self.in_worktree(move |it| it.begin(&operation)).await.map(drop).map_err(|error| format!("{error:#}"))
        })
    }

    fn end(&self, is_still_running: bool) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            self.in_worktree(move |it| it.end(is_still_running)).await.map(drop).map_err(|error| format!("{error:#}"))
        })
    }

    fn land<'a>(&'a self, result: &'a Value, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Landing, String>> {
        Box::pin(async { self.offer(result, handle).await.map_err(|error| format!("{error:#}")) })
    }
}
