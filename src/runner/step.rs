//! One step that the journal can't answer at once: check or reuse an outcome, hold the step back, or make attempts until one stands.

use std::sync::Arc;

use tracing::{Instrument, debug_span};

use super::attempt;
use super::recall::{FAILS_VERIFY, NextAttempt};
use super::recheck::passes;
use super::reuse::Reusable;
use super::state::Run;
use crate::engine::{Assignment, Event, FailureCode, Origin, Outcome, Usage};
use crate::journal::NewAttempt;
use crate::plan::Effect;
use crate::plan::tools::reports_its_changes;
use crate::system::lock;

pub(super) async fn run(run: Arc<Run>, mut assignment: Assignment, mut next: NextAttempt) -> Vec<Event> {
    let (agent, phase) = (assignment.agent, &run.job.plan[assignment.agent.phase]);
    if let Some(kept) = next.unverified.take()
        && let Ok(result) = &kept.outcome.result
        && run.cancel.run_until_cancelled(passes(&run, &assignment, result)).await == Some(true)
    {
        return vec![Event::Ended(agent, kept.take(&run, &assignment), Origin::Stored)];
    }
    if let Some(reuse) = run.reuse.as_ref().filter(|_| !next.is_redo) {
        let definition = &run.definitions[agent.phase.0];
        let found = async {
            let reusable = reuse.find(&run.job, &run.options, &assignment, definition).await?;
            let is_good = reusable.is_verified || passes(&run, &assignment, &reusable.result).await;
            if is_good { Ok(reusable) } else { Err(FAILS_VERIFY.to_owned()) }
        };
        match run.cancel.run_until_cancelled(found).await {
            Some(Ok(reusable)) => return vec![take_over(&run, &assignment, reusable)],
            Some(Err(reason)) => next.why = next.why.or(Some(reason)),
            None => {}
        }
    }
    if run.cancel.is_cancelled() || !run.batches.has_bought(next.key, &next.route.model) && run.budget.admit().is_err()
    {
        return vec![Event::Withdrawn(agent)];
    }
    if phase.effect == Effect::Writing {
        lock(&run.first_writer).get_or_insert(agent.phase);
        for path in &next.effects.files {
            run.changes.claim(path);
        }
        if !run.is_on_cluster && !phase.step.tools.iter().all(|tool| reports_its_changes(tool)) {
            run.changes.watch().await;
        }
    }

    assignment.key = next.key;
    let mut id = if let Some(continued) = &next.continued {
        next.why = Some("it was cut off, and went on from there".to_owned());
        run.journal.reopen(continued.attempt);
        continued.attempt
    } else {
        if let Some(earlier) = next.replaces {
            run.journal.forget(earlier);
        }
        run.journal.begin(run.new_attempt(&assignment, &next.route, next.why.clone()))
    };
    loop {
        let span = debug_span!("attempt", agent = agent.name(&run.job.plan), id, model = next.route.model);
        let ended = attempt::make(&run, &assignment, id, &mut next).instrument(span).await;
        let code = ended.outcome.result.as_ref().err().map(|fault| fault.code);
        // No model can mend an abort, or a prompt that can't be made.
        if let Some(code) = code.filter(|code| *code != FailureCode::Aborted && assignment.prompt().is_ok())
            && let Some(fallback) = run.options.fallback(agent.phase, &next.route)
        {
            // The code alone wouldn't tell a used-up allowance from a wrong key.
            let refusal = ended.outcome.result.as_ref().err().filter(|_| code == FailureCode::Auth);
            let cause = refusal.map(|fault| format!(": {}", fault.message)).unwrap_or_default();
            next.why = Some(format!("it failed with `{code}` on `{}`{cause}", next.route.model));
            (next.route, next.generation) = (fallback, next.generation + 1);
            id = run.journal.replace(
                id,
                &ended.outcome.result,
                run.new_attempt(&assignment, &next.route, next.why.clone()),
            );
            continue;
        }
        if ended.has_unread_steering {
            run.warn(format!("`{}` ended before it read the operator's steering", agent.name(&run.job.plan)));
        }
        if ended.was_aborted_alone && run.options.is_batch() {
            run.journal.unbatch(assignment.key);
        }
        if code.is_some() {
            lock(&run.failed).insert(agent, id);
        }
        // An attempt that the run's end cut off doesn't stand.
        run.journal.end(id, &ended.outcome.result, code != Some(FailureCode::Aborted) || ended.was_aborted_alone);
        let lost = run.journal.durable().await.err().map(|error| Event::Abort(format!("{error:#}")));
        return lost.into_iter().chain([Event::Ended(agent, ended.outcome, Origin::Ran)]).collect();
    }
}

/// Copies another run's step into this journal. It needn't be synced: a crash would only have it reused once more.
fn take_over(run: &Run, assignment: &Assignment, reusable: Reusable) -> Event {
    let Reusable { source, route, result, transcript, wrote, .. } = reusable;
    let attempt = run.journal.begin(NewAttempt { is_reused: true, ..run.new_attempt(assignment, &route, None) });
    for (number, entry) in transcript.iter().enumerate() {
        run.journal.record(attempt, number, entry);
    }
    for path in wrote {
        run.journal.note_write(attempt, &path);
        run.changes.claim(&path);
    }
    if run.job.plan[assignment.agent.phase].effect == Effect::Writing {
        for path in source.take_unclaimed_files() {
            run.changes.inherit(path);
        }
    }
    let outcome = Outcome { result: Ok(result), usage: Usage::default() };
    run.journal.end(attempt, &outcome.result, true);
    Event::Ended(assignment.agent, outcome, Origin::Reused)
}
