//! One batch, from its first row to its results.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::engine::Key;
use crate::journal::BatchRecord;
use crate::models::RequestError;
use crate::models::provider::batch::{MAX_ROWS, Row};
use crate::system::lock;

pub(super) struct Batch {
    pub label: String,
    pub model: String,
    pub stage: Mutex<Stage>,
    pub ending: OnceCell<Ending>,
}

pub(super) enum Stage {
    Open(Rows),
    /// Its rows are on their way, and nothing is bought yet.
    Sealed,
    /// It is in the journal, and may be at the provider.
    Sent(BatchRecord),
}

pub(super) struct Rows {
    pub keys: Vec<Key>,
    pub lines: Vec<String>,
    pub bytes: usize,
    pub opened: Instant,
    pub last_added: Instant,
}

pub(super) enum Ending {
    /// By their ids. Each step takes its own.
    Rows(Mutex<HashMap<String, Row>>),
    /// It is certain that nothing of it ran.
    Unsent(RequestError),
    /// It stays in the journal, and the run stops.
    Unknown(RequestError),
}

impl Batch {
    pub fn open(model: &str) -> Self {
        let rows =
            Rows { keys: Vec::new(), lines: Vec::new(), bytes: 0, opened: Instant::now(), last_added: Instant::now() };
        let label = format!("{:016x}", fastrand::u64(..));
        Self { label, model: model.to_owned(), stage: Mutex::new(Stage::Open(rows)), ending: OnceCell::new() }
    }

    pub fn stored(record: BatchRecord) -> Self {
        Self {
            label: record.label.clone(),
            model: record.model.clone(),
            stage: Mutex::new(Stage::Sent(record)),
            ending: OnceCell::new(),
        }
    }

    pub fn row_id(&self, key: Key) -> String {
        format!("{}-{}", self.label, hex::encode(key.0))
    }

    /// Gives whether it had room.
    pub fn add(&self, key: Key, line: String, most_bytes: usize) -> bool {
        let Stage::Open(rows) = &mut *lock(&self.stage) else { return false };
        let fits = rows.keys.is_empty() || rows.bytes + line.len() <= most_bytes && rows.keys.len() < MAX_ROWS;
        if fits {
            (rows.bytes, rows.last_added) = (rows.bytes + line.len(), Instant::now());
            rows.keys.push(key);
            rows.lines.push(line);
        }
        fits
    }
}
