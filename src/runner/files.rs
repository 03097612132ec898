//! The working folder's files, as the steps of an invocation share them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use super::checkpoint::{Losses, Pool, Tracker, recover};
use super::stored::StoredOutcomes;
use crate::journal::{Attempt, EditRecord, StepState};
use crate::system::lock;
use crate::text::words;
use crate::workspace::checkpoint::{Edit, Ignored, Store};

#[derive(Default)]
pub(super) struct Files {
    /// Where the checkpoint is kept, unless the run takes none.
    pub place: Option<PathBuf>,
    /// Both are set once it is taken.
    pub store: OnceLock<Arc<Store>>,
    pub tracker: Mutex<Option<Tracker>>,
    pub losses: Mutex<Losses>,
    pub ignored: OnceLock<Arc<Ignored>>,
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

    /// Names the finished steps' changes that someone has taken back. They stay so, since that may be meant.
    pub fn describe_missing(&self, stored: &StoredOutcomes) -> Result<Option<String>> {
        let (mut tracker, journal, overview) = (lock(&self.tracker), &stored.journal, &stored.overview);
        let Some(tracker) = tracker.as_mut().filter(|_| !stored.changed_files.is_empty()) else { return Ok(None) };
        let mut changes = BTreeMap::<PathBuf, (Edit, Vec<usize>)>::new();
        for EditRecord { edit, attempts, .. } in journal.edits()? {
            let (whole, last) = changes.entry(edit.path.clone()).or_insert((edit.clone(), Vec::new()));
            (whole.new, *last) = (edit.new, attempts);
        }
        let is_done = |attempt: &usize| overview.attempts[*attempt].state == StepState::Done;
        changes.retain(|_, (edit, attempts)| edit.old != edit.new && attempts.iter().any(is_done));
        tracker.look_at(&Vec::from_iter(changes.keys().cloned()), &|changes| journal.amend(changes))?;
        let now = tracker.store().files(&tracker.index.tree)?;
        changes.retain(|path, (edit, _)| now.get(path) == edit.old.as_ref());
        Ok(changes.values().flat_map(|(_, attempts)| attempts).copied().find(is_done).map(|attempt| {
            let (files, agent) = (words::paths(changes.keys()), overview.name(&overview.attempts[attempt]));
            format!("your files no longer have this run's changes to {files}; a step such as `{agent}` makes its change again with `--redo`")
        }))
    }
}
