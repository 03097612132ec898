//! `bash`: one command, with no standard input and no keys in its environment.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::time::{Instant, sleep};

use super::listing::{MAX_BYTES, MAX_LINES};
use super::{Arguments, Tool, ToolOutput, Workspace};
use crate::runtime::keys;

pub(super) static TOOL: Tool = Tool::new::<Bash>(
    "bash",
    "Run a bash command in the working folder, with no standard input. Gives the last 2,000 lines or 50 KB of its \
     output, and the path of a file with all of it. What it leaves running ends when your work does.",
);

/// A command that prints without end must not fill the disk.
const MAX_LOG_BYTES: u64 = 256 << 20;

#[derive(Deserialize, JsonSchema)]
struct Bash {
    /// The command.
    command: String,
    /// Seconds after which the command is killed. Default: no limit.
    timeout: Option<f64>,
}

impl Arguments for Bash {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        // A file and not a pipe, so that a background job neither holds the call open nor dies of a closed pipe.
        let (log, log_path) = NamedTempFile::with_prefix("ultra-bash-")?.into_parts();
        let mut command = Command::new("bash");
        command.arg("-c").arg(&self.command).current_dir(&workspace.folder);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        for variable in keys::variables() {
            command.env_remove(variable);
        }
        let mut shell = workspace.processes.spawn(command).context("can't start bash")?;
        let problem = tokio::select! {
            status = shell.wait() => describe(status?),
            limit = self.exceeded_limit(&log) => Some(limit).inspect(|_| drop(shell.start_kill())),
        };
        workspace.processes.forget_ended();

        let (mut text, is_whole) = tail(&log)?;
        if !is_whole {
            text += &format!("\n[This is only the end of the output. All of it is in {}.]", log_path.display());
            workspace.logs.push(log_path);
        }
        Ok(match problem {
            Some(problem) => ToolOutput::error(format!("{text}\n[The command {problem}.]")),
            None if text.is_empty() => "(No output.)".to_owned().into(),
            None => text.into(),
        })
    }
}

impl Bash {
    async fn exceeded_limit(&self, log: &File) -> String {
        let start = Instant::now();
        loop {
            sleep(Duration::from_millis(100)).await;
            if let Some(seconds) =
                self.timeout.filter(|&seconds| seconds > 0.0 && start.elapsed().as_secs_f64() >= seconds)
            {
                return format!("timed out after {seconds} s, and was killed");
            }
            if log.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
                return format!("printed more than {} MiB, and was killed", MAX_LOG_BYTES >> 20);
            }
        }
    }
}

fn describe(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(code) => Some(format!("exited with code {code}")),
        None => Some(format!("ended by {status}")),
    }
}

/// The end of the output, and whether that is all of it.
fn tail(log: &File) -> Result<(String, bool)> {
    let length = log.metadata()?.len();
    let skipped = length.saturating_sub(MAX_BYTES as u64);
    let mut bytes = vec![0; usize::try_from(length - skipped)?];
    log.read_exact_at(&mut bytes, skipped)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    // The first line of a cut window is only part of one.
    let first = lines.len().saturating_sub(MAX_LINES).max(usize::from(skipped > 0 && lines.len() > 1));
    Ok((lines[first..].concat(), skipped == 0 && first == 0))
}
