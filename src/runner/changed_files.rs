//! Works the tracker for a run: stores what it finds, warns of it, and stops the run if work was lost.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use tokio::runtime::Handle;

use super::checkpoint::{Author, Lease, Log, Tracker};
use super::state::Run;
use crate::engine::AgentId;
use crate::journal::Change;
use crate::plan::Effect;
use crate::system::lock;
use crate::text::words::{self, paths};
use crate::workspace::checkpoint::{Edit, Ignored, Index, Store};

/// These block.
impl Run {
    pub fn store_durably(&self, changes: Vec<Change>) -> Result<()> {
        self.journal.write_all(changes);
        Handle::current().block_on(self.journal.durable())
    }

    /// Takes the checkpoint first, if there is none.
    pub fn track<T>(&self, work: impl FnOnce(&mut Tracker, Log) -> Result<T>) -> Result<T> {
        ensure!(self.job.working.is_dir(), "the working folder {} is gone", self.job.working.display());
        let (log, mut slot) = (|changes| self.store_durably(changes), lock(&self.files.tracker));
        let tracker = match &mut *slot {
            Some(tracker) => tracker,
            None => slot.insert(self.take_checkpoint(&log)?),
        };
        let (store, done) = (self.files.store.get_or_init(|| Arc::clone(tracker.store())), work(tracker, &log));
        for (path, why) in tracker.index.skipped.drain(..) {
            self.warn_once(&format!("`diff` and `undo` leave out {}, since {why}", path.display()));
        }
        for (attempts, edits) in tracker.pinned.drain(..) {
            self.judge(store, &attempts, &edits)?;
        }
        done
    }

    /// A copy of the working folder as it was when this was `asked` for, or later.
    pub fn lease_worktree(&self, attempt: Option<usize>, asked: Instant) -> Result<Lease> {
        let (store, base, ignored) = self.track(|tracker, log| {
            tracker.look(asked, log)?;
            Ok((tracker.store().clone(), tracker.index.tree.clone(), self.ignored(&tracker.index)?))
        })?;
        self.files.pool.lease(&store, ignored, attempt, base).context("can't make a worktree")
    }

    fn ignored(&self, index: &Index) -> Result<&Arc<Ignored>> {
        let Self { files, job, options, .. } = self;
        if let Some(ignored) = files.ignored.get() {
            return Ok(ignored);
        }
        let runs =
            files.place.as_ref().and_then(|place| place.ancestors().nth(2)).context("the run takes no checkpoint")?;
        let ignored = Ignored::find(index, &job.working, &options.share, runs)?;
        if let Some(warning) = ignored.warning() {
            self.warn_once(&warning);
        }
        Ok(files.ignored.get_or_init(|| Arc::new(ignored)))
    }

    fn take_checkpoint(&self, log: Log) -> Result<Tracker> {
        let place = self.files.place.as_ref().context("the run takes no checkpoint")?;
        let tracker = Tracker::create(place, &self.job.working, place.ancestors().nth(2).unwrap_or(place), log);
        let tracker = tracker.context("no checkpoint can be taken (`--no-checkpoint` does without one)")?;
        lock(&self.files.losses).first.clone_from(&tracker.index.tree);
        Ok(tracker)
    }

    fn judge(&self, store: &Store, attempts: &[usize], edits: &[Edit]) -> Result<()> {
        let mut losses = lock(&self.files.losses);
        let agents = Vec::from_iter(losses.agents_of(attempts));
        let is_reading = agents.iter().all(|agent| self.job.plan[agent.phase].effect != Effect::Writing);
        if is_reading {
            let (who, files) = (self.names(&agents, "or"), paths(edits.iter().map(|edit| &edit.path)));
            self.warn(format!("{who} is of a phase that should only read, and has changed {files}"));
        }
        let lost = losses.observe(store, attempts, edits, is_reading)?;
        if !lost.is_empty() {
            let reason = self.describe(&agents, &lost);
            self.warn(reason.clone());
            self.budget.refuse(reason);
            self.cancel.cancel();
        }
        Ok(())
    }

    fn describe(&self, culprits: &[AgentId], lost: &IndexMap<Author, Vec<PathBuf>>) -> String {
        let part = |(author, files): (&Author, &Vec<PathBuf>)| match author {
            Author::User => format!("your uncommitted work in {}", paths(files)),
            Author::Agent(agent) => format!("the change of {} to {}", self.names(&[*agent], ""), paths(files)),
        };
        let mut parts: Vec<String> = lost.iter().map(part).collect();
        if parts.len() > 4 {
            let more = parts.split_off(3).len();
            parts.push(format!("the work of {more} more"));
        }
        let named: String = culprits.iter().map(|agent| format!(" '{}'", agent.name(&self.job.plan))).collect();
        format!(
            "{} has undone {}; `ultra undo {}{named}` restores that",
            self.names(culprits, "or"),
            words::series(&parts, "and"),
            self.id
        )
    }

    fn names(&self, agents: &[AgentId], conjunction: &str) -> String {
        let names: Vec<String> = agents.iter().map(|agent| agent.name(&self.job.plan)).collect();
        words::list(names.iter().map(String::as_str), conjunction)
    }
}
