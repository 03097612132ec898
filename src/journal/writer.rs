//! Writes one invocation into a journal, in order, from a thread of its own.
//!
//! Changes wait in a queue until something must be durable, or else for a short tick. So the steps that end
//! together share one transaction and one sync, and a quick step costs no other.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use tokio::sync::{mpsc, oneshot};

use super::change::{AttemptRow, Change};
use super::columns::to_json;
use super::database;
use super::orders::Order;
use super::overview::Overview;
use super::reader::Journal;
use super::records::{BatchRecord, Definition};
use super::transcript::Part;
use crate::agents::Entry;
use crate::engine::{Assignment, Fault, Key, Status, Usage};
use crate::plan::PhaseId;
use crate::project::RunOptions;
use crate::system::clock::now;
use crate::system::lock;
use crate::workspace::LeftFile;

const TICK: Duration = Duration::from_millis(100);
/// The least time from the start of one sync to the next. A sync takes more CPU time than all else that a step writes.
const SYNC_GAP: Duration = Duration::from_millis(2);

pub struct Writer {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
    invocation: usize,
}

/// Another place that has the journal.
pub trait Replica: Send {
    /// Gets all changes in order, at least once a tick. If it `is_urgent`, all so far must be durable on return.
    fn keep(&mut self, changes: Vec<Change>, is_urgent: bool) -> Result<()>;
}

/// What the thread has for the driver.
pub enum WriterEvent {
    Order(usize, Order),
    /// Nothing more will be written.
    Failed(String),
}

/// What the row of a new attempt is made from.
pub struct NewAttempt<'a> {
    pub assignment: &'a Assignment,
    pub definition: usize,
    pub why: Option<String>,
    pub is_reused: bool,
    /// The attempt that this one is, at a new position.
    pub original: Option<usize>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    is_urgent: Condvar,
}

#[derive(Default)]
struct Queue {
    changes: Vec<Change>,
    /// For watchers. Only the last for each attempt and each phase is written, at the next tick.
    doing: HashMap<usize, Change>,
    items: HashMap<PhaseId, Change>,
    waiting: Vec<oneshot::Sender<()>>,
    is_closed: bool,
    failure: Option<String>,
    next_attempt: usize,
    stored_texts: HashSet<String>,
}

impl Writer {
    /// Begins the next invocation. The ids of `definitions` follow those that the overview has.
    pub fn start(
        journal: &Journal,
        overview: &Overview,
        options: &RunOptions,
        definitions: &[(PhaseId, Definition)],
        mut replica: Option<Box<dyn Replica>>,
    ) -> Result<(Self, mpsc::UnboundedReceiver<WriterEvent>)> {
        let path = journal.folder.journal_path();
        let context = format!("can't write to the journal {}", path.display());
        let mut open = || {
            let connection = database::connect_to_write(&path)?;
            // With a replica, this copy is only scratch.
            connection.pragma_update(None, "synchronous", if replica.is_some() { "OFF" } else { "FULL" })?;
            connection.pragma_update(None, "fullfsync", true)?;
            let defined = definitions.iter().enumerate().map(|(index, (phase, definition))| Change::Defined {
                id: overview.definitions.len() + index,
                phase: phase.0,
                definition: to_json(definition),
            });
            let began = Change::InvocationBegan { time: now(), options: to_json(options) };
            commit(&connection, &mut replica, [began].into_iter().chain(defined).collect(), false).map(|()| connection)
        };
        let connection = open().context(context.clone())?;
        let (shared, (sender, events)) = (Arc::<Shared>::default(), mpsc::unbounded_channel());
        lock(&shared.queue).next_attempt = overview.attempts.len();
        let theirs = shared.clone();
        let thread = thread::Builder::new().name("journal".to_owned()).spawn(move || {
            if let Err(error) = theirs.serve(&connection, replica, &sender) {
                let mut queue = lock(&theirs.queue);
                let failure = queue.failure.insert(format!("{context}: {}", error.root_cause())).clone();
                queue.waiting.clear();
                let _ = sender.send(WriterEvent::Failed(failure));
            }
        })?;
        Ok((Self { shared, thread: Mutex::new(Some(thread)), invocation: overview.invocation + 1 }, events))
    }

    /// Gives the id of the new attempt.
    pub fn begin(&self, attempt: NewAttempt) -> usize {
        lock(&self.shared.queue).begin(self.invocation, attempt)
    }

