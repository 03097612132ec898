//! Drives a submission on a worker: the usual invocation, on a scratch copy of the journal that is replicated as it grows.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::bucket::patiently;
use super::dispatcher::Dispatcher;
use super::driver_state::{DriverState, TICK};
use super::lander::Lander;
use super::layout::Segment;
use super::mirror::Mirror;
use super::temporal::Ticket;
use super::worker::Worker;
use crate::engine::Event;
use crate::journal::{Change, Replica};
use crate::runner::{Invocation, Retry, StoredOutcomes};
use crate::system::{blocking, lock};

/// Turns the journal's changes into segments.
struct Segments {
    driver: Arc<DriverState>,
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
        if run.submission(ticket.submission).require().await.is_ok_and(|it| it.options.has_caps()) {
            worker.steps.closed().await;
        }
        has_left.cancel();
        worker.log.tell(&format!("Handing run {} on", run.id));
        std::future::pending().await
    };
    // An invocation reads SQLite between its waits, so it gets a thread.
    let (theirs, ticket, left) = (worker.clone(), ticket.clone(), has_left.clone());
    let drive_here =
        move || Handle::current().block_on(left.run_until_cancelled(drive_here(theirs, ticket, left.clone())));
    let driven = tokio::select! {
        driven = spawn_blocking(drive_here) => driven?,
        never = hand_on => never,
    };
    let driven: Result<()> = driven.context("this worker has handed the run on")?;
    driven.inspect_err(|error| worker.log.warn(&format!("run {} needs another driver: {error:#}", run.id)))
}

async fn drive_here(worker: Arc<Worker>, ticket: Ticket, has_left: CancellationToken) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("ultra-driver-").tempdir()?;
    let mut mirror = Mirror::open(worker.cluster.clone(), &ticket.run, scratch.path()).await?;
    mirror.pull(drop).await?;
    let (number, submission) = mirror.last_submission().await?.context("the run was never submitted")?;
    let place = mirror.place();
    if number > ticket.submission || place.ends(number) {
        return Ok(());
    }
    let is_first = place.submission != Some(number);
    let lander = if submission.options.isolates() { Some(lander(&worker, &ticket).await?) } else { None };
    worker.log.tell(&format!("{} run {}", if is_first { "Driving" } else { "Taking over" }, ticket.run));

    let folder = mirror.into_folder();
    let _lock = folder.lock()?;
    let stored = StoredOutcomes::open(folder.clone())?;
    let (job, options) = (stored.journal.job()?, submission.options.clone());
    let driver = Arc::new(DriverState {
        run: worker.cluster.run(&ticket.run),
        is_served: AtomicBool::new(false),
        has_ended: CancellationToken::new(),
        abort_reason: OnceLock::new(),
        events: Mutex::default(),
        changes: Mutex::default(),
        warned: Mutex::default(),
        worker,
        ticket,
        submission,
        has_left,
    });
    let segments = Segments {
        driver: driver.clone(),
        runtime: Handle::current(),
        number: place.segments,
        next: Segment { submission: number, driver: fastrand::u64(..), ..Segment::default() },
        written: Instant::now(),
    };
    let (mut engine, mut warnings) =
        (job.engine(&options, driver.submission.concurrency)?, driver.submission.warnings.clone());
    let (lander, updated) = lander.unzip();
    if let Some(updated) = updated {
        let Worker { name, folders, .. } = &*driver.worker;
        let notice = format!("the changes land in {}, the checkout of worker {name}", folders.working.display());
        driver.warn_once(warnings.push_mut(notice).clone());
        if let Err(reason) = updated.map_err(|error| format!("{error:#}")) {
            // That also stops the steps that an earlier driver has started.
            driver.run.abort(number).put(&reason).await?;
            engine.handle(Event::Abort(reason));
        }
    }
    let backend = Arc::new(Dispatcher::new(driver.clone(), lander));
    let invocation = Invocation {
        retry: if is_first { Retry::asked(driver.submission.retry_dropped) } else { Retry::None },
        warnings,
        replica: Some(Box::new(segments)),
        cluster_layout: Some(driver.run.read_manifest().await?.version),
        ..Invocation::new(job, options, engine, backend, stored)
    };
    let observed = driver.clone();
    let observer = Arc::new(move |event| lock(&observed.events).push(event));
    let aggregate = invocation.drive(observer, driver.read_messages(folder)).await?;
    ensure!(driver.has_ended.is_cancelled(), "{}", aggregate.abort_reason.unwrap_or_default());
    driver.worker.log.tell(&format!("Run {} has ended: {}", driver.run.id, aggregate.execution_status));
    Ok(())
}

/// Fails if this worker's checkout isn't one for the run's changes. Also gives whether it now has those so far.
async fn lander(worker: &Worker, ticket: &Ticket) -> Result<(Lander, Result<()>)> {
    let (run, folders) = (worker.cluster.run(&ticket.run), worker.folders.clone());
    let revision = run.read_manifest().await?.revision.context("the run has no revision")?;
    revision.check(&folders.working, true).await.context("its changes can't land here")?;
    let start = run.start().require().await?;
    blocking(move || {
        let mut lander = Lander::open(run, &start, &folders)?;
        let updated = lander.update_checkout();
        Ok((lander, updated))
    })
    .await
}

impl Replica for Segments {
    fn keep(&mut self, changes: Vec<Change>, is_urgent: bool) -> Result<()> {
        let (driver, next) = (&self.driver, &mut self.next);
        // Each copy of the journal has its own orders.
        next.changes.extend(changes.into_iter().filter(|change| !matches!(change, Change::Answered { .. })));
        next.changes.append(&mut lock(&driver.changes));
        next.events.append(&mut lock(&driver.events));
        if next.changes.is_empty() && next.events.is_empty() || !is_urgent && self.written.elapsed() < TICK {
            return Ok(());
        }
        let place = driver.run.segment(self.number);
        let created = self.runtime.block_on(driver.has_left.run_until_cancelled(patiently(|| place.create(next))));
        if created.transpose()? != Some(true) {
            driver.has_left.cancel();
            bail!("another driver has taken over");
        }
        if next.changes.iter().any(Change::ends_invocation) {
            driver.has_ended.cancel();
        }
        (next.changes, next.events) = Default::default();
        (self.number, self.written) = (self.number + 1, Instant::now());
        Ok(())
    }
}
