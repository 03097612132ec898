//! One attempt's work on files: in the working folder, where it is tracked, or in a worktree, from where it lands.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::checkpoint::Lease;
use super::landing;
use super::state::Run;
use crate::agents::{Activity, AttemptHandle, Landing, Operation};
use crate::engine::AgentId;
use crate::journal::{Change, FileChange};
use crate::plan::Effect;
use crate::system::{blocking, links, lock};
use crate::workspace::Isolation;

pub(super) struct AttemptFiles {
    run: Arc<Run>,
    agent: AgentId,
    attempt: usize,
    /// Whether it can change files, in a run that has a checkpoint.
    is_tracked: bool,
    is_isolated: bool,
    /// Held by blocking work, which may outlast the session that asked for it.
    state: Mutex<State>,
    landing_turn: Mutex<Option<OwnedMutexGuard<()>>>,
}

#[derive(Default)]
struct State {
    lease: Option<Lease>,
    write_turn: Option<OwnedMutexGuard<()>>,
    landed: Option<Value>,
    is_closed: bool,
}

impl AttemptFiles {
    pub fn new(run: Arc<Run>, agent: AgentId, attempt: usize) -> Arc<Self> {
        let phase = &run.job.plan[agent.phase];
        let is_tracked = phase.can_write() && run.files.place.is_some();
        let is_isolated = is_tracked && run.options.isolates() && phase.effect == Effect::Writing;
        Arc::new(Self {
            run,
            agent,
            attempt,
            is_tracked,
            is_isolated,
            state: Mutex::default(),
            landing_turn: Mutex::default(),
        })
    }

    /// Whether its tools work in a worktree, here or on a worker.
    pub fn has_worktree(&self) -> bool {
        self.is_isolated || self.run.is_on_cluster && self.run.options.isolates()
    }

    /// Sees to it that there is a checkpoint. Gives where the attempt works.
    pub async fn open(self: &Arc<Self>) -> Result<(PathBuf, Option<Isolation>)> {
        let (working, asked) = (self.run.job.working.clone(), Instant::now());
        if !self.is_tracked {
            return Ok((working, None));
        }
        self.with_state(move |this, state| {
            let run = &this.run;
            lock(&run.files.losses).agents.insert(this.attempt, this.agent);
            if !this.is_isolated {
                return run.track(|_, _| Ok((working, None)));
            }
            let lease = state.lease.insert(run.lease_worktree(Some(this.attempt), asked)?);
            run.store_durably(vec![this.change(lease, None)])?;
            lease.enter(&working).map(|(folder, isolation)| (folder, Some(isolation)))
        })
        .await
    }

    pub async fn begin(self: &Arc<Self>, operation: Operation) -> Result<()> {
        if !self.is_tracked {
            return Ok(());
        }
        let is_write = matches!(operation, Operation::Write(_));
        let turn = if is_write { Some(self.run.files.write_turn.clone().lock_owned().await) } else { None };
        let asked = Instant::now();
        self.with_state(move |this, state| {
            if let Some(lease) = &mut state.lease {
                let base = lease.base.clone();
                if lease.begin(&operation)? {
                    // After a crash, the step goes on from the files as they were before its check.
                    if lease.base != base || lease.checked.is_some() {
                        this.run.store_durably(vec![this.change(lease, lease.checked.clone())])?;
                    }
                    return Ok(());
                }
            }
            match operation {
                Operation::Write(path) => this.begin_write(&links::resolve(&path).unwrap_or(path), turn, state),
                _ => this.run.track(|tracker, log| tracker.begin_command(this.attempt, asked, log)),
            }
        })
        .await
    }

    pub async fn end(self: &Arc<Self>, is_still_running: bool) -> Result<()> {
        let asked = Instant::now();
        if self.is_tracked {
            self.with_state(move |this, state| this.end_operation(is_still_running, asked, state)).await
        } else {
            Ok(())
        }
    }

