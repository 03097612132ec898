//! Takes a run's changes back, or some agents', or the last undo. If later work would be lost, nothing changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::changes::Changes;
use crate::journal::{Change, EditRecord, FileChange, StepState, Undo};
use crate::plan::Effect;
use crate::runner::checkpoint::{Log, Tracker};
use crate::text::words;
use crate::workspace::checkpoint::{Edit, Version};

pub struct Undone {
    pub files: Vec<PathBuf>,
    pub steps: usize,
}

impl Changes {
    /// With no `agents`, it is of the whole run.
    pub fn undo(mut self, agents: &[String]) -> Result<Undone> {
        let (overview, plan, undos) =
            (&self.stored.overview, self.stored.journal.job()?.plan, self.stored.journal.undos()?);
        let has_edits: BTreeSet<usize> =
            self.records.iter().flat_map(|record| record.attempts.iter().copied()).collect();
        let is_writer = |id: &usize| {
            let attempt = &overview.attempts[*id];
            let can_have_written = plan[attempt.agent.phase].effect == Effect::Writing || has_edits.contains(id);
            can_have_written && attempt.original == *id && !attempt.is_reused && attempt.state != StepState::Undone
        };
        let named = if agents.is_empty() { (0..overview.attempts.len()).collect() } else { self.attempts_of(agents)? };
        let own: BTreeSet<usize> = named.into_iter().filter(is_writer).collect();
        ensure!(
            !own.is_empty(),
            "there is nothing to undo{}",
            if undos.iter().any(|it| !it.is_reverted) { "; `--revert` takes the last undo back" } else { "" }
        );
        let covered = undos.iter().filter(|undo| !undo.is_reverted).filter_map(|undo| undo.covers).max().unwrap_or(0);
        let is_own = |record: &&EditRecord| agents.is_empty() || record.attempts.iter().any(|it| own.contains(it));
        let records: Vec<&EditRecord> = self.records.iter().skip(covered).filter(is_own).collect();
        if let Some(doubts) = self.doubts(&records, &own).filter(|_| !agents.is_empty()) {
            bail!("nothing was changed, since {doubts}. Name those agents too, or undo the whole run");
        }
        let edits: Vec<Edit> = records.into_iter().map(|record| record.edit.clone()).collect();
        let steps = own.iter().map(|&it| overview.attempts[it].agent).collect::<BTreeSet<_>>().len();
        let (count, is_whole) = (self.records.len(), agents.is_empty());
        let record = |made: usize| Undo {
            attempts: own.iter().copied().collect(),
            covers: is_whole.then_some(count + made),
            is_reverted: false,
        };
        Ok(Undone { files: self.take_back(&edits, undos.len(), record)?, steps })
    }

    pub fn revert_undo(mut self) -> Result<Undone> {
        let undos = self.stored.journal.undos()?;
        let id = undos.iter().rposition(|undo| !undo.is_reverted).context("there is no undo to take back")?;
        let attempts = &self.stored.overview.attempts;
        let agents: BTreeSet<_> = undos[id].attempts.iter().map(|&it| attempts[it].agent).collect();
        let has_run_again = |agent| self.stored.overview.step(agent).filter(|step| step.state != StepState::Undone);
        if let Some(step) = agents.iter().copied().find_map(has_run_again) {
            bail!("nothing was changed, since `{}` has run again after the undo", self.stored.overview.name(step));
        }
        let edits: Vec<Edit> =
            self.records.iter().filter(|record| record.undo == Some(id)).map(|record| record.edit.clone()).collect();
        Ok(Undone {
            files: self.take_back(&edits, id, |_| Undo { is_reverted: true, ..undos[id].clone() })?,
            steps: agents.len(),
        })
    }

    /// `record` is the undo's, given how many files it changes.
    fn take_back(&mut self, edits: &[Edit], id: usize, record: impl Fn(usize) -> Undo) -> Result<Vec<PathBuf>> {
        let journal = &self.stored.journal;
        let run = &journal.folder.id;
        let (tracker, _) = self
            .locked
            .as_mut()
            .with_context(|| format!("run {run} is still going on; `ultra abort {run}` stops it"))?;
        let log = |changes| journal.amend(changes);
        let reversal = reversal(tracker, edits, &log)?;
        let (record, stored) = (record(reversal.len()), |record| vec![Change::Files(FileChange::Undo { id, record })]);
        if let Err(error) = tracker.apply(&reversal, Vec::new(), Some(id), stored(record.clone()), &log) {
            log(stored(Undo { is_reverted: !record.is_reverted, ..record }))?;
            return Err(error.context("nothing was changed"));
        }
        Ok(reversal.into_iter().map(|edit| edit.path).collect())
    }
}

/// The edits that take these back in the files as they are now.
fn reversal(tracker: &mut Tracker, edits: &[Edit], log: Log) -> Result<Vec<Edit>> {
    let paths: BTreeSet<&PathBuf> = edits.iter().map(|edit| &edit.path).collect();
    tracker.look(Instant::now(), log)?;
    tracker.look_at(&paths.iter().copied().cloned().collect::<Vec<_>>(), log)?;
    let now = tracker.store().files(&tracker.index.tree)?;
    let mut wanted: BTreeMap<&PathBuf, Option<Version>> =
        paths.iter().map(|&path| (path, now.get(path).cloned())).collect();
    let mut lost: BTreeSet<&PathBuf> =
        tracker.index.skipped.iter().map(|(path, _)| path).filter(|path| paths.contains(path)).collect();
    for edit in edits.iter().rev() {
        match tracker.store().merge(&edit.reversed(), wanted[&edit.path].as_ref())? {
            Ok(version) => drop(wanted.insert(&edit.path, version)),
            Err(_) => drop(lost.insert(&edit.path)),
        }
    }
    // A file may come back where a folder is now, or the other way round.
    for (&path, _) in wanted.iter().filter(|(path, version)| version.is_some() && !now.contains_key(**path)) {
        let below = now.range(path.clone()..).map(|(other, _)| other).take_while(|other| other.starts_with(path));
        let above = path.ancestors().skip(1).filter_map(|folder| Some(now.get_key_value(folder)?.0));
        lost.extend(below.chain(above).filter(|other| wanted.get(other).is_none_or(Option::is_some)));
    }
    ensure!(lost.is_empty(), "nothing was changed, since later work would be lost in {}", words::paths(lost));
    let edit = |(path, new): (&PathBuf, Option<Version>)| Edit { path: path.clone(), old: now.get(path).cloned(), new };
    Ok(wanted.into_iter().map(edit).filter(|edit| edit.old != edit.new).collect())
}
