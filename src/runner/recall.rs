//! What the journal says of a step that is due: it has an outcome that stands, or else its next attempt is this.

use anyhow::Result;

use super::effects::{self, Effects};
use super::state::Run;
use super::stored::{NAMES_MOVED_AGENT, StoredOutcomes, unfinished};
use crate::agents::log::{self, Logged};
use crate::agents::{Entry, EntryKind};
use crate::engine::{AgentId, Assignment, FailureCode, Key, Outcome, Usage};
use crate::journal::{Attempt, NewAttempt, StepState};
use crate::plan::{Effect, Route};
use crate::project::{Redo, RunOptions};
use crate::system::lock;

pub(super) const FAILS_VERIFY: &str = "its result doesn't pass the new verify command";

pub(super) enum Recalled {
    Outcome(Outcome),
    Next(NextAttempt),
}

pub(super) struct NextAttempt {
    pub key: Key,
    pub route: Route,
    /// Why an earlier outcome didn't serve.
    pub why: Option<String>,
    /// What the operator has told the step still holds.
    pub steering: Vec<String>,
    /// How many of the step's attempts have ended.
    pub generation: usize,
    /// The earlier attempt, whose outcome no longer stands.
    pub replaces: Option<usize>,
    pub is_redo: bool,
    pub effects: Effects,
    /// Set if this is no new attempt, but one that goes on.
    pub continued: Option<Box<Continued>>,
    /// Set if no attempt is needed, as long as this passes the verify commands, which are new to it.
    pub unverified: Option<Box<Kept>>,
}

/// A stored outcome that stands.
pub(super) struct Kept {
    pub outcome: Outcome,
    /// Its attempt, if that is no longer the last at the step's position.
    moved: Option<Attempt>,
}

pub(super) struct Continued {
    pub attempt: usize,
    pub prompt: String,
    pub log: Vec<Logged>,
    pub entries: usize,
    pub usage: Usage,
    /// How much of the steering it has been sent, and how much of that it has read.
    pub queued: usize,
    pub steered: usize,
}

