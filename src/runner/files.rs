//! The working folder's files, as the steps of an invocation share them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use super::checkpoint::{Losses, Pool, Tracker, recover};
use super::stored::StoredOutcomes;
use crate::journal::Attempt;
use crate::workspace::checkpoint::{Ignored, Store};

#[derive(Default)]
pub(super) struct Files {
    /// Where the checkpoint is kept, unless the run takes none.
    pub place: Option<PathBuf>,
    /// Both are set once it is taken.
    pub store: OnceLock<Arc<Store>>,
    pub tracker: Mutex<Option<Tracker>>,
    pub losses: Mutex<Losses>,
    pub ignored: OnceLock<Ignored>,
    pub pool: Pool,
    /// One `edit` or `write` runs at a time, and one step lands at a time.
    pub write_turn: Arc<tokio::sync::Mutex<()>>,
    pub landing_turn: Arc<tokio::sync::Mutex<()>>,
}

impl Files {
    /// With the checkpoint of earlier invocations, if they took one.
    pub fn open(stored: &mut StoredOutcomes, warn: impl FnMut(String)) -> Result<Self> {
        let (journal, overview) = (&stored.journal, &stored.overview);
        let tracker = recover(journal, overview.attempts.len(), warn)?;
        stored.worktrees = journal.worktrees()?;
        let may_go_on = |attempt: usize| overview.attempts.get(attempt).is_some_and(Attempt::may_go_on);
        let cut_off = stored
            .worktrees
            .iter()
            .filter(|(attempt, _)| may_go_on(**attempt))
            .map(|(&attempt, record)| (attempt, record.clone()));
        Ok(Self {
            place: Some(journal.folder.checkpoint_path()),
            store: tracker.as_ref().map_or_else(OnceLock::new, |tracker| tracker.store().clone().into()),
            tracker: Mutex::new(tracker),
            losses: Mutex::new(Losses::of_earlier_invocations(journal, overview)?),
            pool: Pool::new(cut_off.collect()),
            ..Self::default()
        })
    }
}
