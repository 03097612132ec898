//! Sends a batch once, finds it again if its answer was lost, and waits for its results.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, Ending, Rows, Stage};
use super::calls::{Sender, pause};
use crate::journal::BatchRecord;
use crate::models::provider::batch::{MAX_BYTES, Row, Status};
use crate::models::{ErrorKind, RequestError};
use crate::system::{clock, keys, lock};

/// A batch is sent once no row has come for this long, and twice as long for each that is on its way.
const QUIET: Duration = Duration::from_millis(500);
const LONGEST_OPEN: Duration = Duration::from_secs(60);
/// How far this machine's clock may be ahead of the provider's, in seconds.
const CLOCK_SKEW: i64 = 900;
/// How long a batch is looked for: after a create that failed, which may still be at work, and after a crash.
const AFTER_FAILURE: Duration = Duration::from_secs(30);
const AFTER_CRASH: Duration = Duration::from_secs(8);

pub(super) struct Queue {
    /// The provider's ids of this run's batches.
    known: Mutex<HashSet<String>>,
    on_their_way: AtomicUsize,
    has_answered: AtomicBool,
    /// The most bytes of a batch. It shrinks if the account can't queue so much, and batches then go one at a time.
    room: AtomicUsize,
    turn: tokio::sync::Mutex<()>,
    cancel: CancellationToken,
}

impl Queue {
    pub fn new(known: HashSet<String>, cancel: CancellationToken) -> Self {
        let (on_their_way, has_answered, turn) = Default::default();
        Self { known: Mutex::new(known), on_their_way, has_answered, room: AtomicUsize::new(MAX_BYTES), turn, cancel }
    }

    pub fn room(&self) -> usize {
        self.room.load(Ordering::Relaxed)
    }

    pub async fn see_through(&self, batch: &Batch, sender: &Sender<'_>) -> Ending {
        let rows = self.gather(batch).await;
        let _turn = if self.room() < MAX_BYTES { Some(self.turn.lock().await) } else { None };
        self.on_their_way.fetch_add(1, Ordering::Relaxed);
        let size = rows.as_ref().map(|rows| (rows.keys.len(), rows.bytes));
        let ended = self.send_and_follow(batch, rows, sender).await;
        self.on_their_way.fetch_sub(1, Ordering::Relaxed);
        match ended {
            Ok(Ending::Unsent(error)) if matches!(error.kind, ErrorKind::RateLimit(_)) => {
                Ending::Unsent(self.shrink(error, size).await)
            }
            Ok(ending) => ending,
            // Only the user can say that it is gone for good, and not with another account.
            Err(error) if error.message.contains("answered 404") && self.cancel.is_cancelled() => {
                Ending::Unsent(RequestError { kind: ErrorKind::Transient(None), ..error })
            }
            Err(error) => {
                let cause = match error.message.split_once("answered 404") {
                    Some(_) => {
                        "the provider doesn't know it; use the key that sent it, or give it up with `ultra abort`"
                    }
                    None => &error.message,
                };
                let reason = keys::redact_error(format!("a batch can't be followed: {cause}"));
                if self.cancel.is_cancelled() {
                    (sender.warn)(reason.clone());
                }
                sender.budget.refuse(reason);
                Ending::Unknown(RequestError { kind: ErrorKind::Transient(None), ..error })
            }
        }
    }

    /// Gives `None` if the rows have been taken before.
    async fn gather(&self, batch: &Batch) -> Option<Rows> {
        loop {
            let due = {
                let stage = &mut *lock(&batch.stage);
                let Stage::Open(rows) = stage else { return None };
                let quiet = QUIET * (1 << self.on_their_way.load(Ordering::Relaxed).min(7));
                let due = (rows.last_added + quiet).min(rows.opened + LONGEST_OPEN);
                if (due <= Instant::now() || self.cancel.is_cancelled())
                    && let Stage::Open(rows) = std::mem::replace(stage, Stage::Sealed)
                {
                    return Some(rows);
                }
                due.min(Instant::now() + QUIET)
            };
            sleep_until(due).await;
        }
    }

    /// After an error, it isn't known what has become of the batch.
    async fn send_and_follow(
        &self,
        batch: &Batch,
        rows: Option<Rows>,
        sender: &Sender<'_>,
    ) -> Result<Ending, RequestError> {
        let mut unsent = RequestError::new(ErrorKind::Transient(None), "its batch never reached the provider");
        let patience = if rows.is_some() { AFTER_FAILURE } else { AFTER_CRASH };
        if let Some(rows) = rows.filter(|_| !self.cancel.is_cancelled()) {
            match self.send(batch, rows, sender).await {
                Ok(()) => {}
                // A refusal is certain, and any other error may have come after the batch was taken.
                Err(error) if matches!(error.kind, ErrorKind::Transient(_) | ErrorKind::Unavailable(_)) => {
                    unsent = error
                }
                Err(error) if error.kind == ErrorKind::ContextFull => {
                    return Ok(Ending::Unsent(RequestError { kind: ErrorKind::RateLimit(None), ..error }));
                }
                Err(error) => return Ok(Ending::Unsent(error)),
            }
        }
        let record = match &*lock(&batch.stage) {
            Stage::Sent(record) => record.clone(),
            _ => return Ok(Ending::Unsent(unsent)),
        };
        let id = match record.id.clone() {
            Some(id) => id,
            None => match self.find(&record, patience, sender).await? {
                Some(id) => self.identify(batch, id, sender),
                None => return Ok(Ending::Unsent(unsent)),
            },
        };
        let status = self.wait_for(&id, sender).await?;
        Ok(match status.error.clone() {
            Some(error) => Ending::Unsent(error),
            None => Ending::Rows(Mutex::new(self.rows(&status, sender).await?)),
        })
    }

