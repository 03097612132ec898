//! Notices when a step takes back what another item, or the user, had changed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use crate::engine::AgentId;
use crate::journal::{Journal, Overview, StepState};
use crate::workspace::checkpoint::{Edit, Store, Version};

/// So many of a file's last changes are looked for in its new version.
const DEPTH: usize = 4;

#[derive(Default)]
pub struct Losses {
    /// The checkpoint's tree.
    pub first: String,
    /// The user's uncommitted changes at the checkpoint. They are looked up when they are first needed.
    uncommitted: Option<HashMap<PathBuf, Edit>>,
    /// Each file's changes, with the attempts of which one made each.
    history: HashMap<PathBuf, Vec<(Vec<usize>, Edit)>>,
    pub agents: HashMap<usize, AgentId>,
    /// The attempts whose changes may be taken back.
    pub failed: HashSet<usize>,
}

/// Whose work is lost.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Author {
    User,
    Agent(AgentId),
}

impl Losses {
    pub fn of_earlier_invocations(journal: &Journal, overview: &Overview) -> Result<Self> {
        let Some((first, _)) = journal.checkpoint()? else { return Ok(Self::default()) };
        let mut losses = Self { first, ..Self::default() };
        for attempt in &overview.attempts {
            losses.agents.insert(attempt.id, attempt.agent);
            losses.failed.extend((attempt.state != StepState::Done && !attempt.may_go_on()).then_some(attempt.id));
        }
        for record in journal.edits()? {
            losses.history.entry(record.edit.path.clone()).or_default().push((record.attempts, record.edit));
        }
        Ok(losses)
    }

    pub fn agents_of(&self, attempts: &[usize]) -> IndexSet<AgentId> {
        attempts.iter().filter_map(|attempt| self.agents.get(attempt).copied()).collect()
    }

    /// Takes the next edits, and gives the files in which they undo someone's work.
    ///
    /// A later writing phase may rework what an earlier one made, so only `is_reading` steps answer for other phases.
    pub fn observe(
        &mut self,
        store: &Store,
        attempts: &[usize],
        edits: &[Edit],
        is_reading: bool,
    ) -> Result<IndexMap<Author, Vec<PathBuf>>> {
        if self.uncommitted.is_none() {
            self.uncommitted =
                Some(store.users_work(&self.first)?.into_iter().map(|edit| (edit.path.clone(), edit)).collect());
        }
        let (culprits, mut lost) = (self.agents_of(attempts), IndexMap::<_, Vec<_>>::new());
        let added: HashSet<&str> =
            edits.iter().filter(|it| it.old.is_none()).filter_map(|it| Some(it.new.as_ref()?.content_id())).collect();
        let renamed: HashMap<PathBuf, PathBuf> = store.renames(edits)?.into_iter().collect();
        let is_moved = |edit: &Edit| {
            let is_copied = edit.old.as_ref().is_some_and(|old| added.contains(old.content_id()));
            edit.new.is_none() && (is_copied || renamed.contains_key(&edit.path))
        };
        for edit in edits {
            let earlier = self.history.get(&edit.path).into_iter().flatten().rev().take(DEPTH).filter_map(
                |(attempts, earlier)| {
                    let authors = self.agents_of(attempts);
                    let author = *authors.first().filter(|_| {
                        authors.is_disjoint(&culprits) && !attempts.iter().all(|it| self.failed.contains(it))
                    })?;
                    (is_reading || culprits.iter().any(|culprit| culprit.phase == author.phase))
                        .then_some((Author::Agent(author), earlier))
                },
            );
            let users =
                self.uncommitted.iter().filter_map(|all| all.get(&edit.path)).map(|earlier| (Author::User, earlier));
            for (author, earlier) in earlier.chain(users) {
                if lacks(store, edit.new.as_ref(), earlier)?
                    && !lacks(store, edit.old.as_ref(), earlier)?
                    && !is_moved(edit)
                    && !store.changes_only_line_ends(earlier)?
                {
                    lost.entry(author).or_default().push(edit.path.clone());
                }
            }
            self.history.entry(edit.path.clone()).or_default().push((attempts.to_vec(), edit.clone()));
        }
        Ok(lost)
    }
}

/// Whether the file is gone, or the change could be made in it anew. A file that was reworked lacks nothing.
fn lacks(store: &Store, version: Option<&Version>, change: &Edit) -> Result<bool> {
    if version.is_none() {
        return Ok(change.new.is_some());
    }
    Ok(store.merge(change, version)?.is_ok_and(|merged| merged.as_ref() != version))
}
