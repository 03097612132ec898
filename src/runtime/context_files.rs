//! The instructions that a project keeps for agents.

use std::path::Path;

use anyhow::Result;

use super::files;

/// Each folder's `AGENTS.md`, or else its `CLAUDE.md`, from the outermost folder to the working one.
pub fn read(working: &Path) -> Result<String> {
    let in_folder =
        |folder: &Path| ["AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name)).into_iter().find(|it| it.is_file());
    let paths: Vec<_> = working.ancestors().filter_map(in_folder).collect();
    let mut text = String::new();
    for path in paths.iter().rev() {
        let file = files::read_source(path)?;
        text += &format!("\n\n# Project instructions from {}\n\n{}", file.name, file.text.trim());
    }
    Ok(text)
}