pub(super) fn recall(run: &Run, stored: &StoredOutcomes, assignment: &Assignment) -> Result<Recalled> {
    let (agent, last) = (assignment.agent, stored.attempt(assignment));
    let redos: Vec<&Redo> = run.options.redos.iter().filter(|redo| covers(redo, agent, last)).collect();
    let is_outdated = last.is_some_and(|last| redos.iter().any(|redo| last.original < redo.since));
    let stale = last.and_then(|it| stored.why_stale(it, &run.job.plan, &run.options, *lock(&run.first_writer)));
    let mut unverified = None;
    let why = match last {
        None => stored.overview.step(agent).map(|_| "the values in its prompt have changed".to_owned()),
        Some(_) if is_outdated => Some("`--redo` named it".to_owned()),
        // On a cluster it has gone on meanwhile, and is only found again.
        Some(last) if last.ended.is_none() && run.is_on_cluster => None,
        Some(last) if let Some(kept) = rejected_result(run, stored, assignment, last)? => {
            unverified = Some(Box::new(kept));
            Some(FAILS_VERIFY.to_owned())
        }
        Some(last) if !last.stands => Some(unfinished(last)),
        Some(_) if stale.is_some() => stale.clone(),
        // Within one run only the model can differ for a key, and what was paid for stands even then.
        Some(last) => match stored.outcome(last)? {
            Outcome { result: Ok(result), .. } if stored.names_moved_agent(last, assignment, &result) => {
                Some(NAMES_MOVED_AGENT.to_owned())
            }
            outcome => {
                let has_moved = stored.overview.step(agent).is_none_or(|there| there.id != last.id);
                let kept = Kept { outcome, moved: has_moved.then(|| last.clone()) };
                if kept.outcome.result.is_err() || is_verified(run, stored, last) {
                    return Ok(Recalled::Outcome(kept.take(run, assignment)));
                }
                unverified = Some(Box::new(kept));
                Some(FAILS_VERIFY.to_owned())
            }
        },
    };

    let own = &run.definitions[agent.phase.0].route;
    let mut next = NextAttempt {
        key: last.map_or_else(|| stored.new_key(assignment), |last| last.key),
        route: redos
            .last()
            .and_then(|redo| redo.model.as_ref())
            .map_or_else(|| own.clone(), |model| own.with_model(model)),
        why,
        steering: Vec::new(),
        generation: last.map_or(0, |last| stored.generation(last.key)),
        replaces: last.map(|last| last.id),
        is_redo: !redos.is_empty(),
        effects: earlier_effects(run, stored, assignment, last)?,
        continued: None,
        unverified,
    };
    if let Some(last) = last {
        let entries = stored.journal.transcript(last, 0)?;
        next.steering = entries.iter().filter(|it| it.kind == EntryKind::Queued).map(|it| it.text.clone()).collect();
        let route = &stored.overview.definition(last).route;
        let is_usable = *route == next.route || run.options.fallback(agent.phase, &next.route).as_ref() == Some(route);
        let leaves_fallback = *route != next.route && may_leave_fallback(run, stored, last);
        if is_usable && !leaves_fallback && !is_outdated && !last.stands && last.may_go_on() {
            let has_its_files = stored.worktrees.get(&last.id).is_none_or(|record| record.tree.is_some());
            if stale.is_none() && has_its_files && run.backend.can_continue(route) {
                next.continued = continued(stored, assignment, last, &entries)?;
                let changed = next.effects.among(&stored.changed_files);
                if let Some((continued, first)) = next.continued.as_mut().zip(changed.first()) {
                    continued.log.push(Logged::Notice(effects::note_of_changed(&changed)));
                    let name = agent.name(&run.job.plan);
                    run.warn(format!("`{name}` goes on, and is told that {first} is no longer as the run left it"));
                }
            }
            // A step that had come to its fallback stays there, unless that has failed too and left nothing to go on from.
            if next.continued.is_some() || last.was_cut_off() {
                next.route = route.clone();
            }
        }
    }
    for hint in redos.iter().filter_map(|redo| redo.hint.as_ref()) {
        if !next.steering.contains(hint) {
            next.steering.push(hint.clone());
        }
    }
    Ok(Recalled::Next(next))
}

/// Whether the step fell back only because its model was out of reach, and has nothing to lose on the fallback.
fn may_leave_fallback(run: &Run, stored: &StoredOutcomes, last: &Attempt) -> bool {
    let was_out_of_reach =
        |it: &&Attempt| matches!(it.state, StepState::Dropped(FailureCode::Auth | FailureCode::Transport));
    let route = &stored.overview.definition(last).route;
    last.ended.is_some()
        && stored.overview.spent_on(last).0 == Usage::default()
        && !run.batches.has_bought(last.key, &route.model)
        && stored
            .history(last)
            .iter()
            .rev()
            .find(|it| stored.overview.definition(it).route != *route)
            .is_some_and(was_out_of_reach)
}

/// A step whose prompt has changed since the order is known by its position.
fn covers(redo: &Redo, agent: AgentId, last: Option<&Attempt>) -> bool {
    let is_named = |(index, key): (usize, Key)| {
        last.is_some_and(|last| last.key == key)
            || index == agent.index && last.is_none_or(|it| it.original >= redo.since)
    };
    redo.phase == agent.phase && redo.step.is_none_or(is_named)
}

/// On a cluster, a new command is refused for finished steps, since the driver has no folder to run it in.
fn is_verified(run: &Run, stored: &StoredOutcomes, attempt: &Attempt) -> bool {
    let phase = &run.job.plan[attempt.agent.phase];
    run.is_on_cluster || stored.has_passed(attempt, phase, &run.options.verification(&phase.id).commands)
}

