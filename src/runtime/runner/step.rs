//! One step that the journal has no outcome for: reuse it, hold it back, or run it and store how it ended.

use std::sync::Arc;

use super::archive::Rerun;
use super::reuse::Reusable;
use super::scribe::Scribe;
use super::{Control, Notice, Report, Run};
use crate::engine::eval::prompt::Prompt;
use crate::engine::{Assignment, Event, FailureCode, Origin, Outcome, Usage};
use crate::plan::Effect;
use crate::runtime::agent::{self, Task};
use crate::runtime::store::{Beginning, Entry, EntryKind};
use crate::runtime::{keys, lock};

pub(super) fn steer(control: &Control, text: &str) {
    let text = keys::redact(text.to_owned());
    control.tell(Report::Entry(Entry::new(EntryKind::Queued, &text)));
    control.steer(text);
}

impl Run {
    pub(super) async fn step(
        self: Arc<Self>,
        assignment: Assignment,
        Rerun { mut why, steering, generation }: Rerun,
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
        let (name, scribe) = (agent.name(&self.job.plan), Arc::new(Scribe::new(self.clone(), &assignment, attempt)));
        let control = Arc::new(Control::new(&self.id, scribe.clone(), self.cancel.child_token()));
        let outcome = match assignment.prompt() {
            Ok(Prompt { text, seams }) => {
                let first = Entry { seams, ..Entry::new(EntryKind::Assignment, text) };
                scribe.record(&first);
                steering.iter().for_each(|text| steer(&control, text));
                lock(&self.running).insert(name.clone(), control.clone());
                let prompt = Prompt { text: first.text, seams: first.seams };
                let name = format!("{}-{generation}", hex::encode(assignment.key.0));
                self.converse(Task { phase: agent.phase, prompt, name }, &control).await
            }
            Err(fault) => fault.into(),
        };
        lock(&self.running).remove(&name);
        if !control.unread_steering().is_empty() {
            control.record(Entry::new(EntryKind::Note, "The step ended before it read the operator's steering."));
            self.warn(format!("`{name}` ended before it read the operator's steering"));
        }

        // A step that the run's end cut off runs again.
        let code = outcome.result.as_ref().err().map(|fault| fault.code);
        let stands = code != Some(FailureCode::Aborted) || control.abort_reason().is_some();
        lock(&self.failed).extend(code.map(|_| (agent, attempt)));
        self.journal.end(attempt, &outcome.result, stands);
        let lost = self.journal.durable().await.err().map(|error| Event::Abort(format!("{error:#}")));
        lost.into_iter().chain([Event::Ended(agent, outcome, Origin::Ran)]).collect()
    }

    async fn converse(&self, task: Task, control: &Control) -> Outcome {
        let mut running = std::pin::pin!(agent::run(&*self.backend, task, control));
        let time_out = async {
            let limit = self.options.step_timeout?;
            control.has_asked.cancelled().await;
            tokio::time::sleep(limit).await;
            Some(format!("it ran for longer than `--step-timeout` ({limit:?})"))
        };
        let result = tokio::select! {
            ended = &mut running => ended,
            Some(reason) = time_out => {
                control.abort(reason);
                running.await
            }
        };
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
