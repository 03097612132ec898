//! One step that the journal has no outcome for: reuse it, hold it back, or run it and store how it ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;

use super::reuse::Reusable;
use super::{Control, Notice, Run, lock};
use crate::engine::{Assignment, Event, FailureCode, Fault, Origin, Outcome, Usage};
use crate::runtime::store::{Beginning, Entry, EntryKind};

impl Run {
    pub(super) async fn step(self: Arc<Self>, assignment: Assignment, mut why: Option<String>) -> Vec<Event> {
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
        let attempt = self.journal.begin(self.beginning(&assignment, why.clone()));
        self.observer.notice(&Notice::Started { agent, summary: assignment.summary.clone(), why });
        let (name, control) = (agent.name(&self.job.plan), Arc::new(Control::new(self.clone(), agent, attempt)));
        lock(&self.running).insert(name.clone(), control.clone());
        let outcome = self.converse(&assignment, &control).await;
        lock(&self.running).remove(&name);
        for text in control.unread_steering() {
            control.record(Entry::new(EntryKind::Note, format!("The step ended before it read this steering: {text}")));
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

    async fn converse(&self, assignment: &Assignment, control: &Control) -> Outcome {
        let prompt = match assignment.prompt() {
            Ok(prompt) => prompt,
            Err(fault) => return fault.into(),
        };
        let first = Entry { seams: prompt.seams, ..Entry::new(EntryKind::Assignment, prompt.text) };
        let running = self.backend.run(assignment.agent.phase, control.record_exactly(first), control);
        // A bug in one step must not lose the results of the others.
        let mut running = std::pin::pin!(AssertUnwindSafe(running).catch_unwind());
        let ended = match self.options.step_timeout {
            None => running.await,
            Some(limit) => match tokio::time::timeout(limit, &mut running).await {
                Ok(ended) => ended,
                Err(_) => {
                    control.abort(format!("it ran for longer than `--step-timeout` ({limit:?})"));
                    running.await
                }
            },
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
