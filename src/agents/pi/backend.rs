//! What all of a run's steps on Pi share.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::process::Command;

use super::flags::Flags;
use super::installation::Installation;
use super::launcher::Launcher;
use super::setup::PhaseSetup;
use crate::plan::{PhaseId, Route};
use crate::project::{Catalog, ContextFiles, Folders};

pub struct Pi {
    pub(super) launcher: Launcher,
    pub(super) installation: Installation,
    pub(super) catalog: Catalog,
    pub(super) folders: Folders,
    pub(super) context_files: ContextFiles,
    pub(super) inherited_flags: Flags,
    pub(super) idle: Duration,
    pub(super) setups: IndexMap<(PhaseId, Route), PhaseSetup>,
}

impl Pi {
    /// Pi loads what its command names first, so the configured extensions are named ahead of the dynamic ones.
    pub(super) fn command(&self, dynamic: &[PathBuf], flags: &Flags, needs_mcp: bool) -> Command {
        let configured = self.installation.extensions.iter().filter(|_| !dynamic.is_empty()).map(|it| &it.path);
        self.launcher.command(&configured.chain(dynamic).cloned().collect::<Vec<_>>(), flags, needs_mcp)
    }
}
