//! This machine's checkout, with a scratch store for the files of one run with `--isolate`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::layout::Start;
use crate::project::Folders;
use crate::workspace::checkpoint::{Index, Store};

pub(super) struct Checkout {
    pub index: Index,
    scratch: TempDir,
}

impl Checkout {
    /// It blocks.
    pub fn open(working: &Path, runs: &Path) -> Result<Self> {
        std::fs::create_dir_all(runs)?;
        // Not in the temporary folder, where the sandbox would let one step write to another's worktree.
        let scratch = tempfile::Builder::new().prefix("checkout-").tempdir_in(runs)?;
        let store = Arc::new(Store::create(&scratch.path().join("checkpoint"), working, runs)?);
        ensure!(store.has_history(), "{} is in no git repository whose objects can be linked", working.display());
        Ok(Self { index: Index::create(store)?, scratch })
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.index.store
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        Store::remove(&self.scratch.path().join("checkpoint"));
    }
}

impl Start {
    /// With the uncommitted and untracked files. It blocks.
    pub fn here(folders: &Folders, mut warn: impl FnMut(String)) -> Result<Self> {
        let checkout = Checkout::open(&folders.working, &folders.runs)?;
        for (path, why) in &checkout.index.skipped {
            warn(format!("the workers don't get {}, since {why}", path.display()));
        }
        let store = checkout.store();
        let uncommitted = store.pack(&store.uncommitted(&checkout.index.tree)?);
        Ok(Self {
            commit: store.head.clone().context("`--isolate` on a cluster needs a git commit")?,
            uncommitted: uncommitted.context("the uncommitted files can't go to the workers")?,
        })
    }
}
