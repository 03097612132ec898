//! One `run` or `resume`: the loop that carries out the commands of the engine.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::join_all;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug_span};

use super::batches::Batches;
use super::budget::Budget;
use super::checkpoint::Tracker;
use super::conclude::{conclude, tidy_up};
use super::events::{Observer, RunEvent};
use super::files::Files;
use super::orders::{BY_OPERATOR, carry_out};
use super::owners::Owners;
use super::recall::{Recalled, recall};
use super::reuse::Reuse;
use super::state::Run;
use super::step;
use super::stored::StoredOutcomes;
use crate::agents::Backend;
use crate::engine::{Aggregate, Command, Engine, Event, FailureCode, News, Origin, Usage};
use crate::journal::{Definition, Replica, StepState, Writer, WriterEvent};
use crate::plan::Effect;
use crate::project::{Job, RunOptions};
use crate::system::lock;
use crate::tools::Server;
use crate::workspace::{Changes, end_orphans_of};

const HEARTBEAT: Duration = Duration::from_millis(200);

/// What an invocation needs, all of it made before any agent starts.
pub struct Invocation {
    pub job: Job,
    pub options: RunOptions,
    pub engine: Engine,
    pub backend: Arc<dyn Backend>,
    /// The run's own journal, as earlier invocations left it.
    pub stored: StoredOutcomes,
    pub reuse: Option<Reuse>,
    pub retry: Retry,
    pub takes_checkpoint: bool,
    /// They end with the last step.
    pub servers: Vec<Server>,
    /// What was said before the run started, for it to keep.
    pub warnings: Vec<String>,
    /// Another place that gets the journal. On a cluster, that is where it really is.
    pub replica: Option<Box<dyn Replica>>,
    /// On a cluster: the version of the run's layout. There, steps outlive their driver.
    pub cluster_layout: Option<u32>,
}

impl Invocation {
    /// One that reuses nothing, has no servers, and keeps its journal only here.
    pub fn new(
        job: Job,
        options: RunOptions,
        engine: Engine,
        backend: Arc<dyn Backend>,
        stored: StoredOutcomes,
    ) -> Self {
        let (reuse, servers, warnings, replica, cluster_layout) = Default::default();
        Self {
            job,
            options,
            engine,
            backend,
            stored,
            reuse,
            retry: Retry::Refused,
            takes_checkpoint: false,
            servers,
            warnings,
            replica,
            cluster_layout,
        }
    }

    /// `stop` ends with the reason to abort, if there ever is one. An error means that no agent has started.
    pub async fn drive(self, observer: Observer, stop: impl Future<Output = String>) -> Result<Aggregate> {
        let Self {
            job,
            mut options,
            mut engine,
            backend,
            mut stored,
            reuse,
            retry,
            takes_checkpoint,
            servers,
            mut warnings,
            replica,
            cluster_layout,
        } = self;
        let (id, is_on_cluster) = (stored.journal.folder.id.clone(), cluster_layout.is_some());
        let mut files = Files::default();
        if !is_on_cluster && stored.overview.is_resumed() {
            end_orphans_of(&id);
        }
        if takes_checkpoint {
            files = Files::open(&mut stored, |warning| {
                observer(RunEvent::Warning(warning.clone()));
                warnings.push(warning);
            })?;
        }
        if !is_on_cluster && stored.overview.is_resumed() {
            options.outside_change = stored.outside_change(&job)?;
            if let Some(warning) = files.describe_missing(&stored)? {
                observer(RunEvent::Warning(warning.clone()));
                warnings.push(warning);
            }
        }
        let definitions = Definition::of_each_phase(&job.plan, options.resolved_routes());
        let defined: Vec<_> =
            options.all_routes().iter().map(|(id, route)| (*id, definitions[id.0].on(route))).collect();
        let batches = Batches::new(stored.journal.batches()?);
        let broken_replies = stored.journal.broken_replies()?;
        let owners = Mutex::new(Owners::of_earlier_invocations(&stored, &job.plan)?);
        let (journal, orders) = Writer::start(&stored.journal, &stored.overview, &options, &defined, replica)?;
        let mut is_unchanged = options.redos.is_empty();
        for attempt in stored.overview.attempts.iter_mut().filter(|it| it.stands && retry.covers(it.state)) {
            (attempt.stands, is_unchanged) = (false, false);
            journal.forget(attempt.id);
        }
        stored.may_have_unquoted_steps = cluster_layout == Some(1) && is_unchanged;
        for warning in &warnings {
            journal.warn(warning.clone());
        }
        if is_on_cluster {
            // Each is found again, and then reports all its usage anew.
            for attempt in stored.overview.clear_cut_off_usage() {
                journal.spend(attempt, Usage::default());
            }
        }
        let all_definitions = stored.overview.definitions.iter().chain(&defined).enumerate();
        let cancel = CancellationToken::new();
        let run = Arc::new(Run {
            batches,
            files,
            budget: Budget::new(&options, stored.overview.usage(), broken_replies),
            definition_ids: all_definitions.map(|(id, (phase, it))| ((*phase, it.route.clone()), id)).collect(),
            first_writer: Mutex::default(),
            changes: Changes::new(job.working.clone(), stored.journal.folder.runs().to_owned()),
            images: stored.journal.folder.images_path(),
            warnings: Mutex::new(stored.overview.warnings.iter().cloned().chain(warnings).collect()),
            cancel_with_tools: cancel.child_token(),
            cancel,
            running: Mutex::default(),
            failed: Mutex::default(),
            id,
            job,
            options,
            backend,
            observer,
            reuse,
            journal,
            definitions,
            owners,
            is_on_cluster,
        });

        if retry == Retry::CancelBatches {
            run.cancel_batches(BY_OPERATOR);
        }
        interpret(&run, &mut engine, &stored, orders, stop).instrument(debug_span!("run", id = run.id)).await;
        if let Some(reason) = run.budget.refusal() {
            engine.handle(Event::Abort(reason));
        }
        for warning in join_all(servers.into_iter().map(Server::stop)).await.into_iter().flatten() {
            run.warn(warning);
        }
        run.note_changes().await;
        tidy_up(&run, &stored).await;
        Ok(conclude(&run, engine, stored).await)
    }
}