/// The result that other verify commands rejected, if no attempt has bettered it since. They may have been mistaken.
fn rejected_result(
    run: &Run,
    stored: &StoredOutcomes,
    assignment: &Assignment,
    last: &Attempt,
) -> Result<Option<Kept>> {
    let phase = &run.job.plan[last.agent.phase].id;
    let is_same = |then: &RunOptions| then.verification(phase).commands == run.options.verification(phase).commands;
    if last.state == StepState::Done || stored.invocations.get(last.invocation).is_none_or(is_same) {
        return Ok(None);
    }
    let history: Vec<&Attempt> = stored.history(last).into_iter().filter(|it| it.key == last.key).collect();
    let Some(at) = history.iter().rposition(|it| it.state == StepState::Done) else { return Ok(None) };
    let (earlier, later) = (history[at], &history[at + 1..]);
    for attempt in later.iter().filter(|it| !stored.worktrees.contains_key(&it.id)) {
        if !stored.journal.files_written(attempt)?.is_empty() {
            return Ok(None);
        }
    }
    let outcome = stored.outcome(earlier)?;
    let is_current = later.first().is_some_and(|it| it.why.as_deref() == Some(FAILS_VERIFY))
        && stored.why_stale(earlier, &run.job.plan, &run.options, *lock(&run.first_writer)).is_none()
        && outcome.result.as_ref().is_ok_and(|result| !stored.names_moved_agent(earlier, assignment, result));
    Ok(is_current.then(|| Kept { outcome, moved: Some(earlier.clone()) }))
}

impl Kept {
    /// A step that has moved, or goes back to an earlier result, gets a new row.
    pub fn take(self, run: &Run, assignment: &Assignment) -> Outcome {
        if let Some(Attempt { definition, why, is_reused, original, .. }) = self.moved {
            let moved = NewAttempt { assignment, definition, why, is_reused, original: Some(original) };
            run.journal.end(run.journal.begin(moved), &self.outcome.result, true);
        }
        self.outcome
    }
}

/// In a fan-out, an attempt with another key and another summary was for another item.
fn earlier_effects(
    run: &Run,
    stored: &StoredOutcomes,
    assignment: &Assignment,
    last: Option<&Attempt>,
) -> Result<Effects> {
    let (phase, mut effects) = (&run.job.plan[assignment.agent.phase], Effects::default());
    let is_same_item = |attempt: &Attempt| phase.over.is_none() || attempt.summary == assignment.summary;
    let last = last.or(stored.overview.step(assignment.agent).filter(|there| is_same_item(there)));
    let Some(last) = last.filter(|_| phase.effect == Effect::Writing) else { return Ok(effects) };
    for attempt in stored.history(last) {
        let is_this_one = run.is_on_cluster && attempt.ended.is_none();
        // A worktree's changes reach the working folder only with a result.
        let has_left_nothing = attempt.state == StepState::Undone
            || stored.worktrees.contains_key(&attempt.id) && attempt.state != StepState::Done;
        if !is_this_one && !has_left_nothing && (is_same_item(attempt) || attempt.key == last.key) {
            for entry in stored.journal.transcript(attempt, 1)? {
                effects.observe(&entry);
            }
            effects.files.extend(stored.journal.files_written(attempt)?);
        }
    }
    Ok(effects)
}

/// Gives `None` unless the attempt is still at this position, was asked exactly this, and has a whole log.
fn continued(
    stored: &StoredOutcomes,
    assignment: &Assignment,
    last: &Attempt,
    entries: &[Entry],
) -> Result<Option<Box<Continued>>> {
    let is_in_place = stored.overview.step(assignment.agent).is_some_and(|there| there.id == last.id);
    let is_same = |first: &&Entry| assignment.prompt().is_ok_and(|prompt| first.text.starts_with(&prompt.text));
    let Some(first) = entries.first().filter(|_| is_in_place).filter(is_same) else { return Ok(None) };
    let count = |kind: EntryKind| entries.iter().filter(|entry| entry.kind == kind).count();
    Ok(log::read(entries, &stored.journal.replies(last)?).map(|log| {
        Box::new(Continued {
            attempt: last.id,
            prompt: first.text.clone(),
            log,
            entries: entries.len(),
            usage: stored.overview.spent_on(last).0,
            queued: count(EntryKind::Queued),
            steered: count(EntryKind::Steering),
        })
    }))
}
