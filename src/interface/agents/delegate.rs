//! Has another `ultra` process drive a run, and follows it through its journal. So a coding agent's run is the
//! command line's in every way, and can be found again by anyone.

use std::env;
use std::ffi::OsString;
use std::io::{Read, Seek, Write};
use std::process::{self, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::requests::{Resume, Run};
use crate::engine::{Aggregate, Status, envelope};
use crate::interface::view::terminal::{RESUMING, RUNNING, WARNING};
use crate::runtime::Folders;
use crate::runtime::runner::{self, Archive};
use crate::runtime::store::{Journal, Overview, RunFolder};

const POLL: Duration = Duration::from_millis(200);
const MAX_WARNING_BYTES: usize = 4000;

pub struct Delegate {
    pub folders: Folders,
    pub run_options: Vec<OsString>,
}

/// The process that drives a run. Dropping it aborts the run, which can then be resumed.
pub(super) struct Driver(Child);

pub(super) struct Followed {
    pub journal: Journal,
    pub overview: Overview,
    /// `None` if another process drives the run.
    pub driver: Option<Driver>,
    /// What was printed before the run started.
    preamble: Vec<String>,
}

impl Delegate {
    /// An error has all that the command said, such as the spec's diagnostics.
    pub(super) async fn run(&self, request: &Run) -> Result<Followed> {
        let (spec, input) = request.workflow.for_command()?;
        let mut args = NamedTempFile::new()?;
        args.write_all(json!(request.args.clone().unwrap_or_default()).to_string().as_bytes())?;
        let mut command = ultra("run", &input)?;
        command.args(&self.run_options).arg("--args").arg(args.path());
        command.args(request.reuse.iter().map(|run| format!("--reuse={run}")));
        command.args(["--format=events", "--", spec]).args(&request.tokens);
        self.start(command).await
    }

    /// A run that is going on is only followed.
    pub(super) async fn resume(&self, request: &Resume) -> Result<Followed> {
        let folder = self.find(&request.run_id)?;
        if folder.is_driven() {
            return Followed::open(folder, None, Vec::new());
        }
        let mut command = ultra("resume", "")?;
        command.args(&self.run_options).args(request.retry_dropped.filter(|&it| it).map(|_| "--retry-dropped"));
        command.args(["--format=events", &folder.id]);
        match self.start(command).await {
            // Another call has got there first.
            Err(_) if folder.is_driven() => Followed::open(folder, None, Vec::new()),
            started => started,
        }
    }

    /// Only a run of this folder, since the options and the trust here are for no other.
    pub(super) fn find(&self, name: &str) -> Result<RunFolder> {
        let working = |run: &RunFolder| anyhow::Ok(Overview::read(&Journal::open(run.clone())?)?.working);
        if name == "last" {
            let is_here =
                |run: &RunFolder| run.link().is_none() && working(run).is_ok_and(|it| self.folders.working == *it);
            return RunFolder::all(&self.folders)?.into_iter().find(is_here).context("this folder has no runs");
        }
        let run = RunFolder::find(&self.folders, name)?;
        ensure!(run.link().is_none(), "run {} is on a cluster; use the `ultra` command for it", run.id);
        let working = working(&run)?;
        ensure!(self.folders.working == *working, "run {} belongs to {working}; use it from there", run.id);
        Ok(run)
    }

    async fn start(&self, mut command: Command) -> Result<Followed> {
        let log = NamedTempFile::new()?;
        command.env(runner::CALLER, process::id().to_string());
        let mut driver = Driver(command.stdout(Stdio::piped()).stderr(log.reopen()?).spawn()?);
        // The first event names the run. The journal has the rest, so the pipe is closed.
        let first = BufReader::new(driver.0.stdout.take().expect("it is piped")).lines().next_line().await?;
        let said = || {
            let mut said = String::new();
            log.as_file().take(1 << 20).read_to_string(&mut said).map(|_| said)
        };
        let Some(first) = first else {
            driver.0.wait().await?;
            bail!("{}", clipped(said()?.trim(), envelope::MAX_BYTES / 2));
        };
        let started: Value = serde_json::from_str(&first)?;
        let folder = RunFolder::find(&self.folders, started["runId"].as_str().context("the run has no id")?)?;
        let said = said()?;
        let before = said.lines().take_while(|line| !line.starts_with(RUNNING) && !line.starts_with(RESUMING));
        Followed::open(folder, Some(driver), before.map(str::to_owned).collect())
    }
}

/// This very program, with `input` on its standard input.
pub(super) fn ultra(subcommand: &str, input: &str) -> Result<Command> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes()).and_then(|()| file.rewind())?;
    let mut command = Command::new(env::current_exe()?);
    command.arg(subcommand).stdin(file).env_remove("CLICOLOR_FORCE");
    Ok(command)
}

impl Followed {
    fn open(folder: RunFolder, driver: Option<Driver>, preamble: Vec<String>) -> Result<Self> {
        let journal = Journal::open(folder)?;
        Ok(Self { overview: Overview::read(&journal)?, journal, driver, preamble })
    }

    /// Waits a moment, and reads what has changed. Tells whether the run still goes on.
    pub async fn advance(&mut self) -> Result<bool> {
        if self.overview.status == Status::Running {
            tokio::time::sleep(POLL).await;
            self.overview.refresh(&self.journal)?;
        }
        Ok(self.overview.status == Status::Running)
    }

    pub fn aggregate(&self) -> Result<Aggregate> {
        let mut aggregate = Archive::open(self.journal.folder.clone())?.replay(&self.journal.job()?)?;
        if aggregate.execution_status == Status::Dead {
            (aggregate.execution_status, aggregate.abort_reason) =
                (Status::Aborted, Some("its process was killed".into()));
            self.journal.folder.save(&aggregate)?;
        }
        Ok(aggregate)
    }

    /// What the model reads: the envelope, and then the warnings if there is room.
    pub fn answer(&self, aggregate: &Aggregate) -> Vec<String> {
        let envelope = envelope::of(aggregate).to_string();
        let warnings = self.warnings().filter(|text| envelope.len() + text.len() < envelope::MAX_BYTES);
        [envelope].into_iter().chain(warnings).collect()
    }

    pub fn warnings(&self) -> Option<String> {
        let stored = self.overview.warnings.iter().map(|warning| format!("{WARNING} {warning}"));
        let lines: Vec<String> = self.preamble.iter().cloned().chain(stored).collect();
        Some(clipped(lines.join("\n").trim(), MAX_WARNING_BYTES)).filter(|text| !text.is_empty())
    }
}

impl Driver {
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// Returns once the run's agents have ended, and its journal is closed.
    pub async fn abort(mut self) {
        self.terminate();
        let _ = self.0.wait().await;
    }

    fn terminate(&self) {
        let process = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        process.into_iter().for_each(|process| _ = kill_process(process, Signal::TERM));
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.terminate();
    }
}

fn clipped(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    format!("{}{}", &text[..end], if end < text.len() { "\n… (the rest is left out)" } else { "" })
}
