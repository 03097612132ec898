//! A run's changes, or some agents', as one patch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::changes::Changes;
use crate::journal::{EditRecord, StepState};
use crate::workspace::checkpoint::{Edit, Store};

pub struct Diff {
    pub store: Store,
    pub edits: Vec<Edit>,
    /// What a reader should know of it.
    pub notes: Vec<String>,
}

impl Changes {
    /// With no `agents`, it is of the whole run.
    pub fn diff(&self, agents: &[String]) -> Result<Diff> {
        let (journal, overview) = (&self.stored.journal, &self.stored.overview);
        let mut diff =
            Diff { store: Store::open(&journal.folder.checkpoint_path())?, edits: Vec::new(), notes: Vec::new() };
        if agents.is_empty() {
            diff.compose(self.records.iter().map(|record| &record.edit))?;
            return Ok(diff);
        }
        let all = self.attempts_of(agents)?;
        let counting: BTreeSet<usize> =
            all.iter().copied().filter(|&it| overview.attempts[it].state != StepState::Undone).collect();
        let own = if counting.is_empty() { all } else { counting.clone() };
        diff.notes.extend(counting.is_empty().then(|| "this was undone".to_owned()));
        let records: Vec<&EditRecord> =
            self.records.iter().filter(|record| record.attempts.iter().any(|it| own.contains(it))).collect();
        diff.notes.extend(self.doubts(&records, &own));
        let last = own.last().filter(|&&last| {
            overview.attempts[last].state != StepState::Done && records.iter().all(|it| !it.attempts.contains(&last))
        });
        let is_one_step = agents.len() == 1
            && own
                .iter()
                .all(|&it| Some(overview.attempts[it].agent) == last.map(|&last| overview.attempts[last].agent));
        match last
            .filter(|_| is_one_step)
            .and_then(|last| journal.worktrees().map(|mut all| all.remove(last)).transpose())
            .transpose()?
        {
            Some(_) if !records.is_empty() => {
                diff.compose(records.iter().map(|record| &record.edit))?;
                diff.notes.push("this is from an earlier attempt; nothing of the last one has landed".to_owned());
            }
            Some(worktree) => {
                diff.edits = worktree
                    .tree
                    .as_ref()
                    .map(|tree| diff.store.edits(&worktree.base, tree))
                    .transpose()?
                    .unwrap_or_default();
                diff.notes.push(
                    if worktree.tree.is_some() { "this never landed" } else { "it is still at work in its worktree" }
                        .to_owned(),
                );
            }
            None => diff.compose(records.iter().map(|record| &record.edit))?,
        }
        Ok(diff)
    }
}

impl Diff {
    /// One edit for each file, that ends where the last of these does. What others did in between is left out.
    fn compose<'a>(&mut self, edits: impl Iterator<Item = &'a Edit>) -> Result<()> {
        let mut by_path: BTreeMap<&Path, Vec<&Edit>> = BTreeMap::new();
        for edit in edits {
            by_path.entry(&edit.path).or_default().push(edit);
        }
        for (path, edits) in by_path {
            let (new, mut is_mixed) = (edits[edits.len() - 1].new.clone(), false);
            let mut old = new.clone();
            for edit in edits.iter().rev() {
                old = self.store.merge(&edit.reversed(), old.as_ref())?.unwrap_or_else(|_| {
                    is_mixed = true;
                    edit.old.clone()
                });
            }
            self.notes.extend(
                is_mixed
                    .then(|| format!("the patch of {} also has what others changed there in between", path.display())),
            );
            self.edits.extend((old != new).then(|| Edit { path: path.to_owned(), old, new }));
        }
        Ok(())
    }
}
