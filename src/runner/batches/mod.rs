//! Gathers requests into batches, and gives each step its row of the results.
//!
//! No task runs in the background: of the steps that wait for a batch, the first sees it through, and if that one is
//! aborted the next takes over, just as a resume does after a crash.

mod batch;
mod calls;
mod follow;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

pub use calls::Sender;

use self::batch::{Batch, Ending};
use self::follow::Queue;
use crate::engine::Key;
use crate::journal::BatchRecord;
use crate::models::{History, Reply, RequestError};
use crate::system::lock;

pub(super) struct Batches {
    /// The steps whose next reply is in a batch of an earlier invocation.
    bought: Mutex<HashMap<Key, Arc<Batch>>>,
    /// By model: the batch that may still take rows.
    open: Mutex<HashMap<String, Arc<Batch>>>,
    queue: Queue,
    waiting_steps: AtomicUsize,
    pub cancel: CancellationToken,
}

impl Batches {
    pub fn new(stored: Vec<(BatchRecord, Vec<Key>)>) -> Self {
        let cancel = CancellationToken::new();
        let queue = Queue::new(stored.iter().filter_map(|(record, _)| record.id.clone()).collect(), cancel.clone());
        let mut bought = HashMap::new();
        for (record, keys) in stored {
            let batch = Arc::new(Batch::stored(record));
            bought.extend(keys.into_iter().map(|key| (key, batch.clone())));
        }
        Self { bought: Mutex::new(bought), open: Mutex::default(), queue, waiting_steps: AtomicUsize::new(0), cancel }
    }

    pub fn has_bought(&self, key: Key, model: &str) -> bool {
        lock(&self.bought).get(&key).is_some_and(|batch| batch.model == model)
    }

    pub fn are_waited_for(&self) -> bool {
        self.waiting_steps.load(Ordering::Relaxed) > 0 || !lock(&self.bought).is_empty()
    }

    /// The rows that no step has asked for.
    pub fn take_unclaimed(&self) -> Vec<Key> {
        lock(&self.bought).drain().map(|(key, _)| key).collect()
    }

    /// After a reply, the caller takes the row out of the journal, together with storing that.
    pub async fn request(
        &self,
        key: Key,
        model: &str,
        history: &History,
        sender: &Sender<'_>,
    ) -> Result<Reply, RequestError> {
        let bought = lock(&self.bought).remove(&key).filter(|batch| batch.model == model);
        let batch = bought.unwrap_or_else(|| self.add(key, model, history, sender));
        self.waiting_steps.fetch_add(1, Ordering::Relaxed);
        let ending = batch.ending.get_or_init(|| self.queue.see_through(&batch, sender)).await;
        self.waiting_steps.fetch_sub(1, Ordering::Relaxed);
        let reply = match ending {
            Ending::Rows(rows) => sender.model.read_row(lock(rows).remove(&batch.row_id(key)), history),
            Ending::Unsent(error) => Err(error.clone()),
            Ending::Unknown(error) => return Err(error.clone()),
        };
        reply.inspect_err(|_| sender.journal.unbatch(key))
    }

    fn add(&self, key: Key, model: &str, history: &History, sender: &Sender) -> Arc<Batch> {
        let mut open = lock(&self.open);
        loop {
            let batch = open.entry(model.to_owned()).or_insert_with(|| Arc::new(Batch::open(model)));
            if batch.add(key, sender.model.batch_line(&batch.row_id(key), history), self.queue.room()) {
                return batch.clone();
            }
            open.remove(model);
        }
    }
}
