//! The instructions that a project keeps for agents.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::folders::Folders;
use crate::system::{files, keys, links};

/// The path and the text of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ContextFiles(pub Vec<(String, String)>);

impl ContextFiles {
    /// Each folder's `AGENTS.md`, or else its `CLAUDE.md`, from the outermost folder to the working one.
    pub fn read(folders: &Folders, warn: impl FnMut(String)) -> Result<Self> {
        let in_folder = |folder: &Path| {
            ["AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name)).into_iter().find(|it| it.is_file())
        };
        let mut paths: Vec<_> =
            folders.working.ancestors().filter(|_| folders.trusts_project).filter_map(in_folder).collect();
        paths.reverse();
        let read = |path: &Path| Ok(files::read_source(path)?.text.trim().to_owned());
        Self::of(paths.iter().map(|path| (path.as_path(), read(path))), folders, warn)
    }

    /// Leaves out a file that a link brings in from outside the project, and hides keys.
    pub fn of<'a>(
        found: impl Iterator<Item = (&'a Path, Result<String>)>,
        folders: &Folders,
        mut warn: impl FnMut(String),
    ) -> Result<Self> {
        let mut kept = Vec::new();
        for (path, text) in found {
            match links::check(folders.boundary(), path) {
                Ok(()) => kept.push((path.display().to_string(), keys::redact(text?))),
                Err(error) => warn(error.to_string()),
            }
        }
        Ok(Self(kept))
    }

    pub fn for_system_prompt(&self) -> String {
        self.0.iter().map(|(path, text)| format!("\n\n# Project instructions from {path}\n\n{text}")).collect()
    }

    /// Paths don't count, since a nightly job may have a new checkout each time.
    pub fn say_the_same_as(&self, other: &Self) -> bool {
        self.0.iter().map(|file| &file.1).eq(other.0.iter().map(|file| &file.1))
    }
}
