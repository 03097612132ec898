//! What the parts of one driver share, and the messages that it gets from workers.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::layout::{StoredRun, Submission, WorkerMessage};
use super::temporal::Ticket;
use super::worker::Worker;
use crate::journal::{Change, Journal, RunFolder};
use crate::runner::RunEvent;
use crate::system::lock;

/// What the parts of one driver share.
pub(super) struct DriverState {
    pub worker: Arc<Worker>,
    pub ticket: Ticket,
    pub run: StoredRun,
    pub submission: Submission,
    /// Set once this driver is no longer the run's. Its steps go on, for the next one to find.
    pub has_left: CancellationToken,
    /// Whether any worker has taken a step.
    pub is_served: AtomicBool,
    pub has_ended: CancellationToken,
    pub abort_reason: OnceLock<String>,
    /// Both wait for the next segment.
    pub events: Mutex<Vec<RunEvent>>,
    pub changes: Mutex<Vec<Change>>,
    pub warned: Mutex<HashSet<String>>,
}

impl DriverState {
    pub fn abort(&self, reason: String) {
        let _ = self.abort_reason.set(reason);
    }

    pub fn warn_once(&self, message: String) {
        if lock(&self.warned).insert(message.clone()) {
            lock(&self.events).push(RunEvent::Warning(message));
        }
    }

    /// Ends with the reason to abort, if there ever is one.
    pub async fn read_messages(&self, folder: RunFolder) -> String {
        let mut unfit: Option<(Instant, String)> = None;
        loop {
            let asked = self.run.abort(self.ticket.submission).get().await.ok().flatten();
            let is_unserved = |since: &Instant| {
                since.elapsed() > self.submission.lost_after && !self.is_served.load(Ordering::Relaxed)
            };
            let hopeless = unfit.as_ref().filter(|(since, _)| is_unserved(since));
            let hopeless = hopeless.map(|(_, why)| format!("no worker can take its steps: {why}"));
            if let Some(reason) = asked.or(self.abort_reason.get().cloned()).or(hopeless) {
                return reason;
            }
            for name in self.run.messages(self.ticket.submission).await.unwrap_or_default() {
                if let Ok(Some(why)) = self.open_message(&name, &folder).await {
                    unfit.get_or_insert((Instant::now(), why));
                }
            }
            sleep(TICK).await;
        }
    }

    /// Gives the reason if it is from a worker that lacks the set-up for this run.
    async fn open_message(&self, name: &str, folder: &RunFolder) -> Result<Option<String>> {
        let place = self.run.message(self.ticket.submission, name);
        let message = place.require().await?;
        place.delete().await?;
        match message {
            WorkerMessage::Order(order) => {
                let folder = folder.clone();
                let refusal = spawn_blocking(move || Journal::open(folder)?.send(&order)).await?.err();
                let answer = refusal.map(|error| format!("{error:#}"));
                self.run.answer(self.ticket.submission, name).put(&answer).await.map(|()| None)
            }
            WorkerMessage::Declined { worker, reason, is_for_files } => {
                let which = if is_for_files { "that has tools" } else { "of this run" };
                let message = format!("worker {worker} takes no step {which}: {reason}");
                lock(&self.changes).push(Change::Warned { message: message.clone() });
                self.warn_once(message);
                Ok((!is_for_files).then_some(reason))
            }
        }
    }
}

pub(super) const TICK: Duration = Duration::from_millis(500);
