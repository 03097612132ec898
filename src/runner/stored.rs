//! A journal's outcomes, by key. Resuming, reusing and showing a run all answer the engine from here.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use crate::engine::eval::prompt;
use crate::engine::{
    AgentId, Aggregate, Assignment, Command, Event, FailureCode, Fault, Identity, Key, Origin, Outcome, Status,
};
use crate::journal::{Attempt, Histories, Journal, Overview, RunFolder, StepState, WorktreeRecord};
use crate::plan::{Effect, Phase, PhaseId, Plan};
use crate::project::{Job, OutsideChange, RunOptions};
use crate::system::hash;
use crate::workspace::{UNKNOWN, fingerprint};

pub(super) const NAMES_MOVED_AGENT: &str = "its result names an agent that has another index now";

pub struct StoredOutcomes {
    pub journal: Journal,
    pub overview: Overview,
    /// The options of each invocation, and which of those came to every step.
    pub(super) invocations: Vec<RunOptions>,
    whole_invocations: Vec<usize>,
    /// Workers of layout 1 may have ended steps that the journal lacks, under the keys of that version.
    pub(super) may_have_unquoted_steps: bool,
    /// The files that weren't as the run left them when it was resumed, each with whether `edit` or `write` changed it.
    pub(super) changed_files: BTreeMap<String, bool>,
    /// By attempt. They are read once what a crash has left is stored.
    pub(super) worktrees: HashMap<usize, WorktreeRecord>,
    histories: OnceCell<Histories>,
    /// The last attempt whose outcome stands, or else the last at all.
    by_key: HashMap<Key, usize>,
    /// How many attempts have ended.
    generations: HashMap<Key, usize>,
    /// For each phase, the invocation and the id of the last attempt that really ran.
    last_ran: Vec<Option<(usize, usize)>>,
}

impl StoredOutcomes {
    pub fn open(folder: RunFolder) -> Result<Self> {
        let journal = Journal::open(folder)?;
        let overview = Overview::read(&journal)?;
        let (standing, others): (Vec<_>, Vec<_>) = overview.attempts.iter().partition(|attempt| attempt.stands);
        let by_key = others.into_iter().chain(standing).map(|attempt| (attempt.key, attempt.id)).collect();
        let (mut generations, mut last_ran) = (HashMap::<Key, usize>::new(), vec![None; overview.phases.len()]);
        for attempt in &overview.attempts {
            let has_run = attempt.original == attempt.id && !attempt.is_reused;
            if has_run {
                let last = &mut last_ran[attempt.agent.phase.0];
                *last = Some((attempt.invocation, attempt.id)).max(*last);
            }
            if matches!(attempt.state, StepState::Dropped(_) | StepState::Undone)
                || has_run && attempt.state == StepState::Done
            {
                *generations.entry(attempt.key).or_default() += 1;
            }
        }
        Ok(Self {
            invocations: journal.invocations()?,
            whole_invocations: journal.whole_invocations()?,
            journal,
            overview,
            by_key,
            generations,
            last_ran,
            may_have_unquoted_steps: false,
            changed_files: BTreeMap::new(),
            worktrees: HashMap::new(),
            histories: OnceCell::new(),
        })
    }

    /// For showing a run: it also finds the steps that a later invocation has superseded.
    pub fn inspect(folder: RunFolder) -> Result<Self> {
        let mut stored = Self::open(folder)?;
        if stored.overview.invocation > 1 && !stored.overview.has_ended_by_itself() {
            let mut current = HashSet::new();
            stored.replay_with(&stored.journal.job()?, |attempt| _ = current.insert(attempt.original))?;
            let last = stored.overview.invocation;
            for attempt in stored
                .overview
                .attempts
                .iter_mut()
                .filter(|it| it.ended.is_some() && it.invocation < last && it.state != StepState::Undone)
            {
                if !current.contains(&attempt.original) {
                    attempt.state = StepState::Superseded;
                }
            }
        }
        Ok(stored)
    }

