//! `ls`: the entries of one folder.

use std::fs;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::Listing;
use super::output::ToolOutput;
use super::tool::{Arguments, Tool};
use crate::workspace::Workspace;

pub(super) fn tool() -> Tool {
    Tool::new::<List>("ls", "List a folder, dotfiles too, with / after folders. Gives at most 500 entries or 50 KB.")
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// The folder. Default: the working folder.
    path: Option<String>,
    /// The most entries. Default: 500.
    limit: Option<usize>,
}

impl Arguments for List {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let folder = workspace.resolve(self.path.as_deref().unwrap_or(""))?;
        let list = move || {
            let entries = fs::read_dir(&folder).with_context(|| format!("can't list {}", folder.display()))?;
            let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
            names.sort();
            let mut listing = Listing::new(self.limit.unwrap_or(500));
            for name in names {
                if !listing.add(&format!("{}{}", name.display(), if folder.join(&name).is_dir() { "/" } else { "" })) {
                    break;
                }
            }
            Ok(listing.finish("(The folder is empty.)"))
        };
        tokio::task::spawn_blocking(list).await?
    }
}
