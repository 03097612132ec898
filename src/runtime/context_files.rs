//! The instructions that a project keeps for agents.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Folders, files};

/// The path and the text of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ContextFiles(pub Vec<(String, String)>);

impl ContextFiles {
    /// Each folder's `AGENTS.md`, or else its `CLAUDE.md`, from the outermost folder to the working one.
    pub fn read(folders: &Folders) -> Result<Self> {
        let in_folder = |folder: &Path| {
            ["AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name)).into_iter().find(|it| it.is_file())
        };
        let paths: Vec<_> =
            folders.working.ancestors().filter(|_| folders.trusts_project).filter_map(in_folder).collect();
        let read = paths
            .iter()
            .rev()
            .map(|path| files::read_source(path).map(|file| (file.name, file.text.trim().to_owned())));
        read.collect::<Result<_>>().map(Self)
    }

    pub fn for_system_prompt(&self) -> String {
        self.0.iter().map(|(path, text)| format!("\n\n# Project instructions from {path}\n\n{text}")).collect()
    }

    /// Paths don't count, since a nightly job may have a new checkout each time.
    pub fn say_the_same_as(&self, other: &Self) -> bool {
        self.0.iter().map(|file| &file.1).eq(other.0.iter().map(|file| &file.1))
    }
}
