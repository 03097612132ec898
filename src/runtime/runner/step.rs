//! One step that the journal has no outcome for: reuse it, hold it back, or run it and store how it ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;

use super::archive::Rerun;
use super::reuse::Reusable;
use super::{Control, Notice, Run, lock};
use crate::engine::{Assignment, Event, FailureCode, Fault, Origin, Outcome, Usage};
use crate::plan::Effect;
use crate::runtime::store::{Beginning, Entry, EntryKind};

impl Run {
    pub(super) async fn step(
        self: Arc<Self>,
        assignment: Assignment,
        Rerun { mut why, steering }: Rerun,
    ) -> Vec<Event> {
        let agent = assignment.agent;
        if let Some(reuse) = &self.reuse {
            let found = reuse.find(&self.job, &assignment, &self.definitions[agent.phase.0]);
            match self.cancel.run_until_cancelled(found).await {
                Some(Ok(reusable)) => return vec![self.take_over(&assignment, reusable)],
                Some(Err(reason)) => why = why.or(Some(reason)),
                None => {}
            }
        }
        if self.cancel.is_cancelled() || self.budget.admit().is_err() {
            return vec![Event::Withdrawn(agent)];
        }
        if self.job.plan[agent.phase].effect == Effect::Writing {
            lock(&self.writes).first_phase.get_or_insert(agent.phase);
        }
        let attempt = self.journal.begin(self.beginning(&assignment, why.clone()));
        self.observer.notice(&Notice::Started { agent, summary: assignment.summary.clone(), why });
        let (name, control) =
            (agent.name(&self.job.plan), Arc::new(Control::new(self.clone(), agent, assignment.key, attempt)));
        lock(&self.running).insert(name.clone(), control.clone());
        let outcome = self.converse(&assignment, &control, &steering).await;
        lock(&self.running).remove(&name);
        if !control.unread_steering().is_empty() {
            control.record(Entry::new(EntryKind::Note, "The step ended before it read the operator's steering."));
            self.observer.notice(&Notice::Warning(format!("`{name}` ended before it read the operator's steering")));
        }

        // A step that the run's end cut off runs again.
        let code = outcome.result.as_ref().err().map(|fault| fault.code);
        let stands = code != Some(FailureCode::Aborted) || control.abort_reason().is_some();
        lock(&self.failed).extend(code.map(|_| (agent, attempt)));
        self.journal.end(attempt, &outcome.result, stands);
        let lost = self.journal.durable().await.err().map(|error| Event::Abort(format!("{error:#}")));
        lost.into_iter().chain([Event::Ended(agent, outcome, Origin::Ran)]).collect()
    }

    async fn converse(&self, assignment: &Assignment, control: &Control, steering: &[String]) -> Outcome {
        let prompt = match assignment.prompt() {
            Ok(prompt) => prompt,
            Err(fault) => return fault.into(),
        };
        let first = Entry { seams: prompt.seams, ..Entry::new(EntryKind::Assignment, prompt.text) };
        let running = self.backend.run(assignment.agent.phase, control.record_exactly(first), control);
        steering.iter().for_each(|text| control.steer(text));
        // A bug in one step must not lose the results of the others.
        let mut running = std::pin::pin!(AssertUnwindSafe(running).catch_unwind());
        let time_out = async {
            let limit = self.options.step_timeout?;
            control.has_asked.cancelled().await;
            tokio::time::sleep(limit).await;
            Some(format!("it ran for longer than `--step-timeout` ({limit:?})"))
        };
        let ended = tokio::select! {
            ended = &mut running => ended,
            Some(reason) = time_out => {
                control.abort(reason);
                running.await
            }
        };
        let result =
            ended.unwrap_or_else(|_| Err(Fault::new(FailureCode::Session, "the step crashed; this is a bug in Ultra")));
        Outcome { result, usage: control.usage() }
    }

    /// The other run still has all this, so there is no need to wait for the copy.
    fn take_over(&self, assignment: &Assignment, Reusable { result, transcript }: Reusable) -> Event {
        let attempt = self.journal.begin(Beginning { is_reused: true, ..self.beginning(assignment, None) });
        transcript.iter().enumerate().for_each(|(place, entry)| self.journal.record(attempt, place, entry));
        let outcome = Outcome { result: Ok(result), usage: Usage::default() };
        self.journal.end(attempt, &outcome.result, true);
        Event::Ended(assignment.agent, outcome, Origin::Reused)
    }

    fn beginning<'a>(&self, assignment: &'a Assignment, why: Option<String>) -> Beginning<'a> {
        let definition = self.first_definition + assignment.agent.phase.0;
        Beginning { assignment, definition, why, is_reused: false, original: None }
    }
}
