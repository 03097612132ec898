//! `find`: paths that match a glob.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::{Listing, walk};
use super::{Arguments, Tool, ToolOutput, Workspace};

pub(super) fn tool() -> Tool {
    Tool::new::<Find>(
        "find",
        "Find files and folders by a glob, skipping those in .gitignore. Gives at most 1,000 paths or 50 KB.",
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
        let (root, working) = (workspace.resolve(self.path.as_deref().unwrap_or("")), workspace.folder.clone());
        let search = move || {
            let mut listing = Listing::new(self.limit.unwrap_or(1000));
            for (entry, path) in walk(root, Some(&self.pattern), &working)?.filter(|(entry, _)| entry.depth() > 0) {
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                if !listing.add(&(path + if is_folder { "/" } else { "" })) {
                    break;
                }
            }
            Ok(listing.finish("No matches."))
        };
        tokio::task::spawn_blocking(search).await?
    }
}
