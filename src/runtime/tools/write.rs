//! `write`: a whole file.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Arguments, Tool, ToolOutput, Workspace, ensure_regular_file};

pub(super) fn tool() -> Tool {
    Tool::new::<Write>("write", "Create or overwrite a file, and any folders above it.")
}

#[derive(Deserialize, JsonSchema)]
struct Write {
    /// The file, relative to the working folder or absolute.
    path: String,
    /// All that the file is to hold.
    content: String,
}

impl Arguments for Write {
    /// It never yields, so a cancel can't leave half a file.
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let path = workspace.resolve(&self.path);
        if path.exists() {
            ensure_regular_file(&path)?;
        }
        workspace.write(&path, &self.content)?;
        Ok(format!("Wrote {} bytes to {}.", self.content.len(), self.path).into())
    }
}
