//! Drives the engine with tokio, for one sitting of a run: one task for each running step.
//!
//! An outcome is durable before the engine sees it, so nothing that depends on one is ever paid for twice.

mod archive;
mod budget;
mod control;
mod owners;
mod reuse;
mod scribe;
mod signals;
mod step;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use archive::Archive;
pub use control::{Activity, Control, Draft, Report, Supervisor};
pub use reuse::Reuse;
#[cfg(feature = "temporal")]
pub use scribe::keep_end_of_draft;
#[cfg(feature = "temporal")]
pub use signals::BY_CTRL_C;
pub use signals::{CALLER, interruption, raise_open_file_limit};

use self::archive::Rerun;
use self::budget::Budget;
use self::owners::Owners;
use super::agent::Backend;
use super::store::{Beginning, Definition, Job, Order, Post, Replica, RunOptions, StepState, Writer};
use super::{lock, tools};
use crate::engine::{AgentId, Aggregate, Assignment, Command, Engine, Event, Identity, News, Origin, Status, Usage};
use crate::plan::{Effect, PhaseId};
use crate::text::words::ticked;

pub const BY_OPERATOR: &str = "stopped by the operator";

/// Whoever shows a run while it goes on.
pub trait Observer: Send + Sync {
    fn notice(&self, notice: &Notice);
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Notice {
    News(News),
    /// `why` says why an earlier outcome didn't serve.
    Started {
        agent: AgentId,
        summary: String,
        why: Option<String>,
    },
    Activity(AgentId, Activity),
    Draft(AgentId, Draft, String),
    Warning(String),
}

/// What a sitting needs, all of it made before any agent starts.
pub struct Sitting {
    pub job: Job,
    pub options: RunOptions,
    pub engine: Engine,
    pub backend: Arc<dyn Backend>,
    /// The run's own journal, as earlier sittings left it.
    pub archive: Archive,
    pub reuse: Option<Reuse>,
    pub retry_dropped: bool,
    /// On a cluster: where the journal really is. There, steps outlive their driver.
    pub replica: Option<Box<dyn Replica>>,
}

/// What the steps of a sitting share.
struct Run {
    id: String,
    job: Job,
    options: RunOptions,
    backend: Arc<dyn Backend>,
    observer: Arc<dyn Observer>,
    reuse: Option<Reuse>,
    journal: Writer,
    budget: Budget,
    /// One for each phase, and the journal's id for the first.
    definitions: Vec<Definition>,
    first_definition: usize,
    owners: Mutex<Owners>,
    writes: Mutex<Writes>,
    cancel: CancellationToken,
    running: Mutex<HashMap<String, Arc<Control>>>,
    /// The attempts of the steps that failed in this sitting.
    failed: Mutex<HashMap<AgentId, usize>>,
}

#[derive(Default)]
struct Writes {
    /// The first writing phase that has run a step in this sitting.
    first_phase: Option<PhaseId>,
    warned: HashSet<PhaseId>,
}

impl Sitting {
    /// `stop` ends with the reason to abort, if there ever is one. An error means that no agent has started.
    pub async fn drive(self, observer: Arc<dyn Observer>, stop: impl Future<Output = String>) -> Result<Aggregate> {
        let Self { job, options, mut engine, backend, mut archive, reuse, retry_dropped, replica } = self;
        archive.steps_outlive_drivers = replica.is_some();
        let definitions = Definition::of_each_phase(&job.plan, options.resolved_routes());
        let owners = Mutex::new(Owners::of_earlier_sittings(&archive)?);
        let (journal, post) = Writer::start(&archive.journal, &archive.overview, &options, &definitions, replica)?;
        let dropped = archive.overview.attempts.iter_mut().filter(|it| matches!(it.state, StepState::Dropped(_)));
        for attempt in dropped.filter(|attempt| retry_dropped && attempt.stands) {
            attempt.stands = false;
            journal.forget(attempt.id);
        }
        let id = archive.journal.folder.id.clone();
        if archive.steps_outlive_drivers {
            // Each is found again, and then reports all its usage anew.
            archive.overview.clear_cut_off_usage().for_each(|attempt| journal.spend(attempt, Usage::default()));
        } else if archive.overview.is_resumed() {
            tools::end_orphans_of(&id);
        }
        let run = Arc::new(Run {
            id,
            budget: Budget::new(&options, archive.overview.usage()),
            first_definition: archive.overview.definitions.len(),
            cancel: CancellationToken::new(),
            running: Mutex::default(),
            failed: Mutex::default(),
            job,
            options,
            backend,
            observer,
            reuse,
            journal,
            definitions,
            owners,
            writes: Mutex::default(),
        });
        run.interpret(&mut engine, &archive, post, stop).await;
        run.budget.refusal().into_iter().for_each(|reason| engine.handle(Event::Abort(reason)));
        Ok(run.conclude(engine, archive).await)
    }
}

impl Run {
    async fn interpret(
        self: &Arc<Self>,
        engine: &mut Engine,
        archive: &Archive,
        mut post: UnboundedReceiver<Post>,
        stop: impl Future<Output = String>,
    ) {
        let mut stop = std::pin::pin!(stop.fuse());
        let mut steps: JoinSet<Vec<Event>> = JoinSet::new();
        loop {
            while let Some(command) = engine.poll() {
                match command {
                    Command::Start(assignment) => match self.recall(archive, &assignment) {
                        Ok(events) => events.into_iter().for_each(|event| engine.handle(event)),
                        Err(rerun) => drop(steps.spawn(self.clone().step(assignment, rerun))),
                    },
                    Command::CancelAll => self.cancel.cancel(),
                    Command::Forget(agents) => {
                        agents
                            .iter()
                            .filter_map(|it| lock(&self.failed).remove(it))
                            .for_each(|it| self.journal.forget(it));
                    }
                    Command::Tell(news) => self.tell(news),
                    Command::Finish => return,
                }
            }
            let events = tokio::select! {
                biased;
                reason = &mut stop => vec![Event::Abort(reason)],
                Some(post) = post.recv() => self.open(post).into_iter().collect(),
                Some(ended) = steps.join_next() => ended.expect("a step's task catches its own panic"),
            };
            events.into_iter().for_each(|event| engine.handle(event));
        }
    }

