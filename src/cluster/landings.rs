//! The changes that have landed in a run with `--isolate`, in their order, as one machine has read them from the store.
//!
//! They are the run's files. Each worktree is made from them, and each driver's checkout follows them. All here blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::runtime::Handle;

use super::layout::{Start, StoredLanding, StoredRun};
use crate::workspace::checkpoint::{Edit, Store};

pub(super) struct Landings {
    run: StoredRun,
    store: Arc<Store>,
    pub uncommitted: Vec<Edit>,
    pub all: Vec<Vec<Edit>>,
    /// By step: the number of its landing, and its result.
    pub results: HashMap<String, (usize, String)>,
    /// The files after so many landings.
    tree: (usize, String),
}

impl Landings {
    pub fn open(run: StoredRun, start: &Start, store: Arc<Store>) -> Result<Self> {
        let uncommitted = store.unpack(&start.uncommitted)?;
        let tree = (0, store.tree_with(Some(&start.commit), &uncommitted)?);
        Ok(Self { run, store, uncommitted, all: Vec::new(), results: HashMap::new(), tree })
    }

    pub fn catch_up(&mut self) -> Result<()> {
        while let Some(landing) = Handle::current().block_on(self.run.landing(self.all.len()).get())? {
            let edits = self.store.unpack(&landing.changes)?;
            self.results.insert(landing.step, (self.all.len(), landing.result));
            self.all.push(edits);
        }
        Ok(())
    }

    /// Does nothing but catch up if another driver has got there first.
    pub fn append(&mut self, landing: &StoredLanding) -> Result<()> {
        Handle::current().block_on(self.run.landing(self.all.len()).create(landing))?;
        self.catch_up()
    }

    /// One edit for each file that has changed after so many landings.
    pub fn since(&self, count: usize) -> Vec<Edit> {
        let mut by_path: BTreeMap<&Path, Edit> = BTreeMap::new();
        for edit in self.all.iter().skip(count).flatten() {
            by_path.entry(&edit.path).or_insert_with(|| edit.clone()).new.clone_from(&edit.new);
        }
        by_path.into_values().filter(|edit| edit.old != edit.new).collect()
    }

    /// With the number of landings that it has.
    pub fn tree(&mut self) -> Result<(usize, String)> {
        if self.tree.0 < self.all.len() {
            self.tree = (self.all.len(), self.store.tree_with(Some(&self.tree.1), &self.since(self.tree.0))?);
        }
        Ok(self.tree.clone())
    }
}