    /// Ends an attempt and begins the next of its step, so that no crash comes between them.
    pub fn replace(&self, failed: usize, outcome: &Result<serde_json::Value, Fault>, next: NewAttempt) -> usize {
        let ended = Change::ended(failed, outcome, false);
        let mut queue = lock(&self.shared.queue);
        let id = queue.begin(self.invocation, next);
        queue.doing.remove(&failed);
        queue.changes.push(ended);
        id
    }

    pub fn reopen(&self, attempt: usize) {
        self.write(Change::Reopened { attempt, invocation: self.invocation });
    }

    pub fn record(&self, attempt: usize, number: usize, entry: &Entry) {
        let parts = Part::split(&entry.text, &entry.seams, |hash, text| {
            let mut queue = lock(&self.shared.queue);
            if queue.stored_texts.insert(hash.to_owned()) {
                queue.changes.push(Change::Text { hash: hash.to_owned(), text: text.to_owned() });
            }
        });
        let (kind, tool, image) = (entry.kind, entry.tool.clone(), entry.image_hash.clone());
        self.write(Change::Entry { attempt, number, kind, tool, image, parts: to_json(&parts) });
    }

    /// `usage` is the attempt's total so far.
    pub fn spend(&self, attempt: usize, usage: Usage) {
        self.write(Change::Spent { attempt, usage });
    }

    /// Stores a reply together with the usage that includes it. `entries` came before it. `row` is its row in a batch.
    pub fn reply(&self, attempt: usize, entries: usize, reply: String, usage: Usage, row: Option<Key>) {
        let changes = [Change::Reply { attempt, entries, reply }, Change::Spent { attempt, usage }];
        lock(&self.shared.queue).changes.extend(changes.into_iter().chain(row.map(|key| Change::Unbatched { key })));
    }

    /// They are stored together, or not at all.
    pub fn write_all(&self, changes: Vec<Change>) {
        lock(&self.shared.queue).changes.extend(changes);
    }

    pub fn note_batch(&self, batch: BatchRecord, keys: Vec<Key>) {
        self.write(Change::Batched { batch, keys });
    }

    pub fn note_batch_id(&self, label: String, id: String) {
        self.write(Change::BatchCreated { label, id });
    }

    /// The step's row has brought no reply.
    pub fn unbatch(&self, key: Key) {
        self.write(Change::Unbatched { key });
    }

    pub fn end(&self, attempt: usize, outcome: &Result<serde_json::Value, Fault>, stands: bool) {
        let ended = Change::ended(attempt, outcome, stands);
        let mut queue = lock(&self.shared.queue);
        // Nothing goes on from the reply that brought a result, and most steps have no other.
        let is_its_reply = |change: &Change| matches!(change, Change::Reply { attempt: of, .. } if *of == attempt);
        if let Some(back) = queue.changes.iter().rev().take(8).position(is_its_reply).filter(|_| outcome.is_ok()) {
            let index = queue.changes.len() - 1 - back;
            queue.changes.remove(index);
        }
        queue.doing.remove(&attempt);
        queue.changes.push(ended);
    }

    pub fn note_write(&self, attempt: usize, path: &str) {
        self.write(Change::Wrote { attempt, path: path.to_owned() });
    }

    pub fn note_left(&self, path: String, LeftFile { fingerprint, is_claimed }: LeftFile) {
        self.write(Change::Left { path, fingerprint, is_claimed });
    }

    /// All that the phase has changed is noted.
    pub fn note_settled(&self, phase: PhaseId) {
        self.write(Change::Settled { invocation: self.invocation, phase: phase.0 });
    }

    pub fn redefine(&self, attempt: usize, definition: usize) {
        self.write(Change::Redefined { attempt, definition });
    }

    /// The attempt's step will run again.
    pub fn forget(&self, attempt: usize) {
        self.write(Change::Forgotten { attempt });
    }

    pub fn show(&self, attempt: usize, doing: String, draft: String) {
        lock(&self.shared.queue).doing.insert(attempt, Change::Doing { attempt, doing, draft });
    }

    pub fn count_items(&self, phase: PhaseId, count: usize) {
        lock(&self.shared.queue).items.insert(phase, Change::Items { phase: phase.0, count });
    }

    pub fn end_phase(&self, phase: PhaseId) {
        let mut queue = lock(&self.shared.queue);
        let items = queue.items.remove(&phase);
        queue.changes.extend(items.into_iter().chain([Change::PhaseEnded { phase: phase.0 }]));
    }

    pub fn warn(&self, message: String) {
        self.write(Change::Warned { message });
    }

    pub fn answer(&self, order: usize, refusal: Option<String>) {
        self.write(Change::Answered { order, refusal: refusal.unwrap_or_default() });
    }

