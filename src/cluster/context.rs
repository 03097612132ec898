//! What a worker sets up for one submission, and keeps while it gets its steps.

use crate::agents::external::SignedIn;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::layout::{StoredRun, Submission, WorkerMessage};
use super::revision::Revision;
use super::temporal::Ticket;
use super::worker::Worker;
use super::worktrees::Worktrees;
use crate::agents::{Backend, BackendSetup, ChosenBackend};
use crate::plan::{Effect, PhaseId};
use crate::project::{Folders, Job, Settings};
use crate::system::{blocking, hash, keys, lock};
use crate::tools::{Server, mcp};

const IDLE: Duration = Duration::from_secs(60);

type Prepared = (Arc<dyn Backend>, Vec<Server>);

#[derive(Default)]
pub(super) struct WorkerContexts(Mutex<HashMap<Ticket, Arc<WorkerContext>>>);

pub(super) struct WorkerContext {
    pub run: StoredRun,
    pub job: Job,
    pub submission: Submission,
    /// Set once the submission is to be aborted. So its steps stop even while it has no driver.
    pub aborted: CancellationToken,
    number: usize,
    revision: Option<Revision>,
    prepared: OnceCell<Result<Prepared, String>>,
    worktrees: OnceCell<Result<Arc<Worktrees>, String>>,
    last_used: Mutex<Instant>,
    told: Mutex<HashSet<String>>,
}

impl WorkerContexts {
    pub async fn of(&self, worker: &Worker, ticket: &Ticket) -> Result<Arc<WorkerContext>> {
        if let Some(context) = lock(&self.0).get(ticket) {
            return Ok(context.clone());
        }
        let run = worker.cluster.run(&ticket.run);
        let manifest = run.read_manifest().await?;
        let context = WorkerContext {
            job: Job { working: worker.folders.working.clone(), ..manifest.header.job()? },
            submission: run.submission(ticket.submission).require().await?,
            aborted: CancellationToken::new(),
            number: ticket.submission,
            revision: manifest.revision,
            prepared: OnceCell::new(),
            worktrees: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
            told: Mutex::default(),
            run,
        };
        context.look_for_abort().await;
        Ok(lock(&self.0).entry(ticket.clone()).or_insert(Arc::new(context)).clone())
    }

    /// Never ends.
    pub async fn maintain(&self, worker: &Worker) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let contexts: Vec<_> = lock(&self.0).values().cloned().collect();
            for context in contexts {
                // The table has one reference and this loop another. Any more are those of steps.
                if Arc::strong_count(&context) > 2
                    && context.prepared.get().is_none_or(Result::is_ok)
                    && context.worktrees.get().is_none_or(Result::is_ok)
                {
                    *lock(&context.last_used) = Instant::now();
                }
                context.look_for_abort().await;
            }
            self.close(worker, |context| lock(&context.last_used).elapsed() > IDLE).await;
        }
    }

    /// Ends the MCP servers of those that no step uses.
    pub async fn close(&self, worker: &Worker, is_due: impl Fn(&WorkerContext) -> bool) {
        let due: Vec<_> = lock(&self.0).extract_if(|_, it| Arc::strong_count(it) == 1 && is_due(it)).collect();
        let prepared = due.into_iter().filter_map(|(_, context)| Arc::into_inner(context)?.prepared.into_inner()?.ok());
        for server in prepared.flat_map(|(_, servers)| servers) {
            if let Some(warning) = server.stop().await {
                worker.log.warn(&warning);
            }
        }
    }
}

