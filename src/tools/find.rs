//! `find`: paths that match a glob.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::Listing;
use super::output::ToolOutput;
use super::tool::{Arguments, Tool};
use crate::system::walk::{Glob, Walk, shown};
use crate::workspace::Workspace;

pub(super) fn tool() -> Tool {
    Tool::new::<Find>(
        "find",
        "Find files and folders by a glob, skipping what git ignores. Gives at most 1,000 paths or 50 KB.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct Find {
    /// A glob, such as *.rs or src/**/*.ts.
    pattern: String,
    /// The folder to search. Default: the working folder.
    path: Option<String>,
    /// The most paths. Default: 1000.
    limit: Option<usize>,
}

impl Arguments for Find {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let (root, working) = (workspace.resolve(self.path.as_deref().unwrap_or(""))?, workspace.folder.clone());
        let search = move || {
            let mut listing = Listing::new(self.limit.unwrap_or(1000));
            let glob = Glob::new(&self.pattern)?;
            for entry in Walk::new(&root)?.skip(1) {
                let (path, metadata) = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        listing.pass_over(error.to_string());
                        continue;
                    }
                };
                let name = shown(&path, &working);
                if metadata.is_symlink() && path.is_dir() {
                    listing.pass_over(format!("what is in {name}: it is a linked folder"));
                }
                if glob.admits(&path, &root, &working)
                    && !listing.add(&(name + if metadata.is_dir() { "/" } else { "" }))
                {
                    break;
                }
            }
            Ok(listing.finish("No matches."))
        };
        tokio::task::spawn_blocking(search).await?
    }
}
