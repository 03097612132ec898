//! Drives a submission on a worker: the usual sitting, on a scratch copy of the journal that is replicated as it grows.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::bucket::patiently;
use super::dispatcher::Dispatcher;
use super::layout::{Letter, Segment, StoredRun};
use super::temporal::Ticket;
use super::{Mirror, Submission, Worker};
use crate::runtime::lock;
use crate::runtime::runner::{Archive, Notice, Observer, Sitting};
use crate::runtime::store::{Change, Journal, Replica, RunFolder};

const TICK: Duration = Duration::from_millis(500);

/// What the parts of one driver share.
pub(super) struct Seat {
    pub worker: Arc<Worker>,
    pub ticket: Ticket,
    pub run: StoredRun,
    pub submission: Submission,
    /// Set once this driver is no longer the run's. Its steps go on, for the next one to find.
    pub has_left: CancellationToken,
    has_ended: CancellationToken,
    abort_reason: OnceLock<String>,
    /// Both wait for the next segment.
    notices: Mutex<Vec<Notice>>,
    changes: Mutex<Vec<Change>>,
    warned: Mutex<HashSet<String>>,
}

/// Turns the journal's changes into segments.
struct Segments {
    seat: Arc<Seat>,
    runtime: Handle,
    number: usize,
    next: Segment,
    written: Instant,
}

/// An error has Temporal give the submission to another driver.
pub(super) async fn drive(worker: Arc<Worker>, ticket: Ticket) -> Result<()> {
    let run = worker.cluster.run(&ticket.run);
    let has_left = CancellationToken::new();
    let _leave = has_left.clone().drop_guard();
    let hand_on = async {
        worker.draining.cancelled().await;
        // Under a limit, this worker's own steps can't end without a driver, and there may be no other.
        if run.submission(ticket.submission).require().await.is_ok_and(|it| it.options.has_budget()) {
            worker.steps.closed().await;
        }
        has_left.cancel();
        worker.log.tell(&format!("Handing run {} on", run.id));
        std::future::pending().await
    };
    // A sitting reads SQLite between its waits, so it gets a thread.
    let (theirs, ticket, left) = (worker.clone(), ticket.clone(), has_left.clone());
    let sit = move || Handle::current().block_on(left.run_until_cancelled(sit(theirs, ticket, left.clone())));
    let driven = tokio::select! {
        driven = spawn_blocking(sit) => driven?,
        never = hand_on => never,
    };
    let driven: Result<()> = driven.context("this worker has handed the run on")?;
    driven.inspect_err(|error| worker.log.warn(&format!("run {} needs another driver: {error:#}", run.id)))
}

async fn sit(worker: Arc<Worker>, ticket: Ticket, has_left: CancellationToken) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("ultra-driver-").tempdir()?;
    let mut mirror = Mirror::open(worker.cluster.clone(), &ticket.run, scratch.path()).await?;
    mirror.pull(drop).await?;
    let (number, submission) = mirror.last_submission().await?.context("the run was never submitted")?;
    let place = mirror.place();
    if number > ticket.submission || place.ends(number) {
        return Ok(());
    }
    let is_first = place.submission != Some(number);
    worker.log.tell(&format!("{} run {}", if is_first { "Driving" } else { "Taking over" }, ticket.run));

    let folder = mirror.into_folder();
    let _lock = folder.lock()?;
    let archive = Archive::open(folder.clone())?;
    let (job, options) = (archive.journal.job()?, submission.options.clone());
    let seat = Arc::new(Seat {
        run: worker.cluster.run(&ticket.run),
        has_ended: CancellationToken::new(),
        abort_reason: OnceLock::new(),
        notices: Mutex::default(),
        changes: Mutex::default(),
        warned: Mutex::default(),
        worker,
        ticket,
        submission,
        has_left,
    });
    let segments = Segments {
        seat: seat.clone(),
        runtime: Handle::current(),
        number: place.segments,
        next: Segment { submission: number, driver: fastrand::u64(..), ..Segment::default() },
        written: Instant::now(),
    };
    let dispatcher = Arc::new(Dispatcher::new(seat.clone()));
    let sitting = Sitting {
        engine: job.engine(&options, seat.submission.concurrency)?,
        backend: dispatcher.clone(),
        retry_dropped: seat.submission.retry_dropped && is_first,
        replica: Some(Box::new(segments)),
        reuse: None,
        job,
        options,
        archive,
    };
    let aggregate = sitting.drive(seat.clone(), seat.read_letters(folder, &dispatcher)).await?;
    ensure!(seat.has_ended.is_cancelled(), "{}", aggregate.abort_reason.unwrap_or_default());
    seat.worker.log.tell(&format!("Run {} has ended: {}", seat.run.id, aggregate.execution_status));
    Ok(())
}