    pub async fn land(self: &Arc<Self>, result: &Value, handle: &AttemptHandle) -> Result<Landing> {
        if !self.is_isolated {
            return Ok(Landing::Done);
        }
        self.with_state(|_, state| state.lease.as_mut().map(Lease::snapshot).transpose()).await?;
        let held = lock(&self.landing_turn).take();
        let turn = match held {
            Some(turn) => turn,
            None => {
                handle.report(Activity::Held);
                self.run.files.landing_turn.clone().lock_owned().await
            }
        };
        handle.report(Activity::Calling("landing".to_owned()));
        let result = result.clone();
        self.with_state(move |this, state| {
            let landing = landing::land(
                &this.run,
                this.agent,
                this.attempt,
                state.lease.as_mut().context("it has no worktree")?,
                &result,
            )?;
            match landing {
                Landing::Done => state.landed = Some(result),
                Landing::Merged => *lock(&this.landing_turn) = Some(turn),
                Landing::Conflict(_) => {}
            }
            Ok(landing)
        })
        .await
    }

    /// Its merged files have failed their check, and it goes back to work.
    pub fn let_others_land(&self) {
        lock(&self.landing_turn).take();
    }

    /// Call it once its processes have ended. Gives its result if it has landed, which no abort can then take from it.
    pub async fn close(self: &Arc<Self>, has_failed: bool) -> Result<Option<Value>> {
        if !self.is_tracked {
            return Ok(None);
        }
        let (this, asked) = (self.clone(), Instant::now());
        blocking(move || {
            let state = &mut *lock(&this.state);
            state.is_closed = true;
            this.let_others_land();
            if this.run.files.store.get().is_some() {
                this.end_operation(false, asked, state)?;
            }
            lock(&this.run.files.losses).failed.extend((has_failed && state.landed.is_none()).then_some(this.attempt));
            if let Some(mut lease) = state.lease.take() {
                if state.landed.is_none() {
                    let tree = lease.snapshot()?;
                    this.run.store_durably(vec![this.change(&lease, Some(tree))])?;
                }
                this.run.files.pool.give_back(lease);
            }
            Ok(state.landed.take())
        })
        .await
    }

    async fn with_state<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &mut State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        blocking(move || {
            let state = &mut *lock(&this.state);
            ensure!(!state.is_closed, "the attempt has ended");
            work(&this, state)
        })
        .await
    }

    fn begin_write(&self, path: &Path, turn: Option<OwnedMutexGuard<()>>, state: &mut State) -> Result<()> {
        let root = self.run.files.store.get().map(|store| &store.root).context("there is no checkpoint")?;
        if let Ok(inside) = path.strip_prefix(root) {
            state.write_turn = turn;
            self.run.track(|tracker, log| tracker.begin_write(self.attempt, inside.to_owned(), log))?;
        } else if !path.starts_with(std::env::temp_dir()) {
            self.run.warn_once(&format!(
                "`diff` and `undo` leave out {}, since it is outside {}",
                path.display(),
                root.display()
            ));
        }
        Ok(())
    }

    fn end_operation(&self, is_still_running: bool, asked: Instant, state: &mut State) -> Result<()> {
        if let Some(lease) = &mut state.lease {
            let was_check = lease.checked.is_some();
            lease.end(is_still_running)?;
            self.run.journal.write_all(Vec::from_iter(was_check.then(|| self.change(lease, None))));
        }
        let (turn, is_still_running) = (state.write_turn.take(), is_still_running && !self.is_isolated);
        self.run.track(|tracker, log| match turn {
            Some(_) if is_still_running => tracker.end_write(self.attempt, log),
            _ => tracker
                .end_write(self.attempt, log)
                .and_then(|()| tracker.end_command(self.attempt, is_still_running, asked, log)),
        })
    }

    fn change(&self, lease: &Lease, tree: Option<String>) -> Change {
        Change::Files(FileChange::Worktree { attempt: self.attempt, record: lease.record(tree) })
    }
}
