//! The two examples that `ultra app new` starts from.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use include_dir::{Dir, include_dir};

use super::embedded_files;
use crate::system::atomic;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/apps");

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Example {
    /// A chat, whose provider a decision table picks
    #[default]
    Chat,
    /// Tickets that a workflow labels, a table routes and a person approves
    Triage,
}

pub fn write(example: Example, folder: &Path) -> Result<()> {
    let is_empty = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is there already, and isn't an empty folder", folder.display());
    let name = match example {
        Example::Chat => "chat",
        Example::Triage => "triage",
    };
    for file in embedded_files(&EXAMPLES) {
        // Someone may have run the example before Ultra was built.
        let own =
            file.path().strip_prefix(name).ok().filter(|it| !it.starts_with("generated") && !it.starts_with(".ultra"));
        own.map_or(Ok(()), |path| atomic::update(&folder.join(path), file.contents()))?;
    }
    atomic::update(&folder.join(".gitignore"), b"/.ultra\n")
}
