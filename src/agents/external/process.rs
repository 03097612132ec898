//! An agent's program, and one process of it that speaks in lines of JSON.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, Split};
use tokio::process::{ChildStdin, Command};

use crate::system::keys;
use crate::workspace::{Output, StdioChild};

pub struct Program {
    pub path: PathBuf,
    /// Both from the user's settings.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub prefers_key: bool,
    /// An empty one, the same for all runs. No project's hooks, settings or plug-ins can be found from there.
    pub folder: PathBuf,
}

pub struct Process {
    child: StdioChild,
    lines: Split<Output>,
    input: ChildStdin,
    _scratch: TempDir,
}

impl Program {
    /// It gets no key but those in `variables`.
    pub fn command(&self, variables: &[String]) -> Command {
        let mut command = Command::new(&self.path);
        keys::withhold(command.as_std_mut());
        command.envs(variables.iter().filter_map(|name| Some((name, env::var_os(name)?)))).envs(&self.env);
        command.args(&self.args).current_dir(&self.folder).env("PWD", &self.folder);
        command
    }
}

/// A folder for the files of one process.
pub fn scratch() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    builder.prefix("ultra-agent-").permissions(private).tempdir().context("can't make a temporary folder")
}

/// Those of these variables that are set.
pub fn set_among(names: &[&str]) -> Vec<String> {
    names.iter().filter(|name| keys::get(&[name]).is_some()).map(|name| (*name).to_owned()).collect()
}

impl Process {
    pub fn start(command: Command, scratch: TempDir) -> Result<Self> {
        let (child, output, input) = StdioChild::start(command)?;
        Ok(Self { child, lines: output.split(b'\n'), input, _scratch: scratch })
    }

    pub async fn send(&mut self, message: &Value) -> Result<()> {
        match self.input.write_all(format!("{message}\n").as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => Err(anyhow!(self.child.explain("it closed its input".to_owned()).await)),
        }
    }

    /// A line that is no JSON is null.
    pub async fn next(&mut self) -> Result<Value> {
        match self.lines.next_segment().await {
            Ok(Some(line)) => Ok(serde_json::from_slice(&line).unwrap_or_default()),
            _ => Err(anyhow!(self.child.explain("it closed its output".to_owned()).await)),
        }
    }

    /// Its input stays open meanwhile, since an agent would take that for a tool's failure, and tell the model.
    pub async fn end(mut self) {
        self.child.terminate().await;
    }
}
