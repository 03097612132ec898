//! What a run has changed in the working folder, for `diff` and `undo`.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail};

use crate::journal::{Attempt, EditRecord, Lock, RunFolder};
use crate::runner::StoredOutcomes;
use crate::runner::checkpoint::{Tracker, recover};
use crate::text::words::{self, ticked};
use crate::workspace::end_orphans_of;

pub struct Changes {
    pub(super) stored: StoredOutcomes,
    /// Only if no process drives the run.
    pub(super) locked: Option<(Tracker, Lock)>,
    /// The oldest first.
    pub(super) records: Vec<EditRecord>,
}

impl Changes {
    /// Gives `None` if no step that can change files has started.
    pub fn open(folder: RunFolder, warn: impl FnMut(String)) -> Result<Option<Self>> {
        let (id, lock) = (folder.id.clone(), folder.lock().ok().flatten().filter(|_| folder.link().is_none()));
        let stored = StoredOutcomes::open(folder)?;
        let (journal, overview) = (&stored.journal, &stored.overview);
        let is_landed_elsewhere = journal.folder.link().is_some() && journal.folder.checkpoint_path().exists();
        if journal.checkpoint()?.is_none() && !is_landed_elsewhere {
            let job = journal.job()?;
            if overview.attempts.iter().any(|it| !it.is_reused && job.plan[it.agent.phase].can_write()) {
                bail!(
                    "run {id} has no checkpoint, as after `--no-checkpoint`, on a cluster without `--isolate`, or from an older Ultra"
                );
            }
            return Ok(None);
        }
        let mut locked = None;
        if let Some(lock) = lock {
            end_orphans_of(&id);
            locked = recover(journal, overview.attempts.len(), warn)?.map(|tracker| (tracker, lock));
        }
        Ok(Some(Self { records: journal.edits()?, locked, stored }))
    }

    /// The attempts of these agents, or of all agents of these phases.
    pub(super) fn attempts_of(&self, names: &[String]) -> Result<BTreeSet<usize>> {
        let (overview, mut all) = (&self.stored.overview, BTreeSet::new());
        for name in names {
            if let Some(phase) = overview.phases.iter().position(|phase| phase.name == *name) {
                all.extend(overview.attempts.iter().filter(|it| it.agent.phase.0 == phase).map(|it| it.original));
            } else {
                let step = overview.find(name).with_context(|| format!("{} is no agent or phase", ticked(name)))?;
                all.extend(self.stored.history(step).iter().map(|attempt| attempt.id));
            }
        }
        Ok(all)
    }

    /// Words on the changes that may be these attempts' or others'.
    pub(super) fn doubts(&self, records: &[&EditRecord], own: &BTreeSet<usize>) -> Option<String> {
        let doubtful: Vec<_> =
            records.iter().filter(|record| record.attempts.iter().any(|it| !own.contains(it))).collect();
        let others: HashSet<usize> =
            doubtful.iter().flat_map(|it| &it.attempts).filter(|it| !own.contains(it)).copied().collect();
        let overview = &self.stored.overview;
        let agents: BTreeSet<String> = overview
            .attempts
            .iter()
            .filter(|it| others.contains(&it.id))
            .map(|it: &Attempt| overview.name(it))
            .collect();
        let files: BTreeSet<String> = doubtful.iter().map(|record| record.edit.path.display().to_string()).collect();
        let [files, agents] =
            [(&files, "and"), (&agents, "or")].map(|(all, word)| words::list(all.iter().map(String::as_str), word));
        (!doubtful.is_empty()).then(|| format!("a change to {files} can't be pinned on one step: {agents} ran a command in the same folder at that time"))
    }
}