    /// Answers a `Start` from the journal, if it can.
    fn recall(&self, archive: &Archive, assignment: &Assignment) -> Result<Vec<Event>, Rerun> {
        let (agent, stored) = (assignment.agent, archive.standing(assignment)?);
        let outcome = match archive.outcome(stored) {
            Ok(outcome) => outcome,
            Err(error) => return Ok(vec![Event::Abort(format!("{error:#}")), Event::Withdrawn(agent)]),
        };
        if archive.overview.step(agent).is_none_or(|there| there.id != stored.id) {
            let (definition, why, is_reused) = (stored.definition, stored.why.clone(), stored.is_reused);
            let moved = self.journal.begin(Beginning {
                assignment,
                definition,
                why,
                is_reused,
                original: Some(stored.original),
            });
            self.journal.end(moved, &outcome.result, true);
        }
        self.warn_if_outdated(agent.phase);
        Ok(vec![Event::Ended(agent, outcome, Origin::Stored)])
    }

    /// A stored step stands as long as its key does, even if it looked at files that have been written since.
    fn warn_if_outdated(&self, phase: PhaseId) {
        let plan = &self.job.plan;
        let mut writes = lock(&self.writes);
        if let Some(writer) = writes.first_phase.filter(|&writer| writer < phase && plan[phase].effect != Effect::Pure)
            && writes.warned.insert(phase)
        {
            let (writer, phase) = (&plan[writer].id, &plan[phase].id);
            self.warn(format!("`{phase}` keeps results from before `{writer}` ran again, so they may be out of date"));
        }
    }

    fn warn(&self, message: String) {
        self.journal.warn(message.clone());
        self.observer.notice(&Notice::Warning(message));
    }

    fn tell(&self, news: News) {
        match news {
            News::Items { phase, count, .. } => self.journal.count_items(phase, count),
            News::PhaseEnded(phase) => self.journal.end_phase(phase),
            News::StepEnded { .. } => {}
        }
        self.observer.notice(&Notice::News(news));
    }

    fn open(&self, post: Post) -> Option<Event> {
        let (id, order) = match post {
            Post::Order(id, order) => (id, order),
            Post::Failed(reason) => return Some(Event::Abort(reason)),
        };
        let running =
            |agent: &str| lock(&self.running).get(agent).cloned().ok_or(format!("{} isn't running", ticked(agent)));
        let done = match &order {
            Order::Steer { agent, text } => running(agent).map(|control| step::steer(&control, text)),
            Order::AbortAgent(agent) => {
                running(agent).map(|control| control.abort("the operator aborted it".to_owned()))
            }
            Order::AbortRun => Ok(()),
        };
        self.journal.answer(id, done.err());
        matches!(order, Order::AbortRun).then(|| Event::Abort(BY_OPERATOR.to_owned()))
    }

    /// What was paid for is given back even if it can't be stored, but never as `finished`.
    async fn conclude(&self, engine: Engine, archive: Archive) -> Aggregate {
        let folder = archive.journal.folder.clone();
        let identity = Identity {
            run_id: folder.id.clone(),
            full_output_path: folder.output_path().display().to_string(),
            spending: self.budget.spending(&self.job.plan),
        };
        let mut aggregate = engine.into_aggregate(identity);
        let has_past = !archive.overview.attempts.is_empty();
        drop(archive);
        let stored = self.journal.durable().await;
        // An abort may come before the engine has reached all that earlier sittings stored.
        if has_past
            && stored.is_ok()
            && let Some(reason) = aggregate.abort_reason.clone()
            && let Ok(whole) = Archive::open(folder.clone()).and_then(|archive| archive.replay(&self.job))
        {
            aggregate = Aggregate { execution_status: Status::Aborted, abort_reason: Some(reason), ..whole };
        }
        let fail = |aggregate: &mut Aggregate, error: anyhow::Error| {
            (aggregate.execution_status, aggregate.abort_reason) = (Status::Aborted, Some(format!("{error:#}")));
        };
        stored.unwrap_or_else(|error| fail(&mut aggregate, error));
        if let Err(error) = folder.save(&aggregate) {
            fail(&mut aggregate, error);
            aggregate.full_output_path.clear();
        }
        if let Err(error) = self.journal.close(aggregate.execution_status, aggregate.abort_reason.clone()) {
            fail(&mut aggregate, error);
            let _ = folder.save(&aggregate);
        }
        aggregate
    }
}
