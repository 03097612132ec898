//! A worker's side of `--isolate`: a worktree for each step, with the run's files as they have landed so far.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::checkout::Checkout;
use super::landings::Landings;
use super::layout::{Start, StoredRun};
use crate::agents::{Landing, Operation};
use crate::project::Folders;
use crate::runner::checkpoint::{Lease, Pool};
use crate::system::lock;
use crate::workspace::Isolation;
use crate::workspace::checkpoint::{Ignored, Pack};

/// All of it blocks.
pub(super) struct Worktrees {
    checkout: Checkout,
    landings: Mutex<Landings>,
    pub ignored: Arc<Ignored>,
    pool: Pool,
}

/// One step's, until it is closed.
pub(super) struct StepWorktree {
    all: Arc<Worktrees>,
    lease: Option<Lease>,
    /// How many landings its base has.
    after: usize,
}

pub(super) enum Next {
    /// These changes follow so many landings.
    Offer(usize, Pack),
    Tell(Landing),
}

impl Worktrees {
    pub fn open(run: StoredRun, start: &Start, folders: &Folders, shared: &[PathBuf]) -> Result<Self> {
        let checkout = Checkout::open(&folders.working, &folders.runs)?;
        Ok(Self {
            landings: Mutex::new(Landings::open(run, start, checkout.store().clone())?),
            ignored: Arc::new(Ignored::find(&checkout.index, &folders.working, shared, &folders.runs)?),
            pool: Pool::default(),
            checkout,
        })
    }

    pub fn lease(self: &Arc<Self>) -> Result<StepWorktree> {
        let (after, base) = self.newest()?;
        let lease =
            self.pool.lease(self.checkout.store(), &self.ignored, None, base).context("can't make a worktree")?;
        Ok(StepWorktree { all: self.clone(), lease: Some(lease), after })
    }

    fn newest(&self) -> Result<(usize, String)> {
        let landings = &mut *lock(&self.landings);
        landings.catch_up().and_then(|()| landings.tree())
    }
}

impl StepWorktree {
    pub fn enter(&mut self, working: &Path) -> Result<(PathBuf, Isolation)> {
        self.lease()?.enter(working)
    }

    pub fn begin(&mut self, operation: &Operation) -> Result<()> {
        self.lease()?.begin(operation).map(drop)
    }

    pub fn end(&mut self, is_still_running: bool) -> Result<()> {
        self.lease()?.end(is_still_running)
    }

    pub fn has_landed(&self, step: &str) -> Result<bool> {
        let landings = &mut *lock(&self.all.landings);
        landings.catch_up().map(|()| landings.results.contains_key(step))
    }

    pub fn has_changes(&mut self) -> Result<bool> {
        let lease = self.lease()?;
        Ok(lease.snapshot()? != lease.base)
    }

    /// Gives it the newer files, if its changes can't land as they are.
    pub fn prepare(&mut self, must_pass: bool) -> Result<Next> {
        let (all, after) = (self.all.clone(), self.after);
        let (store, lease) = (all.checkout.store(), self.lease()?);
        let tree = lease.snapshot()?;
        let own = store.edits(&lease.base, &tree)?;
        let refuse = |why: String| Ok(Next::Tell(Landing::Conflict(format!("your changes can't land, since {why}"))));
        if let Some(edit) = own.iter().find(|edit| edit.path.to_str().is_none()) {
            return refuse(format!("the name {} isn't UTF-8", edit.path.display()));
        }
        let (others, (count, base)) = {
            let landings = &mut *lock(&all.landings);
            landings.catch_up()?;
            (landings.since(after), landings.tree()?)
        };
        let (edits, conflicts) = store.rebase(&own, &others)?;
        if conflicts.is_empty() && (!must_pass || others.is_empty()) {
            return store.pack(&own).map(|pack| Next::Offer(after, pack)).or_else(|error| refuse(error.to_string()));
        }
        let merged = store.tree_with(Some(&base), &edits)?;
        let landing = lease.rebase(base, &merged, &conflicts)?;
        self.after = count;
        Ok(Next::Tell(landing))
    }

    /// Call it once its processes have ended. Gives its changes, if they are wanted and it has any.
    pub fn close(&mut self, wants_changes: bool) -> Result<Option<Pack>> {
        let mut lease = self.lease.take().context("the step has ended")?;
        let tree = lease.end(false).and_then(|()| lease.snapshot())?;
        let edits = self.all.checkout.store().edits(&lease.base, &tree)?;
        self.all.pool.give_back(lease);
        (wants_changes && !edits.is_empty()).then(|| self.all.checkout.store().pack(&edits)).transpose()
    }

    fn lease(&mut self) -> Result<&mut Lease> {
        self.lease.as_mut().context("the step has ended")
    }
}