impl WorkerContext {
    /// Fails, and tells the driver why, if this worker mustn't take a step of this phase.
    pub async fn backend(&self, worker: &Worker, phase: PhaseId) -> Result<Arc<dyn Backend>> {
        let phases = &self.job.plan.phases;
        let has_tools = phases.get(phase.0).is_some_and(|phase| !phase.step.tools.is_empty());
        let is_written = phases.iter().any(|phase| phase.effect == Effect::Writing);
        if let Some(revision) = self.revision.as_ref().filter(|_| has_tools)
            && let Err(error) = revision.check(&self.job.working, is_written).await
        {
            return Err(self.decline(worker, &error.to_string(), true).await);
        }
        let prepare = async || self.prepare(worker).await.map_err(|error| format!("{error:#}"));
        match self.prepared.get_or_init(prepare).await {
            Ok((backend, _)) => {
                *lock(&self.last_used) = Instant::now();
                Ok(backend.clone())
            }
            Err(reason) => Err(self.decline(worker, reason, false).await),
        }
    }

    /// In a run with `--isolate`, every step that looks at files needs a worktree, since only there are the changes.
    pub async fn worktrees(&self, worker: &Worker, phase: PhaseId) -> Result<Option<Arc<Worktrees>>> {
        let (options, phase) = (&self.submission.options, &self.job.plan[phase]);
        if !options.isolates() || phase.step.tools.is_empty() && options.verification(&phase.id).commands.is_empty() {
            return Ok(None);
        }
        let open = async || {
            let (run, folders, shared) = (self.run.clone(), worker.folders.clone(), options.share.clone());
            let start = run.start().require().await?;
            let opened = blocking(move || Worktrees::open(run, &start, &folders, &shared)).await;
            if let Some(warning) = opened.as_ref().ok().and_then(|it| it.ignored.warning()) {
                worker.log.warn(&warning);
            }
            anyhow::Ok(opened.map(Arc::new).map_err(|error| format!("{error:#}")))
        };
        match self.worktrees.get_or_try_init(open).await? {
            Ok(worktrees) => Ok(Some(worktrees.clone())),
            Err(reason) => Err(self.decline(worker, reason, true).await),
        }
    }

    /// Holds only the first time, so that each thing is said once.
    pub fn is_news(&self, message: &str) -> bool {
        lock(&self.told).insert(message.to_owned())
    }

    async fn prepare(&self, worker: &Worker) -> Result<Prepared> {
        let Submission { ref options, max_retries, max_turns, .. } = self.submission;
        let settings =
            Settings { backend: options.backend(), max_reminders: max_retries, max_turns, ..worker.settings.clone() };
        mcp::guard_secrets_for(&self.job.plan, &settings);
        // The submitter can lower the worker's trust in the project, and never raise it.
        let folders = &Folders {
            trusts_project: worker.folders.trusts_project && !options.config.no_project_config,
            pi_trust: options.config.pi_trust.filter(|trusts| !trusts).or(worker.folders.pi_trust),
            ..worker.folders.clone()
        };
        let chosen = ChosenBackend::of(&self.job.plan, folders, &settings).await?;
        for warning in chosen.warnings() {
            worker.log.warn(&warning);
        }
        chosen.check(options)?;
        let agents = SignedIn::all(options, folders, &settings, |warning| worker.log.warn(&warning)).await?;
        for (line, _) in agents.bills() {
            worker.log.warn(&line);
        }
        let setup = BackendSetup {
            job: &self.job,
            options,
            folders,
            settings: &settings,
            agents: &agents,
            finished: &[],
            on_preparation: worker.log.on_preparation(),
        };
        chosen.start(&setup).await
    }

    async fn decline(&self, worker: &Worker, reason: &str, is_for_files: bool) -> anyhow::Error {
        let reason = keys::redact(reason.to_owned());
        if self.is_news(&reason) {
            worker.log.warn(&format!("steps of run {} are left to other workers: {reason}", self.run.id));
            let name = hash(&format!("{}{reason}", worker.name));
            let message = WorkerMessage::Declined { worker: worker.name.clone(), reason, is_for_files };
            let _ = self.run.message(self.number, &name).put(&message).await;
        }
        anyhow!("worker {} leaves this step to another", worker.name)
    }

    async fn look_for_abort(&self) {
        if self.run.abort(self.number).get().await.is_ok_and(|reason| reason.is_some()) {
            self.aborted.cancel();
        }
    }
}
