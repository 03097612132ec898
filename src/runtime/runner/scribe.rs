//! Takes one step's reports to the journal, the budget and the observer.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::{Activity, Notice, Report, Run, Supervisor};
use crate::engine::{AgentId, Assignment, Key, Usage};
use crate::runtime::store::Entry;
use crate::runtime::{keys, lock};

/// Of the reply that is coming in, watchers see only the end.
pub fn keep_end_of_draft(draft: &mut String) {
    const BYTES: usize = 2000;
    draft.drain(..draft.ceil_char_boundary(draft.len().saturating_sub(BYTES)));
}

pub(super) struct Scribe {
    run: Arc<Run>,
    agent: AgentId,
    key: Key,
    attempt: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: usize,
    usage: Usage,
    doing: String,
    draft: String,
}

impl Supervisor for Scribe {
    fn hear(&self, report: Report) {
        match report {
            Report::Activity(activity) => self.note(activity),
            Report::Draft(part, text) => {
                let mut state = lock(&self.state);
                state.draft += &text;
                keep_end_of_draft(&mut state.draft);
                self.show(&state);
                if self.run.options.drafts {
                    self.run.observer.notice(&Notice::Draft(self.agent, part, keys::redact(text)));
                }
            }
            Report::Entry(entry) => self.record(&entry),
            Report::Wrote(path) => self.note_write(&path),
        }
    }

    fn admit(&self) -> Result<(), String> {
        self.run.budget.admit()
    }
}

impl Scribe {
    pub fn new(run: Arc<Run>, &Assignment { agent, key, .. }: &Assignment, attempt: usize) -> Self {
        Self { run, agent, key, attempt, state: Mutex::default() }
    }

    pub fn record(&self, entry: &Entry) {
        let mut state = lock(&self.state);
        self.run.journal.record(self.attempt, state.entries, entry);
        state.entries += 1;
    }

    fn note(&self, activity: Activity) {
        let Self { run, agent, attempt, .. } = self;
        let mut state = lock(&self.state);
        if matches!(activity, Activity::Asking | Activity::Used(_)) {
            state.draft.clear();
        }
        if let Activity::Used(usage) = activity {
            state.usage += usage;
            if usage.total() == 0 && run.budget.note_unmetered() {
                run.warn("a reply came with no token counts, so the run's usage and cost are too low".to_owned());
            }
            run.journal.spend(*attempt, state.usage);
            run.budget.spend(agent.phase, &run.definitions[agent.phase.0].route.model, usage);
        } else {
            state.doing = activity.to_string();
        }
        self.show(&state);
        drop(state);
        run.observer.notice(&Notice::Activity(*agent, activity));
    }

    fn note_write(&self, path: &Path) {
        let job = &self.run.job;
        let path = path.strip_prefix(&job.working).unwrap_or(path).display().to_string();
        self.run.journal.note_write(self.attempt, &path);
        if let Some(first) = lock(&self.run.owners).claim(self.agent, self.key, &path) {
            let [first, second] = [first, self.agent].map(|agent| agent.name(&job.plan));
            self.run
                .warn(format!("`{first}` and `{second}` both wrote {path}, so one may have undone the other's work"));
        }
    }

    fn show(&self, state: &State) {
        self.run.journal.show(self.attempt, state.doing.clone(), keys::redact(state.draft.clone()));
    }
}
