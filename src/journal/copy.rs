//! Keeps the copy of a cluster's journal. Any number of processes may bring it up to date at once.

use std::fs;
use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::{Context, Result};
use rusqlite::{Connection, TransactionBehavior, params};

use super::change::Change;
use super::database;
use super::folder::{LINK, RUNNING, RunFolder};
use super::orders::OrderTransport;
use super::reader::Journal;
use crate::system::atomic;

pub struct LocalCopy(Connection);

/// How far a copy has come.
#[derive(Clone, Copy)]
pub struct Place {
    pub segments: usize,
    /// That of the last segment.
    pub submission: Option<usize>,
    has_ended: bool,
}

impl Place {
    pub fn ends(self, submission: usize) -> bool {
        self.submission == Some(submission) && self.has_ended
    }
}

impl LocalCopy {
    pub fn open(folder: &RunFolder) -> Result<Self> {
        Journal::open(folder.clone())?;
        let open = || {
            let connection = database::connect_to_write(&folder.journal_path())?;
            // What a power cut takes from a copy is fetched again.
            connection.execute_batch(
                "PRAGMA synchronous = NORMAL;
                 CREATE TABLE IF NOT EXISTS copy AS SELECT 0 AS segments, NULL AS submission, 0 AS has_ended",
            )?;
            anyhow::Ok(Self(connection))
        };
        open().with_context(|| format!("can't write to the journal {}", folder.journal_path().display()))
    }

    pub fn place(&self) -> Result<Place> {
        let (segments, submission, has_ended) = self.0.query_row("SELECT * FROM copy", [], |row| row.try_into())?;
        Ok(Place { segments, submission, has_ended })
    }

    /// Adds the segment that comes after `place`, unless someone else has.
    pub fn extend(&mut self, place: Place, submission: usize, changes: &[Change]) -> Result<Place> {
        let has_ended = changes.iter().any(Change::ends_invocation);
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let claim = "UPDATE copy SET segments = segments + 1, submission = ?, has_ended = ? WHERE segments = ?";
        if transaction.execute(claim, params![submission, has_ended, place.segments])? == 1 {
            changes.iter().try_for_each(|change| change.apply(&transaction))?;
        }
        transaction.commit()?;
        Ok(Place { segments: place.segments + 1, submission: Some(submission), has_ended })
    }
}

impl RunFolder {
    pub fn set_link(&self, link: &str) -> Result<()> {
        atomic::update(&self.path.join(LINK), link.as_bytes())
    }

    /// Gives what it was.
    pub fn mark_running(&self, is_running: bool) -> Result<bool> {
        let (path, was_running) = (self.path.join(RUNNING), self.path.join(RUNNING).exists());
        match if is_running { fs::write(&path, "") } else { fs::remove_file(&path) } {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("can't write {}", path.display()))
            }
            _ => Ok(was_running),
        }
    }

    pub fn with_transport(self, transport: Arc<dyn OrderTransport>) -> Self {
        Self { transport: Some(transport), ..self }
    }
}
