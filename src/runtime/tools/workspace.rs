//! What one step's tools share. Dropping it ends what they left running.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use process_wrap::tokio::ChildWrapper;
use tokio::process::Command;
use tokio::task::JoinSet;

use super::Sandbox;
use super::processes::{Processes, RUN_MARK};
use crate::runtime::keys;

#[derive(Debug)]
pub struct Workspace {
    pub(super) folder: PathBuf,
    pub(super) processes: Processes,
    run_id: String,
    sandbox: Option<Sandbox>,
    /// Whole outputs of commands, which the agent may read until its step ends.
    pub(super) logs: Vec<tempfile::TempPath>,
    pub(super) drains: JoinSet<io::Result<u64>>,
    /// The files that were written, for the caller to take.
    pub written: Vec<PathBuf>,
}

impl Workspace {
    pub fn new(folder: PathBuf, run_id: &str, sandbox: Option<Sandbox>) -> Self {
        Self {
            folder,
            processes: Processes::default(),
            run_id: run_id.to_owned(),
            sandbox,
            logs: Vec::new(),
            drains: JoinSet::new(),
            written: Vec::new(),
        }
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        if let Some((sandbox, rest)) = self.sandbox.as_ref().zip(Path::new(path).strip_prefix("$TMPDIR").ok()) {
            return sandbox.scratch.path().join(rest);
        }
        match (Path::new(path).strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
    }

    /// Writes in place, so that the file keeps its owner and its links.
    pub(super) fn write(&mut self, path: &Path, content: &str) -> Result<()> {
        let write = || Ok(path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content))?);
        confined(self.sandbox.as_ref(), write).with_context(|| format!("can't write {}", path.display()))?;
        self.written.extend(fs::canonicalize(path));
        Ok(())
    }

    pub(super) fn spawn(&mut self, mut command: Command) -> Result<Box<dyn ChildWrapper>> {
        keys::withhold(command.current_dir(&self.folder).env(RUN_MARK, &self.run_id));
        command.envs(self.sandbox.as_ref().map(|sandbox| ("TMPDIR", sandbox.scratch.path())));
        confined(self.sandbox.as_ref(), || Ok(self.processes.spawn(command)?))
    }
}

fn confined<T: Send>(sandbox: Option<&Sandbox>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    match sandbox {
        Some(sandbox) => sandbox.confine(work),
        None => work(),
    }
}
