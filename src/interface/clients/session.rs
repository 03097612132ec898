//! The runs of one coding agent's session. Each is followed through its journal, since another process may drive it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::sync::watch;

use crate::engine::{Aggregate, Status, envelope};
use crate::interface::view::{diagnostics, terminal};
use crate::journal::{Journal, Overview, RunFolder};
use crate::project::{Folders, RunOptions, Settings, inputs};
use crate::runner::{RunEvent, StoredOutcomes};
use crate::service::{self, BackgroundRun, Event, Gate, Reporter, Reruns, RunRequest, Work};
use crate::system::files;

const POLL: Duration = Duration::from_millis(200);
const MAX_WARNING_BYTES: usize = 4000;

/// Codex cuts the middle out of a much longer answer, and Claude Code warns of it.
pub(super) const MAX_ANSWER_BYTES: usize = 24_000;

pub struct Session {
    pub folders: Folders,
    /// They hold for each of its runs.
    pub options: RunOptions,
}

pub(super) struct Followed {
    pub journal: Journal,
    pub overview: Overview,
    /// `None` if something else drives the run.
    pub driver: Option<BackgroundRun>,
    /// The spec's warnings.
    diagnostics: String,
}

/// What has been reported up to a run's start.
#[derive(Clone, Default)]
struct Preamble {
    diagnostics: String,
    warnings: Vec<String>,
    folder: Option<RunFolder>,
}

impl Session {
    pub fn new(options: RunOptions) -> Result<Self> {
        refuse_streams(options.config.settings.as_deref())?;
        Ok(Self { folders: Folders::here()?, options })
    }

    pub(super) fn settings(&self) -> Result<(Folders, Settings)> {
        self.options.config.load(self.folders.clone())
    }

    /// A run that is going on is only followed, unless more is asked. An error has all that was reported, such as the spec's diagnostics.
    pub(super) async fn start(&self, mut work: Work, given: &RunOptions) -> Result<Followed> {
        let mut resumed = None;
        let (mut only_waits, mut only_cancels) = (false, false);
        if let Work::Resume { run, reruns } = &mut work {
            only_cancels = reruns.cancels_batches;
            only_waits = *reruns == Reruns::default() && json!(given) == json!(RunOptions::default());
            *run = resumed.insert(self.find(run)?).id.clone();
        }
        let going_on = || resumed.clone().filter(|run| run.is_driven() && only_waits);
        if let Some(folder) = going_on() {
            return Followed::open(folder, None, String::new());
        }
        let standing = if only_cancels { RunOptions::default() } else { self.options.clone() };
        let options = given.over(&standing)?;
        let request = RunRequest { standing, ..RunRequest::local(work, options, self.folders.clone()) };
        refuse_streams(request.inputs())?;
        let (sender, mut preamble) = watch::channel(Preamble::default());
        let reporter: Reporter = Arc::new(move |event| sender.send_modify(|preamble| preamble.add(event)));
        let driver = BackgroundRun::start(async move || service::prepare(request, reporter).await);
        // The channel closes if the request is refused.
        let _ = preamble.wait_for(|it| it.folder.is_some()).await;
        let Preamble { diagnostics, warnings, folder } = preamble.borrow().clone();
        if let Some(folder) = folder {
            return Followed::open(folder, Some(driver), diagnostics);
        }
        let refusal = driver.ending().await.err().context("the run didn't start")?;
        // Another call may have got there first.
        if let Some(folder) = going_on() {
            return Followed::open(folder, None, String::new());
        }
        let said = report(&diagnostics, &warnings) + &diagnostics::plain_refusal(&refusal);
        bail!("{}", clipped(said.trim(), MAX_ANSWER_BYTES / 2))
    }

    /// Those of this folder, the newest first.
    pub(super) fn runs(&self) -> Result<impl Iterator<Item = RunFolder>> {
        let working = |run: &RunFolder| Journal::open(run.clone())?.working();
        let is_here =
            move |run: &RunFolder| run.link().is_none() && working(run).is_ok_and(|it| self.folders.working == *it);
        Ok(RunFolder::all(&self.folders)?.into_iter().filter(is_here))
    }

    /// Only a run of this folder, since the options and the trust here are for no other.
    pub(super) fn find(&self, name: &str) -> Result<RunFolder> {
        if name == "last" {
            return self.runs()?.next().context("this folder has no runs");
        }
        let run = RunFolder::find(&self.folders, name)?;
        ensure!(run.link().is_none(), "run {} is on a cluster; use the `ultra` command for it", run.id);
        let working = Journal::open(run.clone())?.working()?;
        ensure!(self.folders.working == *working, "run {} belongs to {working}; use it from there", run.id);
        Ok(run)
    }
}

impl Preamble {
    fn add(&mut self, event: Event) {
        match event {
            Event::Checked(checked) => self.diagnostics = diagnostics::plain(checked),
            Event::Run(RunEvent::Warning(message)) if self.folder.is_none() => self.warnings.push(message.clone()),
            Event::Started { folder, .. } => self.folder = folder.cloned(),
            _ => {}
        }
    }
}

impl Followed {
    fn open(folder: RunFolder, driver: Option<BackgroundRun>, diagnostics: String) -> Result<Self> {
        let journal = Journal::open(folder)?;
        Ok(Self { overview: Overview::read(&journal)?, journal, driver, diagnostics })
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
        let mut aggregate = StoredOutcomes::open(self.journal.folder.clone())?.replay(&self.journal.job()?)?;
        if aggregate.execution_status == Status::Dead {
            (aggregate.execution_status, aggregate.abort_reason) =
                (Status::Aborted, Some("its process was killed".into()));
            self.journal.folder.save(&aggregate)?;
        }
        Ok(aggregate)
    }

    /// What the model reads: the envelope, why a gate fails, and then the warnings if there is room.
    pub fn answer(&self, aggregate: &Aggregate) -> Result<Vec<String>> {
        let envelope = envelope::within(aggregate, MAX_ANSWER_BYTES).to_string();
        let warnings = self.warnings().filter(|text| envelope.len() + text.len() < MAX_ANSWER_BYTES);
        let verdict = Gate::of_stored(&self.journal.job()?, &self.overview.options)?.judge(aggregate);
        Ok([envelope].into_iter().chain(verdict.reason).chain(warnings).collect())
    }

    pub fn warnings(&self) -> Option<String> {
        Some(clipped(report(&self.diagnostics, &self.overview.warnings).trim(), MAX_WARNING_BYTES))
            .filter(|it| !it.is_empty())
    }
}

/// Standard input is the coding agent's line to Ultra.
pub(super) fn refuse_streams<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let stream = paths.into_iter().find(|path| inputs::is_standard_input(path) || files::is_stream(path));
    stream.map_or(Ok(()), |path| bail!("{} must be a file, since standard input is the client's", path.display()))
}

pub(super) fn report<'a>(diagnostics: &str, warnings: impl IntoIterator<Item = &'a String>) -> String {
    let lines = warnings.into_iter().map(|warning| format!("warning: {}\n", terminal::one_line(warning)));
    [diagnostics.to_owned()].into_iter().chain(lines).collect()
}

fn clipped(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    format!("{}{}", &text[..end], if end < text.len() { "\n… (the rest is left out)" } else { "" })
}