    /// Ends once all that was written so far would survive a power cut.
    pub async fn durable(&self) -> Result<()> {
        let (done, is_done) = oneshot::channel();
        {
            let mut queue = lock(&self.shared.queue);
            if queue.failure.is_none() {
                queue.waiting.push(done);
            } else {
                drop(done);
            }
        }
        self.shared.is_urgent.notify_one();
        is_done.await.or_else(|_| self.health())
    }

    /// Stores how the invocation ended, and waits for the thread.
    pub fn close(&self, status: Status, abort_reason: Option<String>) -> Result<()> {
        let mut queue = lock(&self.shared.queue);
        queue.changes.push(Change::InvocationEnded { invocation: self.invocation, time: now(), status, abort_reason });
        queue.is_closed = true;
        drop(queue);
        self.shared.is_urgent.notify_one();
        let thread = lock(&self.thread).take();
        thread.map(JoinHandle::join).transpose().map_err(|_| anyhow!("the journal's thread crashed"))?;
        self.health()
    }

    fn health(&self) -> Result<()> {
        lock(&self.shared.queue).failure.clone().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }

    fn write(&self, change: Change) {
        lock(&self.shared.queue).changes.push(change);
    }
}

/// An invocation that is dropped leaves no end, as if its process had died.
impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.shared.queue).is_closed = true;
    }
}

impl Queue {
    fn begin(&mut self, invocation: usize, attempt: NewAttempt) -> usize {
        let (id, NewAttempt { assignment, definition, why, is_reused, original }) = (self.next_attempt, attempt);
        self.next_attempt += 1;
        self.changes.push(Change::Began(Box::new(AttemptRow {
            id,
            invocation,
            definition,
            position: assignment.agent.index,
            original: original.unwrap_or(id),
            key: assignment.key,
            summary: assignment.summary.clone(),
            why,
            is_reused,
            time: now(),
        })));
        id
    }
}

impl Shared {
    fn serve(
        &self,
        connection: &Connection,
        mut replica: Option<Box<dyn Replica>>,
        sender: &mpsc::UnboundedSender<WriterEvent>,
    ) -> Result<()> {
        let (mut tick, mut last_order) = (Instant::now(), 0);
        loop {
            let is_quiet = |queue: &mut Queue| queue.waiting.is_empty() && !queue.is_closed;
            let until_tick = tick.saturating_duration_since(Instant::now());
            let waited = self.is_urgent.wait_timeout_while(lock(&self.queue), until_tick, is_quiet);
            let mut queue = waited.expect("nothing panics with the lock").0;
            let began = Instant::now();
            let (is_closed, is_tick) = (queue.is_closed, began >= tick);
            let (mut changes, served) = (take(&mut queue.changes), queue.waiting.len());
            if is_tick || is_closed {
                changes.extend(take(&mut queue.doing).into_values().chain(take(&mut queue.items).into_values()));
                tick = began + TICK;
            }
            drop(queue);

            commit(connection, &mut replica, changes, served > 0 || is_closed)?;
            for done in lock(&self.queue).waiting.drain(..served) {
                let _ = done.send(());
            }
            if is_closed {
                return Ok(());
            }
            if served > 0 {
                thread::sleep(SYNC_GAP.saturating_sub(began.elapsed()));
            }
            if is_tick {
                let mut query =
                    connection.prepare_cached("SELECT id, request FROM orders WHERE id > ? AND answer IS NULL")?;
                for row in query.query_map([last_order], |row| row.try_into())? {
                    let request: String;
                    (last_order, request) = row?;
                    // An order from a newer Ultra gets no answer.
                    let _ = serde_json::from_str(&request)
                        .map(|order| sender.send(WriterEvent::Order(last_order, order)).is_ok());
                }
            }
        }
    }
}

impl Journal {
    /// Stores changes while no invocation runs. The caller has the run's lock.
    pub fn amend(&self, changes: Vec<Change>) -> Result<()> {
        let path = self.folder.journal_path();
        let amended =
            database::connect_to_write(&path).and_then(|connection| commit(&connection, &mut None, changes, true));
        amended.with_context(|| format!("can't write to the journal {}", path.display()))
    }
}

fn commit(
    connection: &Connection,
    replica: &mut Option<Box<dyn Replica>>,
    changes: Vec<Change>,
    is_urgent: bool,
) -> Result<()> {
    if !changes.is_empty() {
        let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
        changes.iter().try_for_each(|change| change.apply(&transaction))?;
        transaction.commit()?;
    }
    replica.as_mut().map_or(Ok(()), |replica| replica.keep(changes, is_urgent))
}