impl Seat {
    pub fn abort(&self, reason: String) {
        let _ = self.abort_reason.set(reason);
    }

    pub fn warn_once(&self, message: String) {
        if lock(&self.warned).insert(message.clone()) {
            self.notice(&Notice::Warning(message));
        }
    }

    /// Ends with the reason to abort, if there ever is one.
    async fn read_letters(&self, folder: RunFolder, dispatcher: &Dispatcher) -> String {
        let mut unfit: Option<(Instant, String)> = None;
        loop {
            let asked = self.run.abort(self.ticket.submission).get().await.ok().flatten();
            let is_unserved = |since: &Instant| {
                since.elapsed() > self.submission.lost_after && !dispatcher.is_served.load(Ordering::Relaxed)
            };
            let hopeless = unfit.as_ref().filter(|(since, _)| is_unserved(since));
            let hopeless = hopeless.map(|(_, why)| format!("no worker can take its steps: {why}"));
            if let Some(reason) = asked.or(self.abort_reason.get().cloned()).or(hopeless) {
                return reason;
            }
            for name in self.run.letters(self.ticket.submission).await.unwrap_or_default() {
                if let Ok(Some(why)) = self.open_letter(&name, &folder).await {
                    unfit.get_or_insert((Instant::now(), why));
                }
            }
            sleep(TICK).await;
        }
    }

    /// Gives the reason if it is from a worker that lacks the set-up for this run.
    async fn open_letter(&self, name: &str, folder: &RunFolder) -> Result<Option<String>> {
        let place = self.run.letter(self.ticket.submission, name);
        let letter = place.require().await?;
        place.delete().await?;
        match letter {
            Letter::Order(order) => {
                let folder = folder.clone();
                let refusal = spawn_blocking(move || Journal::open(folder)?.send(&order)).await?.err();
                let answer = refusal.map(|error| format!("{error:#}"));
                self.run.answer(self.ticket.submission, name).put(&answer).await.map(|()| None)
            }
            Letter::Declined { worker, reason, is_for_files } => {
                let which = if is_for_files { "that has tools" } else { "of this run" };
                let message = format!("worker {worker} takes no step {which}: {reason}");
                lock(&self.changes).push(Change::Warned { message: message.clone() });
                self.warn_once(message);
                Ok((!is_for_files).then_some(reason))
            }
        }
    }
}

impl Observer for Seat {
    fn notice(&self, notice: &Notice) {
        lock(&self.notices).push(notice.clone());
    }
}

impl Replica for Segments {
    fn keep(&mut self, changes: Vec<Change>, is_urgent: bool) -> Result<()> {
        let (seat, next) = (&self.seat, &mut self.next);
        // Each copy of the journal has its own orders.
        next.changes.extend(changes.into_iter().filter(|change| !matches!(change, Change::Answered { .. })));
        next.changes.append(&mut lock(&seat.changes));
        next.notices.append(&mut lock(&seat.notices));
        if next.changes.is_empty() && next.notices.is_empty() || !is_urgent && self.written.elapsed() < TICK {
            return Ok(());
        }
        let place = seat.run.segment(self.number);
        let created = self.runtime.block_on(seat.has_left.run_until_cancelled(patiently(|| place.create(next))));
        if created.transpose()? != Some(true) {
            seat.has_left.cancel();
            bail!("another driver has taken over");
        }
        if next.changes.iter().any(Change::ends_sitting) {
            seat.has_ended.cancel();
        }
        (next.changes, next.notices) = Default::default();
        (self.number, self.written) = (self.number + 1, Instant::now());
        Ok(())
    }
}
