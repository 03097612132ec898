//! A journal's outcomes, by key. Resuming, reusing and showing a run all answer the engine from here.

use std::collections::HashMap;

use anyhow::Result;

use crate::engine::{
    AgentId, Aggregate, Assignment, Command, Event, FailureCode, Fault, Identity, Key, Origin, Outcome, Status,
};
use crate::plan::PhaseId;
use crate::runtime::store::{Attempt, EntryKind, Job, Journal, Overview, RunFolder, StepState};

pub struct Archive {
    pub journal: Journal,
    pub overview: Overview,
    /// Then a step that was cut off is found again, and doesn't run again.
    pub(super) steps_outlive_drivers: bool,
    /// The last attempt whose outcome stands, or else the last at all.
    by_key: HashMap<Key, usize>,
    /// How many attempts were dropped.
    failures: HashMap<Key, usize>,
}

/// What a step that must run takes from an earlier attempt, if there was one.
pub(super) struct Rerun {
    pub why: Option<String>,
    /// What the operator told that attempt still holds.
    pub steering: Vec<String>,
    /// It goes up each time that the step is dropped, and not when its driver dies.
    pub generation: usize,
}

impl Archive {
    pub fn open(folder: RunFolder) -> Result<Self> {
        let journal = Journal::open(folder)?;
        let overview = Overview::read(&journal)?;
        let (standing, others): (Vec<_>, Vec<_>) = overview.attempts.iter().partition(|attempt| attempt.stands);
        let by_key = others.into_iter().chain(standing).map(|attempt| (attempt.key, attempt.id)).collect();
        let mut failures: HashMap<Key, usize> = HashMap::new();
        for attempt in overview.attempts.iter().filter(|attempt| matches!(attempt.state, StepState::Dropped(_))) {
            *failures.entry(attempt.key).or_default() += 1;
        }
        Ok(Self { journal, overview, by_key, failures, steps_outlive_drivers: false })
    }

    pub(super) fn attempt(&self, key: Key) -> Option<&Attempt> {
        self.by_key.get(&key).map(|&id| &self.overview.attempts[id])
    }

    /// Within one run only the model can differ for a key, and what was paid for stands even then.
    pub(super) fn standing(&self, assignment: &Assignment) -> Result<&Attempt, Rerun> {
        let generation = || self.failures.get(&assignment.key).copied().unwrap_or(0);
        match self.attempt(assignment.key) {
            Some(attempt) if attempt.stands => Ok(attempt),
            Some(attempt) => {
                let sent =
                    self.journal.transcript(attempt, 1).into_iter().flatten().filter(|it| it.kind == EntryKind::Queued);
                Err(Rerun {
                    why: (attempt.ended.is_some() || !self.steps_outlive_drivers).then(|| unfinished(attempt)),
                    steering: sent.map(|entry| entry.text).collect(),
                    generation: generation(),
                })
            }
            None => {
                let why =
                    self.overview.step(assignment.agent).map(|_| "the values in its prompt have changed".to_owned());
                Err(Rerun { why, steering: Vec::new(), generation: 0 })
            }
        }
    }

    pub(super) fn outcome(&self, attempt: &Attempt) -> Result<Outcome> {
        let route = Some(self.overview.definition(attempt).route.clone());
        let result = self.journal.outcome(attempt)?.map_err(|fault| Fault { route, ..fault });
        Ok(Outcome { result, usage: self.overview.spent_on(attempt).0 })
    }

    /// The run's aggregate as far as the journal goes. Nothing runs.
    pub fn replay(&self, job: &Job) -> Result<Aggregate> {
        let mut engine = job.engine(&self.overview.options, 1)?;
        while let Some(command) = engine.poll() {
            match command {
                Command::Start(Assignment { agent, key, .. }) => {
                    let outcome =
                        self.attempt(key).filter(|it| it.ended.is_some()).map(|it| self.outcome(it)).transpose()?;
                    engine
                        .handle(outcome.map_or(Event::Withdrawn(agent), |it| Event::Ended(agent, it, Origin::Stored)));
                }
                Command::Finish => break,
                Command::CancelAll | Command::Forget(_) | Command::Tell(_) => {}
            }
        }
        let (folder, status) = (&self.journal.folder, self.overview.status);
        let identity = Identity {
            run_id: folder.id.clone(),
            full_output_path: folder.output_path().display().to_string(),
            spending: self.overview.spending(),
        };
        let abort_reason = self.overview.abort_reason.clone().filter(|_| status == Status::Aborted);
        let mut aggregate = Aggregate { execution_status: status, abort_reason, ..engine.into_aggregate(identity) };
        // A step that is running, or was when its process died, holds its place, and hasn't failed.
        let phases = aggregate.phases.iter_mut().zip(&mut aggregate.phase_failures).enumerate();
        for (phase, (counts, (_, failures))) in phases.filter(|_| [Status::Running, Status::Dead].contains(&status)) {
            let step = |index: usize| self.overview.step(AgentId { phase: PhaseId(phase), index });
            failures.retain(|failure| step(failure.index).is_some_and(|step| step.ended.is_some()));
            counts.dropped = failures.len();
        }
        Ok(aggregate)
    }
}

pub(super) fn unfinished(attempt: &Attempt) -> String {
    match attempt.state {
        StepState::Dropped(code) if attempt.stands || code != FailureCode::Aborted => {
            format!("it was dropped with `{code}`")
        }
        _ => "it didn't finish".to_owned(),
    }
}
