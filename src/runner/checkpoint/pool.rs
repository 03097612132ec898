//! The worktrees of an invocation. One that a step has left serves the next, so there are as many as run at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::lease::Lease;
use crate::journal::WorktreeRecord;
use crate::system::lock;
use crate::workspace::checkpoint::{Ignored, Store, Worktree};

#[derive(Default)]
pub struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each with whether a step may have changed what git doesn't see.
    free: Vec<(Worktree, bool)>,
    made: BTreeSet<usize>,
    /// By attempt: those that were cut off. Each gets its old place, which its conversation may name.
    cut_off: HashMap<usize, WorktreeRecord>,
}

impl Pool {
    pub fn new(cut_off: HashMap<usize, WorktreeRecord>) -> Self {
        Self(Mutex::new(State { cut_off, ..State::default() }))
    }

    /// It has the files of `base`, unless the attempt goes on with its own.
    pub fn lease(
        &self,
        store: &Arc<Store>,
        ignored: &Arc<Ignored>,
        attempt: Option<usize>,
        base: String,
    ) -> Result<Lease> {
        let (found, earlier) = {
            let state = &mut *lock(&self.0);
            let earlier = attempt.and_then(|it| state.cut_off.remove(&it));
            let is_taken =
                |number: &usize| state.made.contains(number) || state.cut_off.values().any(|it| it.number == *number);
            let own = earlier.as_ref().map(|it| it.number).filter(|number| !state.made.contains(number));
            let number = own.or((0..).find(|number| !is_taken(number))).unwrap_or_default();
            let free = if own.is_some() { None } else { state.free.pop() };
            state.made.extend(free.is_none().then_some(number));
            (free.ok_or(number), earlier)
        };
        let (mut worktree, needs_reset) =
            found.or_else(|number| Worktree::create(store.clone(), number, ignored).map(|it| (it, false)))?;
        let (base, tree) = earlier.and_then(|it| Some((it.base, it.tree?))).unwrap_or((base.clone(), base));
        worktree.named.clear();
        if needs_reset {
            worktree.tidy(ignored);
        }
        worktree.check_out(&tree)?;
        if needs_reset {
            worktree.restore_ignored(ignored)?;
        }
        worktree.commit(&base)?;
        Ok(Lease::new(store.clone(), ignored.clone(), worktree, base))
    }

    pub fn give_back(&self, lease: Lease) {
        lock(&self.0).free.push((lease.worktree, lease.needs_reset));
    }
}
