//! `bash`: one command, with no standard input and no keys in its environment.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::ToolOutput;
use super::tool::{Arguments, Tool, ensure_no_mask};
use crate::workspace::shell::{self, End};
use crate::workspace::{MAX_FILE_BYTES, OutputLog, Workspace};

pub(super) fn tool() -> Tool {
    Tool::new::<Bash>(
        "bash",
        "Run a bash command in the working folder, with no standard input and no person to ask. Gives the last 2,000 \
         lines or 50 KB of its output, and the path of a file with more. What it leaves running ends when your work does.",
    )
}

const DEFAULT_SECONDS: f64 = 300.0;
/// The files of older commands are removed, so that a step's logs don't pile up.
const MAX_LOGS: usize = 4;

#[derive(Deserialize, JsonSchema)]
struct Bash {
    /// The command.
    command: String,
    /// Seconds after which the command is killed. Default: 300. Raise it for a long build or test.
    timeout: Option<f64>,
}

impl Arguments for Bash {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        ensure_no_mask(&self.command)?;
        let mut log = OutputLog::with_file();
        let seconds = self.timeout.filter(|&seconds| seconds > 0.0).unwrap_or(DEFAULT_SECONDS);
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let end = shell::run(shell::bash(&self.command), limit, &mut log, workspace).await?;
        let hint = if matches!(end, End::TimedOut) { "; `timeout` allows longer" } else { "" };

        let (mut text, is_whole) = log.tail();
        if !is_whole {
            text += &format!("\n[This is only the end of the output.{}]", keep(log, workspace));
        }
        Ok(match end.problem(limit) {
            Some(problem) => ToolOutput::error(format!("{text}\n[The command {problem}{hint}.]")),
            None if text.is_empty() => "(No output.)".to_owned().into(),
            None => text.into(),
        })
    }
}

/// Keeps the log's file for the agent, and gives the words that say where it is.
fn keep(log: OutputLog, workspace: &mut Workspace) -> String {
    let Some(path) = log.file.map(|file| file.into_temp_path()) else { return String::new() };
    let words = match log.length {
        ..=MAX_FILE_BYTES => format!(" All of it is in {}.", path.display()),
        _ => format!(" Its first {} MiB are in {}.", MAX_FILE_BYTES >> 20, path.display()),
    };
    workspace.logs.push_front(path);
    workspace.logs.truncate(MAX_LOGS);
    words
}
