//! Writes one sitting into a journal, in order, from a thread of its own.
//!
//! Statements wait in a queue until something must be durable, or else for a short tick. So the steps that end
//! together share one transaction and one sync, and a quick step costs no other.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, OpenFlags, TransactionBehavior, params_from_iter};
use tokio::sync::{mpsc, oneshot};

use super::{Definition, Entry, Journal, Order, Overview, RunOptions, journal, now, to_json};
use crate::engine::{Assignment, Fault, Status, Usage};
use crate::plan::PhaseId;

const TICK: Duration = Duration::from_millis(100);

pub struct Writer {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
    sitting: usize,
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

type Statement = (&'static str, Vec<Sql>);

#[derive(Default)]
struct Queue {
    statements: Vec<Statement>,
    /// For watchers. Only the last value for each row is written, at the next tick.
    news: HashMap<(&'static str, usize), Vec<Sql>>,
    waiting: Vec<oneshot::Sender<()>>,
    is_closed: bool,
    failure: Option<String>,
    next_attempt: usize,
    stored_texts: HashSet<String>,
}

/// SQLite's integers are signed.
fn number(number: usize) -> Sql {
    Sql::Integer(number as i64)
}

impl Writer {
    /// Begins the next sitting. The ids of `definitions` follow those that the overview has.
    pub fn start(
        journal: &Journal,
        overview: &Overview,
        options: &RunOptions,
        definitions: &[Definition],
    ) -> Result<(Self, mpsc::UnboundedReceiver<Post>)> {
        let path = journal.folder.journal_path();
        let context = format!("can't write to the journal {}", path.display());
        let open = || {
            let connection = journal::connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
            let mut statements: Vec<Statement> = vec![
                ("INSERT INTO sittings (started, options) VALUES (?, ?)", vec![now().into(), to_json(options).into()]),
                ("UPDATE phases SET items = NULL, has_ended = 0", Vec::new()),
                ("UPDATE orders SET answer = 'the run has been resumed since' WHERE answer IS NULL", Vec::new()),
            ];
            for (phase, definition) in definitions.iter().enumerate() {
                let row = vec![number(overview.definitions.len() + phase), number(phase), to_json(definition).into()];
                statements.push(("INSERT INTO definitions VALUES (?, ?, ?)", row));
            }
            commit(&connection, statements).map(|()| connection)
        };
        let connection = open().context(context.clone())?;
        let (shared, (post, inbox)) = (Arc::<Shared>::default(), mpsc::unbounded_channel());
        shared.lock().next_attempt = overview.attempts.len();
        let theirs = shared.clone();
        let thread = thread::Builder::new().name("journal".to_owned()).spawn(move || {
            if let Err(error) = theirs.serve(&connection, &post) {
                let mut queue = theirs.lock();
                let failure = queue.failure.insert(format!("{context}: {}", error.root_cause())).clone();
                queue.waiting.clear();
                let _ = post.send(Post::Failed(failure));
            }
        })?;
        Ok((Self { shared, thread: Mutex::new(Some(thread)), sitting: overview.sitting + 1 }, inbox))
    }

    /// Gives the id of the new attempt.
    pub fn begin(&self, Beginning { assignment, definition, why, is_reused, original }: Beginning) -> usize {
        let mut queue = self.shared.lock();
        let id = queue.next_attempt;
        queue.next_attempt += 1;
        let numbers = [id, self.sitting, definition, assignment.agent.index, original.unwrap_or(id)].map(number);
        let rest = [
            assignment.key.0.to_vec().into(),
            assignment.summary.clone().into(),
            why.into(),
            is_reused.into(),
            now().into(),
        ];
        let insert = "INSERT INTO attempts (id, sitting, definition, position, original, key, summary, why, is_reused, started) \
                      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        queue.statements.push((insert, numbers.into_iter().chain(rest).collect()));
        id
    }

    pub fn record(&self, attempt: usize, place: usize, entry: &Entry) {
        let mut queue = self.shared.lock();
        let parts = entry.parts(|hash, text| {
            if queue.stored_texts.insert(hash.to_owned()) {
                let row = vec![hash.to_owned().into(), text.to_owned().into()];
                queue.statements.push(("INSERT OR IGNORE INTO texts VALUES (?, ?)", row));
            }
        });
        let texts = [Some(entry.kind.to_string()), entry.tool.clone(), entry.image_hash.clone(), Some(to_json(&parts))];
        let row = [number(attempt), number(place)].into_iter().chain(texts.map(Sql::from)).collect();
        queue.statements.push(("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", row));
    }

    /// `usage` is the attempt's total so far.
    pub fn spend(&self, attempt: usize, usage: Usage) {
        let tokens = [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens];
        let update = "UPDATE attempts SET input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ? \
                      WHERE id = ?";
        self.write(update, tokens.map(|count| count.cast_signed().into()).into_iter().chain([number(attempt)]));
    }

    pub fn end(&self, attempt: usize, outcome: &Result<serde_json::Value, Fault>, stands: bool) {
        let (code, json) = match outcome {
            Ok(result) => (None, to_json(result)),
            Err(fault) => (Some(fault.code.to_string()), to_json(fault)),
        };
        self.shared.lock().news.remove(&(SHOW, attempt));
        let update = "UPDATE attempts SET ended = ?, stands = ?, failure_code = ?, outcome = ?, doing = NULL, draft = NULL \
                      WHERE id = ?";
        self.write(update, [now().into(), stands.into(), code.into(), json.into(), number(attempt)]);
    }

    pub fn note_write(&self, attempt: usize, path: &str) {
        self.write("INSERT OR IGNORE INTO writes VALUES (?, ?)", [number(attempt), path.to_owned().into()]);
    }

    /// The attempt's step will run again.
    pub fn forget(&self, attempt: usize) {
        self.write("UPDATE attempts SET stands = 0 WHERE id = ?", [number(attempt)]);
    }

    pub fn show(&self, attempt: usize, doing: String, draft: String) {
        self.shared.lock().news.insert((SHOW, attempt), vec![doing.into(), draft.into(), number(attempt)]);
    }

    pub fn count_items(&self, phase: PhaseId, items: usize) {
        let update = "UPDATE phases SET items = ? WHERE id = ?";
        self.shared.lock().news.insert((update, phase.0), vec![number(items), number(phase.0)]);
    }

    pub fn end_phase(&self, phase: PhaseId) {
        self.shared
            .lock()
            .news
            .insert(("UPDATE phases SET has_ended = 1 WHERE id = ?", phase.0), vec![number(phase.0)]);
    }

    pub fn answer(&self, order: usize, refusal: Option<String>) {
        self.write("UPDATE orders SET answer = ? WHERE id = ?", [refusal.unwrap_or_default().into(), number(order)]);
    }

    /// Ends once all that was written so far would survive a power cut.
    pub async fn durable(&self) -> Result<()> {
        let (done, is_done) = oneshot::channel();
        {
            let mut queue = self.shared.lock();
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
        let update = "UPDATE sittings SET ended = ?, status = ?, abort_reason = ? WHERE id = ?";
        self.write(update, [now().into(), status.to_string().into(), abort_reason.into(), number(self.sitting)]);
        self.shared.lock().is_closed = true;
        self.shared.is_urgent.notify_one();
        let thread = self.thread.lock().expect("nothing panics with the lock").take();
        thread.map(JoinHandle::join).transpose().map_err(|_| anyhow!("the journal's thread crashed"))?;
        self.health()
    }

    fn health(&self) -> Result<()> {
        self.shared.lock().failure.clone().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }

    fn write(&self, statement: &'static str, values: impl IntoIterator<Item = Sql>) {
        self.shared.lock().statements.push((statement, values.into_iter().collect()));
    }
}

const SHOW: &str = "UPDATE attempts SET doing = ?, draft = ? WHERE id = ?";

impl Shared {
    fn serve(&self, connection: &Connection, post: &mpsc::UnboundedSender<Post>) -> Result<()> {
        let (mut tick, mut last_order) = (Instant::now(), 0);
        loop {
            let is_quiet = |queue: &mut Queue| queue.waiting.is_empty() && !queue.is_closed;
            let until_tick = tick.saturating_duration_since(Instant::now());
            let waited = self.is_urgent.wait_timeout_while(self.lock(), until_tick, is_quiet);
            let mut queue = waited.expect("nothing panics with the lock").0;
            let (is_closed, is_tick) = (queue.is_closed, Instant::now() >= tick);
            let (mut statements, served) = (std::mem::take(&mut queue.statements), queue.waiting.len());
            if is_tick || is_closed {
                statements.extend(queue.news.drain().map(|((statement, _), values)| (statement, values)));
                tick = Instant::now() + TICK;
            }
            drop(queue);

            commit(connection, statements)?;
            self.lock().waiting.drain(..served).for_each(|done| _ = done.send(()));
            if is_closed {
                return Ok(());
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

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("nothing panics with the lock")
    }
}

fn commit(connection: &Connection, statements: Vec<Statement>) -> Result<()> {
    if statements.is_empty() {
        return Ok(());
    }
    let transaction = rusqlite::Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    for (statement, values) in statements {
        transaction.prepare_cached(statement)?.execute(params_from_iter(values))?;
    }
    Ok(transaction.commit()?)
}
