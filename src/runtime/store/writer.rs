//! Writes one sitting into a journal, in order, from a thread of its own.
//!
//! Changes wait in a queue until something must be durable, or else for a short tick. So the steps that end
//! together share one transaction and one sync, and a quick step costs no other.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use tokio::sync::{mpsc, oneshot};

use super::change::NewAttempt;
use super::{Change, Definition, Entry, Journal, Order, Overview, Part, RunOptions, journal, now, to_json};
use crate::engine::{Assignment, Fault, Status, Usage};
use crate::plan::PhaseId;
use crate::runtime::lock;

const TICK: Duration = Duration::from_millis(100);
/// The least time from the start of one sync to the next. A sync takes more CPU time than all else that a step writes.
const SYNC_GAP: Duration = Duration::from_millis(2);

pub struct Writer {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
    sitting: usize,
}

/// Another place that has the journal.
pub trait Replica: Send {
    /// Gets all changes in order, at least once a tick. If it `is_urgent`, all so far must be durable on return.
    fn keep(&mut self, changes: Vec<Change>, is_urgent: bool) -> Result<()>;
}

/// What the thread has for the driver.
pub enum Post {
    Order(usize, Order),
    /// Nothing more will be written.
    Failed(String),
}

/// How an attempt comes to be.
pub struct Beginning<'a> {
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
    /// Begins the next sitting. The ids of `definitions` follow those that the overview has.
    pub fn start(
        journal: &Journal,
        overview: &Overview,
        options: &RunOptions,
        definitions: &[Definition],
        mut replica: Option<Box<dyn Replica>>,
    ) -> Result<(Self, mpsc::UnboundedReceiver<Post>)> {
        let path = journal.folder.journal_path();
        let context = format!("can't write to the journal {}", path.display());
        let mut open = || {
            let connection = journal::connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            // With a replica, this copy is only scratch.
            connection.pragma_update(None, "synchronous", if replica.is_some() { "OFF" } else { "FULL" })?;
            connection.pragma_update(None, "fullfsync", true)?;
            let defined = definitions.iter().enumerate().map(|(phase, definition)| Change::Defined {
                id: overview.definitions.len() + phase,
                phase,
                definition: to_json(definition),
            });
            let began = Change::SittingBegan { time: now(), options: to_json(options) };
            commit(&connection, &mut replica, [began].into_iter().chain(defined).collect(), false).map(|()| connection)
        };
        let connection = open().context(context.clone())?;
        let (shared, (post, inbox)) = (Arc::<Shared>::default(), mpsc::unbounded_channel());
        lock(&shared.queue).next_attempt = overview.attempts.len();
        let theirs = shared.clone();
        let thread = thread::Builder::new().name("journal".to_owned()).spawn(move || {
            if let Err(error) = theirs.serve(&connection, replica, &post) {
                let mut queue = lock(&theirs.queue);
                let failure = queue.failure.insert(format!("{context}: {}", error.root_cause())).clone();
                queue.waiting.clear();
                let _ = post.send(Post::Failed(failure));
            }
        })?;
        Ok((Self { shared, thread: Mutex::new(Some(thread)), sitting: overview.sitting + 1 }, inbox))
    }

    /// Gives the id of the new attempt.
    pub fn begin(&self, Beginning { assignment, definition, why, is_reused, original }: Beginning) -> usize {
        let mut queue = lock(&self.shared.queue);
        let id = queue.next_attempt;
        queue.next_attempt += 1;
        queue.changes.push(Change::Began(Box::new(NewAttempt {
            id,
            sitting: self.sitting,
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

    pub fn end(&self, attempt: usize, outcome: &Result<serde_json::Value, Fault>, stands: bool) {
        let (code, outcome) = match outcome {
            Ok(result) => (None, to_json(result)),
            Err(fault) => (Some(fault.code), to_json(fault)),
        };
        lock(&self.shared.queue).doing.remove(&attempt);
        self.write(Change::Ended { attempt, time: now(), stands, code, outcome });
    }

    pub fn note_write(&self, attempt: usize, path: &str) {
        self.write(Change::Wrote { attempt, path: path.to_owned() });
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

    /// Stores how the sitting ended, and waits for the thread.
    pub fn close(&self, status: Status, abort_reason: Option<String>) -> Result<()> {
        let mut queue = lock(&self.shared.queue);
        queue.changes.push(Change::SittingEnded { sitting: self.sitting, time: now(), status, abort_reason });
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

/// A sitting that is dropped leaves no end, as if its process had died.
impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.shared.queue).is_closed = true;
    }
}

impl Shared {
    fn serve(
        &self,
        connection: &Connection,
        mut replica: Option<Box<dyn Replica>>,
        post: &mpsc::UnboundedSender<Post>,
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
            lock(&self.queue).waiting.drain(..served).for_each(|done| _ = done.send(()));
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
                    let _ =
                        serde_json::from_str(&request).map(|order| post.send(Post::Order(last_order, order)).is_ok());
                }
            }
        }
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