async fn interpret(
    run: &Arc<Run>,
    engine: &mut Engine,
    stored: &StoredOutcomes,
    mut orders: UnboundedReceiver<WriterEvent>,
    stop: impl Future<Output = String>,
) {
    let mut stop = std::pin::pin!(stop.fuse());
    let mut heartbeat = tokio::time::interval(HEARTBEAT);
    let mut steps: JoinSet<Vec<Event>> = JoinSet::new();
    loop {
        while let Some(command) = engine.poll() {
            match command {
                Command::Start(assignment) => match recall(run, stored, &assignment) {
                    Ok(Recalled::Outcome(outcome)) => {
                        engine.handle(Event::Ended(assignment.agent, outcome, Origin::Stored))
                    }
                    Ok(Recalled::Next(next)) => {
                        drop(steps.spawn(step::run(run.clone(), assignment, next).in_current_span()))
                    }
                    Err(error) => {
                        engine.handle(Event::Abort(format!("{error:#}")));
                        engine.handle(Event::Withdrawn(assignment.agent));
                    }
                },
                Command::CancelAll => run.cancel.cancel(),
                Command::Forget(agents) => {
                    for attempt in agents.iter().filter_map(|agent| lock(&run.failed).remove(agent)) {
                        run.journal.forget(attempt);
                    }
                }
                Command::Tell(news) => {
                    match news {
                        News::Items { phase, count, .. } => run.journal.count_items(phase, count),
                        News::PhaseEnded(phase) => {
                            if run.job.plan[phase].effect == Effect::Writing {
                                run.note_changes().await;
                                run.journal.note_settled(phase);
                            }
                            run.journal.end_phase(phase);
                        }
                        News::StepEnded { .. } => {}
                    }
                    (run.observer)(RunEvent::News(news));
                }
                Command::Finish => return,
            }
        }
        let events = tokio::select! {
            biased;
            reason = &mut stop => vec![Event::Abort(reason)],
            Some(event) = orders.recv() => match event {
                WriterEvent::Order(id, order) => Vec::from_iter(carry_out(run, id, &order).map(Event::Abort)),
                WriterEvent::Failed(reason) => vec![Event::Abort(reason)],
            },
            Some(ended) = steps.join_next() => ended.expect("a step's task catches its own panic"),
            _ = heartbeat.tick(), if run.files.place.is_some() && run.job.plan.has_tools() => {
                run.files.place.as_deref().inspect(|place| Tracker::beat(place));
                Vec::new()
            }
        };
        for event in events {
            engine.handle(event);
        }
    }
}

/// Which of the steps that earlier invocations dropped run again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// For a driver that only takes over.
    #[cfg(feature = "temporal")]
    None,
    /// An account's refusal says nothing about its step.
    Refused,
    Dropped,
    /// None, and nothing else starts: the run is only resumed to cancel its batches, and to keep what they had done.
    CancelBatches,
}

impl Retry {
    pub fn asked(retry_dropped: bool) -> Self {
        if retry_dropped { Self::Dropped } else { Self::Refused }
    }

    fn covers(self, state: StepState) -> bool {
        matches!(
            (self, state),
            (Self::Dropped, StepState::Dropped(_)) | (Self::Refused, StepState::Dropped(FailureCode::Auth))
        )
    }
}