    /// All attempts of the step that this one is of, the oldest first.
    pub fn history(&self, attempt: &Attempt) -> Vec<&Attempt> {
        let ids = self.histories.get_or_init(|| Histories::of(&self.overview)).of_step(attempt);
        ids.into_iter().map(|id| &self.overview.attempts[id]).collect()
    }

    /// It goes up each time that an attempt with this key ends, and not when a driver dies.
    pub(super) fn generation(&self, key: Key) -> usize {
        self.generations.get(&key).copied().unwrap_or(0)
    }

    /// Whether the attempt's result has passed all of these commands, when it was given or when its run was resumed.
    pub(super) fn has_passed(&self, attempt: &Attempt, phase: &Phase, commands: &[String]) -> bool {
        let first = attempt.invocation;
        let checks = || self.whole_invocations.iter().filter(|&&it| it > first).chain([&first]);
        let has_run = |command: &String| {
            let mut options = checks().filter_map(|&it| self.invocations.get(it));
            options.any(|it| it.verify.iter().any(|(id, other)| *id == phase.id && other == command))
        };
        commands.iter().all(has_run)
    }

    /// The key for a step that has no attempt.
    pub(super) fn new_key(&self, assignment: &Assignment) -> Key {
        let is_free = self.may_have_unquoted_steps && !self.by_key.contains_key(&assignment.unquoted_key);
        if is_free { assignment.unquoted_key } else { assignment.key }
    }

    /// The attempt that was asked what this step would be.
    pub(super) fn attempt(&self, assignment: &Assignment) -> Option<&Attempt> {
        let stored = |key: Key| self.by_key.get(&key).map(|&id| &self.overview.attempts[id]);
        // Version 1 left the tasks out of its keys, but its prompts have them.
        // It also quoted less: neither the keys of groups nor failure records.
        let has_same_tasks = |old: &&Attempt| {
            self.prompts(old, assignment).is_some_and(|[old, new]| {
                let mut new = prompt::quotes(&new);
                prompt::quotes(&old).all(|(_, task)| new.any(|(_, other)| other == task))
            })
        };
        stored(assignment.key).or_else(|| stored(assignment.unquoted_key).filter(has_same_tasks))
    }

    /// A key leaves agents' names out, so that an item may move. A result that has such a name can't move with it.
    pub(super) fn names_moved_agent(
        &self,
        attempt: &Attempt,
        assignment: &Assignment,
        result: &serde_json::Value,
    ) -> bool {
        let result = result.to_string();
        let first = &self.overview.attempts[attempt.original];
        let is_named = |name: &str| {
            result
                .match_indices(name)
                .any(|(at, _)| !result[at + name.len()..].starts_with(|it: char| it.is_ascii_digit()))
        };
        let names_producer = |[old, new]: [String; 2]| {
            prompt::quotes(&old).zip(prompt::quotes(&new)).any(|((old, _), (new, _))| old != new && is_named(old))
        };
        result.contains('#')
            && (first.agent.index != assignment.agent.index && is_named(&self.overview.name(first))
                || self.prompts(attempt, assignment).is_some_and(names_producer))
    }

    /// The attempt's first message, and the step's.
    fn prompts(&self, attempt: &Attempt, assignment: &Assignment) -> Option<[String; 2]> {
        Some([self.journal.transcript(attempt, 0).ok()?.into_iter().next()?.text, assignment.prompt().ok()?.text])
    }

    /// Why what an attempt's tools saw may no longer hold. `writer_now` has run a step in this invocation.
    pub(super) fn why_stale(
        &self,
        attempt: &Attempt,
        plan: &Plan,
        options: &RunOptions,
        writer_now: Option<PhaseId>,
    ) -> Option<String> {
        let (phase, original) = (attempt.agent.phase, &self.overview.attempts[attempt.original]);
        if plan[phase].effect == Effect::Pure || options.trust.contains(&plan[phase].id) {
            return None;
        }
        let has_run_since =
            |id: &PhaseId| self.last_ran[id.0] > Some((original.invocation, original.id)) || writer_now == Some(*id);
        if let Some(writer) =
            (0..phase.0).map(PhaseId).filter(|id| plan[*id].effect == Effect::Writing).find(has_run_since)
        {
            return Some(format!("`{}` has run again, and may have changed its files", plan[writer].id));
        }
        let change =
            options.outside_change.as_ref().filter(|it| original.id < it.since && is_final_check(plan, phase))?;
        Some(format!("{} is no longer as the run left it", change.path))
    }

