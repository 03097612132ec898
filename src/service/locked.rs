//! A stored run that this process has the right to drive.

use anyhow::{Context, Result, ensure};

use crate::journal::{Lock, RunFolder};
use crate::runner::StoredOutcomes;

#[derive(Debug)]
pub struct LockedRun {
    pub folder: RunFolder,
    pub(super) lock: Lock,
}

impl LockedRun {
    pub fn open(folder: RunFolder) -> Result<Self> {
        let id = &folder.id;
        ensure!(folder.link().is_none(), "run {id} is on a cluster");
        let lock =
            folder.lock()?.with_context(|| format!("another process still drives run {id}; try `ultra watch {id}`"))?;
        Ok(Self { folder, lock })
    }

    pub(super) fn read(self) -> Result<(StoredOutcomes, Lock)> {
        let stored = StoredOutcomes::open(self.folder)?;
        stored.journal.verify()?;
        Ok((stored, self.lock))
    }
}
