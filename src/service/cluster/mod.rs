//! Runs on a cluster: finding, submitting and following them.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod deduplicator;
#[cfg(feature = "temporal")]
mod follow;
mod placement;
#[cfg(feature = "temporal")]
mod reach;
#[cfg(feature = "temporal")]
mod submit;

use anyhow::Result;

#[cfg(not(feature = "temporal"))]
pub use absent::{ClusterRun, fetch, prepare_new, prepare_resumed, refresh_running};
#[cfg(not(feature = "temporal"))]
pub use placement::NO_FEATURE;
pub use placement::{Access, Address, Placement};
#[cfg(feature = "temporal")]
pub use reach::{fetch, queue, refresh_running};
#[cfg(feature = "temporal")]
pub use submit::{ClusterRun, prepare_new, prepare_resumed};

use crate::journal::RunFolder;
use crate::project::Folders;

impl Address {
    /// `name` is an id, its prefix, or `last`. Of a run on a cluster, this gives a fresh copy.
    pub fn find(&self, name: &str, access: Access, warn: impl Fn(&str)) -> Result<RunFolder> {
        let folders = Folders::here()?;
        self.local_run(&folders, name)?.map_or_else(|| fetch(self, &folders, name, access, warn), Ok)
    }
}
