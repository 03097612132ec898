//! A local copy of a run that is on a cluster. It is a run's folder like any other, so all that reads one reads this.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;

use super::layout::{StoredRun, Submission, WorkerMessage};
use super::temporal::Ticket;
use super::{Cluster, Link, wait};
use crate::journal::{LocalCopy, Order, OrderTransport, Place, RunFolder};
use crate::runner::{BY_OPERATOR, RunEvent, StoredOutcomes};
use crate::system::clock;
use crate::workspace::checkpoint::Store;

/// The most segments that are fetched at once.
const WINDOW: usize = 32;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Mirror {
    cluster: Cluster,
    run: StoredRun,
    folder: RunFolder,
    copy: LocalCopy,
    /// Another process may have taken the copy further.
    place: Place,
    last_submission: Option<(usize, Submission)>,
}

/// Takes orders to the driver of one submission.
struct StoreTransport {
    run: StoredRun,
    submission: usize,
}

impl Mirror {
    /// Makes the copy if `runs` has none yet.
    pub async fn open(cluster: Cluster, id: &str, runs: &Path) -> Result<Self> {
        let (run, link) = (cluster.run(id), serde_json::to_string(&cluster.link)?);
        ensure!(run.manifest().exists().await?, "the store {} has no run {id}", cluster.link.store);
        let folder = match RunFolder::at(runs, id) {
            Some(folder) => folder,
            None => RunFolder::create_in(runs, id, &run.read_manifest().await?.header, Some(&link))
                .map(|(folder, _)| folder)
                .or_else(|error| RunFolder::at(runs, id).ok_or(error))?,
        };
        folder.set_link(&link)?;
        let copy = LocalCopy::open(&folder)?;
        Ok(Self { place: copy.place()?, last_submission: None, cluster, run, folder, copy })
    }

    /// Where a run is, if it is on a cluster.
    pub fn link_of(folder: &RunFolder) -> Result<Option<Link>> {
        let link = folder.link().map(|link| serde_json::from_str(&link)).transpose();
        link.with_context(|| format!("the copy of run {} is damaged; name `--temporal` and `--store`", folder.id))
    }

    /// Orders to it go to the cluster.
    pub fn folder(&self) -> RunFolder {
        let submission = self.last_submission.as_ref().map_or(0, |(number, _)| *number);
        self.folder.clone().with_transport(Arc::new(StoreTransport { run: self.run.clone(), submission }))
    }

    pub(super) fn into_folder(self) -> RunFolder {
        self.folder
    }

    pub(super) fn place(&self) -> Place {
        self.place
    }

    pub async fn last_submission(&mut self) -> Result<Option<(usize, Submission)>> {
        let mut next = self.last_submission.as_ref().map_or(self.place.submission.unwrap_or(0), |it| it.0 + 1);
        while let Some(submission) = self.run.submission(next).get().await? {
            self.last_submission = Some((next, submission));
            next += 1;
        }
        Ok(self.last_submission.clone())
    }

    /// Whether a driver has begun on the last submission.
    pub fn has_begun(&self) -> bool {
        self.place.submission == self.last_submission.as_ref().map(|(number, _)| *number)
    }

    pub fn has_ended(&self) -> bool {
        self.last_submission.as_ref().is_some_and(|(number, _)| self.place.ends(*number))
    }

    /// Brings all up to date, and gives whether the run is going on.
    pub async fn refresh(&mut self, mut on_event: impl FnMut(RunEvent)) -> Result<bool> {
        let last = self.last_submission().await?;
        self.pull(&mut on_event).await?;
        let mut is_running = false;
        if let Some((submission, _)) = last.filter(|_| !self.has_ended()) {
            let is_open = self.cluster.server.is_open(&Ticket { run: self.run.id.clone(), submission }).await?;
            // A driver stores its end before its workflow closes.
            self.pull(&mut on_event).await?;
            is_running = is_open && !self.has_ended();
        }
        let was_running = self.folder.mark_running(is_running)?;
        if !is_running && (was_running || !self.folder.output_path().exists()) {
            let stored = StoredOutcomes::open(self.folder.clone())?;
            self.folder.save(&stored.replay(&stored.journal.job()?)?)?;
        }
        Ok(is_running)
    }

    /// Takes in the new segments of the journal.
    pub async fn pull(&mut self, mut on_event: impl FnMut(RunEvent)) -> Result<()> {
        let mut window = 1;
        loop {
            let (run, first) = (&self.run, self.place.segments);
            for segment in try_join_all((first..first + window).map(async |it| run.segment(it).get().await)).await? {
                let Some(segment) = segment else { return Ok(()) };
                self.place = self.copy.extend(self.place, segment.submission, &segment.changes)?;
                for event in segment.events {
                    on_event(event);
                }
            }
            window = WINDOW.min(2 * window);
        }
    }

    pub async fn is_isolated(&self) -> Result<bool> {
        self.run.start().exists().await
    }

    /// Takes in the contents of the changes, which the journal only names.
    pub async fn pull_changes(&self) -> Result<()> {
        let Some(start) = self.run.start().get().await? else { return Ok(()) };
        let store = Store::for_packs(&self.folder.checkpoint_path(), &start.uncommitted)?;
        for number in 0.. {
            let Some(landing) = self.run.landing(number).get().await? else { break };
            store.unpack(&landing.changes)?;
        }
        for step in self.run.steps_that_left_changes().await? {
            store.unpack(&self.run.left(&step).require().await?)?;
        }
        Ok(())
    }

    /// Call `refresh` first, and only submit a run that isn't going on.
    pub async fn submit(&mut self, submission: Submission) -> Result<()> {
        let number = self.last_submission.as_ref().map_or(0, |(number, _)| number + 1);
        self.cluster.submit(Ticket { run: self.run.id.clone(), submission: number }, &submission).await?;
        self.last_submission = Some((number, submission));
        self.folder.mark_running(true).map(drop)
    }

    pub async fn abort(&self, reason: String) -> Result<()> {
        self.run.abort(self.last_submission.as_ref().map_or(0, |(number, _)| *number)).put(&reason).await
    }
}

impl OrderTransport for StoreTransport {
    fn send(&self, order: &Order) -> Result<()> {
        wait(async {
            if matches!(order, Order::AbortRun) {
                return self.run.abort(self.submission).put(&BY_OPERATOR.to_owned()).await;
            }
            let (name, start) = (format!("{}-{:08x}", clock::now(), fastrand::u32(..)), Instant::now());
            self.run.message(self.submission, &name).put(&WorkerMessage::Order(order.clone())).await?;
            loop {
                match self.run.answer(self.submission, &name).get().await? {
                    Some(Some(refusal)) => bail!(refusal),
                    Some(None) => return Ok(()),
                    None => tokio::time::sleep(Duration::from_millis(100)).await,
                }
                ensure!(start.elapsed() < PATIENCE, "no driver has answered; the next one gets the order");
            }
        })
    }
}

impl fmt::Debug for StoreTransport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the store of run {}", self.run.id)
    }
}
