//! A running step's line to the run: all that a back end tells it, and all that it may be told.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Notice, Run, lock};
use crate::engine::eval::prompt;
use crate::engine::{AgentId, FailureCode, Fault, Key, Usage};
use crate::runtime::keys;
use crate::runtime::store::{Entry, EntryKind};

/// Of the reply that is coming in, watchers see this much.
const DRAFT_BYTES: usize = 2000;
const STEERING_MARK: &str = "[Steering from the operator, who supervises this run]";

pub struct Control {
    run: Arc<Run>,
    agent: AgentId,
    key: Key,
    attempt: usize,
    cancel: CancellationToken,
    /// Set at the first request. A step's time counts from there, and not while a provider holds all steps back.
    pub(super) has_asked: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: usize,
    usage: Usage,
    steering: Vec<String>,
    /// Why this step alone was aborted.
    abort_reason: Option<String>,
    doing: String,
    draft: String,
    drafting: Option<Draft>,
}

/// A part of the reply that is coming in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Draft {
    Thinking,
    Text,
    /// The JSON text of a call's arguments. In a step with no tools, that is the result.
    #[serde(rename = "result")]
    Arguments,
}

/// What an agent is doing now.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Asking,
    Thinking,
    Writing,
    /// A tool's name and its main argument.
    Calling(String),
    /// A request failed, and will be sent again.
    Retrying {
        after: Duration,
        cause: String,
    },
    /// The provider has asked all steps to wait, or serves one at a time.
    Held,
    /// It has got this from the operator.
    Steered(String),
    Used(Usage),
}

impl Control {
    pub(super) fn new(run: Arc<Run>, agent: AgentId, key: Key, attempt: usize) -> Self {
        Self {
            cancel: run.cancel.child_token(),
            has_asked: CancellationToken::new(),
            run,
            agent,
            key,
            attempt,
            state: Mutex::default(),
        }
    }

    /// Call it just before each request. Gives the messages to add to it, or else the reason not to send it.
    pub fn before_request(&self) -> Result<Vec<String>, Fault> {
        self.check_budget()?;
        self.has_asked.cancel();
        let mark = |text: String| {
            let message = format!("{STEERING_MARK}\n{}", prompt::plain(&text));
            self.report(Activity::Steered(text));
            self.record_exactly(Entry::new(EntryKind::Steering, message))
        };
        let steering = self.unread_steering().into_iter().map(mark).collect();
        lock(&self.state).draft.clear();
        self.report(Activity::Asking);
        Ok(steering)
    }

    /// Fails if no further request will be allowed, so that nothing waits for one in vain.
    pub fn check_budget(&self) -> Result<(), Fault> {
        self.run.budget.admit().map_err(|reason| Fault::new(FailureCode::Aborted, reason))
    }

    pub fn run_id(&self) -> &str {
        &self.run.id
    }

    pub fn report(&self, activity: Activity) {
        let mut state = lock(&self.state);
        if let Activity::Used(usage) = activity {
            state.usage += usage;
            state.draft.clear();
            if usage.total() == 0 && self.run.budget.note_unmetered() {
                let message = "a reply came with no token counts, so the run's usage and cost are too low";
                self.run.observer.notice(&Notice::Warning(message.to_owned()));
            }
            self.run.journal.spend(self.attempt, state.usage);
            self.run.budget.spend(self.agent.phase, &self.run.definitions[self.agent.phase.0].route.model, usage);
        } else {
            state.doing = activity.to_string();
            state.drafting = None;
        }
        self.show(&state);
        drop(state);
        self.run.observer.notice(&Notice::Activity(self.agent, activity));
    }

    /// Adds to the reply that is coming in.
    pub fn draft(&self, part: Draft, text: &str) {
        if lock(&self.state).drafting != Some(part) {
            self.report(if part == Draft::Thinking { Activity::Thinking } else { Activity::Writing });
        }
        if self.run.options.drafts {
            self.run.observer.notice(&Notice::Draft(self.agent, part, keys::redact(text.to_owned())));
        }
        let mut state = lock(&self.state);
        state.drafting = Some(part);
        state.draft += text;
        let start = state.draft.ceil_char_boundary(state.draft.len().saturating_sub(DRAFT_BYTES));
        state.draft.drain(..start);
        self.show(&state);
    }

    /// Adds to the transcript, with keys hidden.
    pub fn record(&self, entry: Entry) {
        self.record_exactly(Entry { text: keys::redact(entry.text), ..entry });
    }

    /// `path` has no links in it.
    pub fn wrote(&self, path: &Path) {
        let job = &self.run.job;
        let path = path.strip_prefix(&job.working).unwrap_or(path).display().to_string();
        self.run.journal.note_write(self.attempt, &path);
        if let Some(first) = lock(&self.run.owners).claim(self.agent, self.key, &path) {
            let [first, second] = [first, self.agent].map(|agent| agent.name(&job.plan));
            let message =
                format!("`{first}` and `{second}` both wrote {path}, so one may have undone the other's work");
            self.run.observer.notice(&Notice::Warning(message));
        }
    }

    /// Ends with the fault that the step should end with.
    pub async fn aborted(&self) -> Fault {
        self.cancel.cancelled().await;
        Fault::new(FailureCode::Aborted, self.abort_reason().unwrap_or_else(|| "the run was aborted".to_owned()))
    }

    /// Gives the text back.
    pub(super) fn record_exactly(&self, entry: Entry) -> String {
        let mut state = lock(&self.state);
        self.run.journal.record(self.attempt, state.entries, &entry);
        state.entries += 1;
        entry.text
    }

    pub(super) fn steer(&self, text: &str) {
        let text = self.record_exactly(Entry::new(EntryKind::Queued, keys::redact(text.to_owned())));
        lock(&self.state).steering.push(text);
    }

    pub(super) fn unread_steering(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).steering)
    }

    pub(super) fn abort(&self, reason: String) {
        lock(&self.state).abort_reason.get_or_insert(reason);
        self.cancel.cancel();
    }

    pub(super) fn abort_reason(&self) -> Option<String> {
        lock(&self.state).abort_reason.clone()
    }

    pub(super) fn usage(&self) -> Usage {
        lock(&self.state).usage
    }

    fn show(&self, state: &State) {
        self.run.journal.show(self.attempt, state.doing.clone(), keys::redact(state.draft.clone()));
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Asking => write!(out, "asking"),
            Self::Thinking => write!(out, "thinking"),
            Self::Writing => write!(out, "writing"),
            Self::Calling(call) => write!(out, "{call}"),
            Self::Retrying { after, cause } => write!(out, "retrying in {:.1}s: {cause}", after.as_secs_f64()),
            Self::Held => write!(out, "waiting for its turn"),
            Self::Steered(text) => write!(out, "steered: {text}"),
            Self::Used(usage) => write!(out, "used {} tokens", usage.total()),
        }
    }
}