    /// Which of the files that the run's writers left have changed since. A change that was seen before keeps its time,
    /// unless the writers have run again since.
    pub(super) fn outside_change(&mut self, Job { plan, working, .. }: &Job) -> Result<Option<OutsideChange>> {
        let mut changed = Vec::new();
        for (path, left) in self.journal.files_left()? {
            let fingerprint = fingerprint(&working.join(&path));
            if path != UNKNOWN && fingerprint != left.fingerprint {
                self.changed_files.insert(path.clone(), left.is_claimed);
                changed.push((path, fingerprint));
            }
        }
        let (state, known) = (hash(&format!("{changed:?}")), self.overview.options.outside_change.clone());
        let writers =
            plan.numbered_phases().filter(|(id, it)| it.effect == Effect::Writing && !is_final_check(plan, *id));
        let last_write = writers.filter_map(|(id, _)| Some(self.last_ran[id.0]?.1)).max();
        let known = known.filter(|it| last_write < Some(it.since));
        let path = changed.into_iter().next().map(|(path, _)| path).or(known.as_ref().map(|it| it.path.clone()));
        let since = known.filter(|it| it.state == state).map_or(self.overview.attempts.len(), |it| it.since);
        Ok(path.map(|path| OutsideChange { path, state, since }))
    }

    /// What a look at the run shows for a step.
    fn shown(&self, assignment: &Assignment, plan: &Plan) -> Option<&Attempt> {
        if self.overview.has_ended_by_itself() {
            return self.overview.step(assignment.agent).filter(|attempt| attempt.ended.is_some());
        }
        let is_current = |it: &&Attempt| self.why_stale(it, plan, &self.overview.options, None).is_none();
        self.attempt(assignment)
            .filter(|attempt| attempt.ended.is_some() && attempt.state != StepState::Undone)
            .filter(is_current)
    }

    pub(super) fn outcome(&self, attempt: &Attempt) -> Result<Outcome> {
        let route = Some(self.overview.definition(attempt).route.clone());
        let result = self.journal.outcome(attempt)?.map_err(|fault| Fault { route, ..fault });
        Ok(Outcome { result, usage: self.overview.spent_on(attempt).0 })
    }

    /// The run's aggregate as far as the journal goes. Nothing runs.
    pub fn replay(&self, job: &Job) -> Result<Aggregate> {
        self.replay_with(job, |_| {})
    }

    fn replay_with(&self, job: &Job, mut on_step: impl FnMut(&Attempt)) -> Result<Aggregate> {
        let mut engine = job.engine(&self.overview.options, 1)?;
        while let Some(command) = engine.poll() {
            match command {
                Command::Start(assignment) => {
                    let (agent, attempt) =
                        (assignment.agent, self.shown(&assignment, &job.plan).inspect(|it| on_step(it)));
                    let outcome = attempt.map(|attempt| self.outcome(attempt)).transpose()?;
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
            changes: self.journal.changed_files()?,
            warnings: self.overview.warnings.clone(),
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

/// Whether the phase comes after the run's edits. Earlier ones don't run again, since that would undo a user's own edit.
fn is_final_check(plan: &Plan, id: PhaseId) -> bool {
    let is_writing = |phase: &Phase| phase.effect == Effect::Writing;
    let edits = |phase: &Phase| phase.over.is_some() || phase.step.tools.iter().any(|it| it == "edit" || it == "write");
    let (before, rest) = plan.phases.split_at(id.0);
    before.iter().any(is_writing) && !rest.iter().any(|phase| is_writing(phase) && edits(phase))
}

pub(super) fn unfinished(attempt: &Attempt) -> String {
    match attempt.state {
        StepState::Dropped(code) if attempt.stands || code != FailureCode::Aborted => {
            format!("it was dropped with `{code}`")
        }
        StepState::Undone => "it was undone".to_owned(),
        _ => "it didn't finish".to_owned(),
    }
}
