//! `bash`: one command, with no standard input and no keys in its environment.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::io::ioctl_fionread;
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::time::sleep;

use super::listing::{MAX_BYTES, MAX_LINES};
use super::{Arguments, Tool, ToolOutput, Workspace};

pub(super) fn tool() -> Tool {
    Tool::new::<Bash>(
        "bash",
        "Run a bash command in the working folder, with no standard input. Gives the last 2,000 lines or 50 KB of its \
     output, and the path of a file with all of it. What it leaves running ends when your work does.",
    )
}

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
        let (mut log, log_path) = NamedTempFile::with_prefix("ultra-bash-")?.into_parts();
        // A pipe and not the log itself, which `> /dev/stderr` would open again and so empty.
        let (reader, writer) = io::pipe()?;
        let mut output = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut command = Command::new("bash");
        command.arg("-c").arg(&self.command);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut shell = workspace.spawn(command).context("can't start bash")?;
        let problem = tokio::select! {
            status = shell.wait() => describe(status?),
            limit = self.timed_out() => Some(limit).inspect(|_| drop(shell.start_kill())),
            Some(limit) = overflowed(&mut output, &mut log) => Some(limit).inspect(|_| drop(shell.start_kill())),
        };
        let unread = ioctl_fionread(&output)?;
        copy((&mut output).take(unread), &mut log).await?;
        // A background job holds the pipe open, and must neither block on it nor die of its closing.
        workspace.drains.spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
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
    async fn timed_out(&self) -> String {
        let seconds = self.timeout.filter(|&seconds| seconds > 0.0).unwrap_or(f64::MAX);
        sleep(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)).await;
        format!("timed out after {seconds} s, and was killed")
    }
}

/// Logs the output until it ends, and gives a reason if it must be stopped before that.
async fn overflowed(output: &mut pipe::Receiver, log: &mut File) -> Option<String> {
    match copy(output.take(MAX_LOG_BYTES), log).await {
        Ok(MAX_LOG_BYTES) => Some(format!("printed more than {} MiB, and was killed", MAX_LOG_BYTES >> 20)),
        Ok(_) => None,
        Err(error) => Some(format!("was killed, since its output can't be kept: {error}")),
    }
}

/// Unlike `tokio::io::copy`, it loses nothing when it is dropped.
async fn copy(mut output: impl AsyncRead + Unpin, log: &mut File) -> io::Result<u64> {
    let (mut buffer, mut copied) = (vec![0; 64 << 10], 0);
    while let length @ 1.. = output.read(&mut buffer).await? {
        log.write_all(&buffer[..length])?;
        copied += length as u64;
    }
    Ok(copied)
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
    // Bytes that aren't UTF-8 grow when they are replaced.
    let text = String::from_utf8_lossy(&bytes);
    let window = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..];
    let lines: Vec<&str> = window.split_inclusive('\n').collect();
    let first = lines.len().saturating_sub(MAX_LINES);
    Ok((lines[first..].concat(), skipped == 0 && first == 0 && window.len() == text.len()))
}
