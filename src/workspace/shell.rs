//! Runs one command to its end, within limits on its time and its output.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::io::ioctl_fionread;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio::process::Command;

use super::output_log::OutputLog;
use super::state::Workspace;
use crate::system::{clock, keys};

/// A command that prints more is taken to print without end.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

pub enum End {
    Exited(ExitStatus),
    TimedOut,
    /// It was killed for its output, in these words.
    Killed(String),
}

pub fn bash(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.arg("-c").arg(script).stdin(Stdio::null());
    command
}

pub async fn run(mut command: Command, limit: Duration, log: &mut OutputLog, workspace: &mut Workspace) -> Result<End> {
    // A pipe and not the log itself, which `> /dev/stderr` would open again and so empty.
    let (reader, writer) = io::pipe()?;
    let mut output = pipe::Receiver::from_owned_fd(reader.into())?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut shell = workspace.spawn(command).context("can't start bash")?;
    let end = tokio::select! {
        status = shell.wait() => End::Exited(status?),
        () = clock::sleep(limit) => End::TimedOut,
        Some(why) = overflowed(&mut output, log) => End::Killed(why),
    };
    if !matches!(end, End::Exited(_)) {
        let _ = shell.start_kill();
    }
    let unread = ioctl_fionread(&output)?;
    copy((&mut output).take(unread), log).await?;
    // A background job holds the pipe open, and must neither block on it nor die of its closing.
    workspace.drains.spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
    workspace.processes.forget_ended();
    Ok(end)
}

impl End {
    /// What went wrong, to follow "the command".
    pub fn problem(&self, limit: Duration) -> Option<String> {
        match self {
            Self::Exited(status) => describe(*status),
            Self::TimedOut => Some(format!("timed out after {} s, and was killed", limit.as_secs_f64())),
            Self::Killed(why) => Some(why.clone()),
        }
    }
}

/// Logs the output until it ends, and gives a reason if it must be stopped before that.
async fn overflowed(output: &mut pipe::Receiver, log: &mut OutputLog) -> Option<String> {
    match copy(output.take(MAX_OUTPUT_BYTES), log).await {
        Ok(MAX_OUTPUT_BYTES) => Some(format!("printed more than {} MiB, and was killed", MAX_OUTPUT_BYTES >> 20)),
        Ok(_) => None,
        Err(error) => Some(format!("was killed, since its output can't be read: {error}")),
    }
}

/// Unlike `tokio::io::copy`, it loses nothing when it is dropped.
async fn copy(mut output: impl AsyncRead + Unpin, log: &mut OutputLog) -> io::Result<u64> {
    let (mut buffer, mut copied) = (vec![0; 64 << 10], 0);
    while let length @ 1.. = output.read(&mut buffer).await? {
        log.push(&buffer[..length]);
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

/// Runs nothing of it.
pub fn check_syntax(script: &str) -> Result<()> {
    let mut bash = std::process::Command::new("bash");
    keys::withhold(bash.args(["-n", "-c", script]).stdin(Stdio::null()));
    let checked = bash.output().context("can't start bash")?;
    ensure!(
        checked.status.success(),
        "{}",
        String::from_utf8_lossy(&checked.stderr).lines().next().unwrap_or_default()
    );
    Ok(())
}
