//! What a worker sets up for one submission, and keeps while it gets its steps.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::layout::{Letter, StoredRun};
use super::temporal::Ticket;
use super::{Revision, Submission, Worker};
use crate::plan::{Effect, PhaseId};
use crate::runtime::agent::{Backend, Survey};
use crate::runtime::store::{self, Job};
use crate::runtime::tools::mcp::{self, Server};
use crate::runtime::{Settings, keys, lock};

const IDLE: Duration = Duration::from_secs(60);

type Prepared = (Arc<dyn Backend>, Vec<Server>);

#[derive(Default)]
pub(super) struct Workshops(Mutex<HashMap<Ticket, Arc<Workshop>>>);

pub(super) struct Workshop {
    pub run: StoredRun,
    pub job: Job,
    pub submission: Submission,
    /// Set once the submission is to be aborted. So its steps stop even while it has no driver.
    pub aborted: CancellationToken,
    number: usize,
    revision: Option<Revision>,
    prepared: OnceCell<Result<Prepared, String>>,
    last_used: Mutex<Instant>,
    told: Mutex<HashSet<String>>,
}

impl Workshops {
    pub async fn of(&self, worker: &Worker, ticket: &Ticket) -> Result<Arc<Workshop>> {
        if let Some(workshop) = lock(&self.0).get(ticket) {
            return Ok(workshop.clone());
        }
        let run = worker.cluster.run(&ticket.run);
        let manifest = run.read_manifest().await?;
        let workshop = Workshop {
            job: Job { working: worker.folders.working.clone(), ..manifest.seed.job()? },
            submission: run.submission(ticket.submission).require().await?,
            aborted: CancellationToken::new(),
            number: ticket.submission,
            revision: manifest.revision,
            prepared: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
            told: Mutex::default(),
            run,
        };
        workshop.look_for_abort().await;
        Ok(lock(&self.0).entry(ticket.clone()).or_insert(Arc::new(workshop)).clone())
    }

    /// Never ends.
    pub async fn tend(&self, worker: &Worker) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let workshops: Vec<_> = lock(&self.0).values().cloned().collect();
            for workshop in workshops {
                // The table has one reference and this loop another. Any more are those of steps.
                if Arc::strong_count(&workshop) > 2 && workshop.prepared.get().is_none_or(Result::is_ok) {
                    *lock(&workshop.last_used) = Instant::now();
                }
                workshop.look_for_abort().await;
            }
            self.put_away(worker, |workshop| lock(&workshop.last_used).elapsed() > IDLE).await;
        }
    }

    /// Ends the MCP servers of those that no step uses.
    pub async fn put_away(&self, worker: &Worker, is_due: impl Fn(&Workshop) -> bool) {
        let due: Vec<_> = lock(&self.0).extract_if(|_, it| Arc::strong_count(it) == 1 && is_due(it)).collect();
        let prepared =
            due.into_iter().filter_map(|(_, workshop)| Arc::into_inner(workshop)?.prepared.into_inner()?.ok());
        for server in prepared.flat_map(|(_, servers)| servers) {
            server.stop().await.iter().for_each(|warning| worker.log.warn(warning));
        }
    }
}

impl Workshop {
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

    /// Holds only the first time, so that each thing is said once.
    pub fn is_news(&self, message: &str) -> bool {
        lock(&self.told).insert(message.to_owned())
    }

    async fn prepare(&self, worker: &Worker) -> Result<Prepared> {
        let Submission { ref options, max_retries, max_turns, .. } = self.submission;
        let settings = Settings { backend: options.backend, max_retries, max_turns, ..worker.settings.clone() };
        let survey = Survey::of(&self.job.plan, &worker.folders, &settings).await?;
        survey.warnings().for_each(|warning| worker.log.warn(&warning));
        survey.check(options)?;
        let servers = mcp::start_for(&self.job.plan, &settings, &self.job.working).await?;
        let place = (&worker.folders, &settings);
        let backend =
            survey.into_backend(&[], &self.job, options, &servers, place, worker.log.on_preparation()).await?;
        Ok((backend, servers))
    }

    async fn decline(&self, worker: &Worker, reason: &str, is_for_files: bool) -> anyhow::Error {
        let reason = keys::redact(reason.to_owned());
        if self.is_news(&reason) {
            worker.log.warn(&format!("steps of run {} are left to other workers: {reason}", self.run.id));
            let name = store::hash(&format!("{}{reason}", worker.name));
            let letter = Letter::Declined { worker: worker.name.clone(), reason, is_for_files };
            let _ = self.run.letter(self.number, &name).put(&letter).await;
        }
        anyhow!("worker {} leaves this step to another", worker.name)
    }

    async fn look_for_abort(&self) {
        if self.run.abort(self.number).get().await.is_ok_and(|reason| reason.is_some()) {
            self.aborted.cancel();
        }
    }
}
