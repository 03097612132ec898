//! `write`: a whole file.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::ToolOutput;
use super::text_file::TextFile;
use super::tool::{Arguments, Tool};
use crate::workspace::Workspace;

pub(super) fn tool() -> Tool {
    Tool::new::<Write>(
        "write",
        "Create or overwrite a file, and any folders above it. A file keeps its encoding and its line ends.",
    )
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
        let path = workspace.resolve(&self.path)?;
        let rewrite = || {
            ensure!(
                !workspace.is_stale(&path),
                "it has changed since you read it, and that change would be lost; read it again"
            );
            let old = if path.exists() { TextFile::read(&path)? } else { TextFile::of(&[]) };
            let bytes = old.rewritten(&self.content)?;
            workspace.check_stand_ins(&old.text, &self.content).map(|()| (bytes, old.usual_line_end()))
        };
        let (bytes, line_end) = rewrite().with_context(|| format!("{} wasn't written", self.path))?;
        workspace.write(&path, &bytes)?;
        let kept = match line_end {
            "\n" => String::new(),
            other => format!(" Its lines still end in {other:?}; to change that, delete it first."),
        };
        Ok(format!("Wrote {} bytes to {}.{kept}", bytes.len(), self.path).into())
    }
}