    async fn send(
        &self,
        batch: &Batch,
        Rows { keys, lines, .. }: Rows,
        sender: &Sender<'_>,
    ) -> Result<(), RequestError> {
        sender.say(format!("a batch of {} to be sent", keys.len()));
        let prepared = sender.model.prepare_batch(&batch.label, lines).await?;
        let record = BatchRecord {
            label: batch.label.clone(),
            model: batch.model.clone(),
            sent: clock::now(),
            size: keys.len(),
            id: None,
        };
        *lock(&batch.stage) = Stage::Sent(record.clone());
        sender.journal.note_batch(record, keys);
        sender.journal.durable().await.map_err(|error| RequestError::new(ErrorKind::Final, format!("{error:#}")))?;
        self.identify(batch, sender.model.create_batch(prepared).await?.id, sender);
        // Should this fail, the run is told, and a resume finds the batch all the same.
        let _ = sender.journal.durable().await;
        Ok(())
    }

    fn identify(&self, batch: &Batch, id: String, sender: &Sender) -> String {
        if let Stage::Sent(record) = &mut *lock(&batch.stage) {
            record.id = Some(id.clone());
        }
        self.has_answered.store(true, Ordering::Relaxed);
        lock(&self.known).insert(id.clone());
        sender.journal.note_batch_id(batch.label.clone(), id.clone());
        id
    }

    /// Where the provider keeps no label, a batch of the right time and size is known by its rows, once it has ended.
    async fn find(
        &self,
        record: &BatchRecord,
        patience: Duration,
        sender: &Sender<'_>,
    ) -> Result<Option<String>, RequestError> {
        let (start, mut others) = (Instant::now(), HashSet::new());
        loop {
            let is_late = start.elapsed() >= patience;
            let mut listed = self.call(sender, || sender.model.batches_since(record.sent / 1000 - CLOCK_SKEW)).await?;
            if let Some(ours) = listed.iter().find(|it| it.label.as_ref() == Some(&record.label)) {
                return Ok(Some(ours.id.clone()));
            }
            listed.retain(|it| {
                it.label.is_none()
                    && it.rows == record.size
                    && !others.contains(&it.id)
                    && !lock(&self.known).contains(&it.id)
            });
            for ended in listed.iter().filter(|it| it.has_ended) {
                if self.rows(ended, sender).await?.keys().any(|id| id.starts_with(&record.label)) {
                    return Ok(Some(ended.id.clone()));
                }
                others.insert(ended.id.clone());
            }
            match listed.iter().find(|it| !it.has_ended) {
                None if is_late => return Ok(None),
                None => sender.say("a batch whose answer was lost to show up".to_owned()),
                Some(Status { id, .. }) if self.cancel.is_cancelled() => {
                    return Err(RequestError::new(
                        ErrorKind::Final,
                        format!("only the end of {id} will show whether it is this run's, so it isn't cancelled"),
                    ));
                }
                Some(Status { id, .. }) => {
                    sender.say(format!("batch {id}, whose end will show whether it is this run's"))
                }
            }
            sleep(pause(start)).await;
        }
    }

    async fn wait_for(&self, id: &str, sender: &Sender<'_>) -> Result<Status, RequestError> {
        let (start, mut cancelled) = (Instant::now(), None);
        loop {
            let status = self.call(sender, || sender.model.batch_status(id)).await?;
            if status.has_ended {
                return Ok(status);
            }
            if self.cancel.is_cancelled() && cancelled.is_none() {
                cancelled = Some(Instant::now());
                // One that is ending, or cancelled already, refuses that.
                self.call(sender, || sender.model.cancel_batch(id))
                    .await
                    .or_else(|error| if error.kind == ErrorKind::Final { Ok(()) } else { Err(error) })?;
            }
            match cancelled {
                Some(since) => {
                    sender.say(format!("batch {id} to be cancelled"));
                    sleep(pause(since)).await;
                }
                None => {
                    sender.say(format!(
                        "batch {id}, with {} of {} done; it ends within a day",
                        status.finished_rows, status.rows
                    ));
                    self.cancel.run_until_cancelled(sleep(pause(start))).await;
                }
            }
        }
    }

    async fn rows(&self, status: &Status, sender: &Sender<'_>) -> Result<HashMap<String, Row>, RequestError> {
        self.call(sender, || sender.model.batch_rows(status)).await
    }

    async fn call<T, F: Future<Output = Result<T, RequestError>>>(
        &self,
        sender: &Sender<'_>,
        call: impl Fn() -> F,
    ) -> Result<T, RequestError> {
        let answered = sender.patiently(self.has_answered.load(Ordering::Relaxed), call).await;
        answered.inspect(|_| self.has_answered.store(true, Ordering::Relaxed))
    }

    /// The account has no room for a batch of this many rows and bytes. Its rows come back, into smaller ones.
    async fn shrink(&self, error: RequestError, size: Option<(usize, usize)>) -> RequestError {
        let wait = match (size, error.kind.asked_wait()) {
            (_, Some(asked)) => asked.min(LONGEST_OPEN),
            (Some((2.., bytes)), None) => {
                self.room.fetch_min(bytes / 2, Ordering::Relaxed);
                QUIET
            }
            (Some(_), None) => LONGEST_OPEN / 4,
            (None, None) => QUIET,
        };
        self.cancel.run_until_cancelled(sleep(wait)).await;
        // One row can't be split, so that uses up a try.
        RequestError {
            kind: if matches!(size, Some((1, _))) { ErrorKind::Transient(None) } else { ErrorKind::RateLimit(None) },
            ..error
        }
    }
}
