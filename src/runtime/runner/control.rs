//! A running step's line to the run: all that a back end tells it, and all that it may be told.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::engine::eval::prompt;
use crate::engine::{FailureCode, Fault, Usage};
use crate::runtime::store::{Entry, EntryKind};
use crate::runtime::{keys, lock};

const STEERING_MARK: &str = "[Steering from the operator, who supervises this run]";

pub struct Control {
    run_id: String,
    supervisor: Arc<dyn Supervisor>,
    cancel: CancellationToken,
    /// Set at the first request. A step's time counts from there, and not while a provider holds all steps back.
    pub(super) has_asked: CancellationToken,
    is_told: Notify,
    state: Mutex<State>,
}

/// The run's end of the line. It may be on another machine.
pub trait Supervisor: Send + Sync {
    fn hear(&self, report: Report);

    /// Gives the reason why no request may start, if there is one.
    fn admit(&self) -> Result<(), String>;

    /// Ends once `control` has all that the run has said so far.
    fn catch_up<'a>(&'a self, _control: &'a Control) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

#[derive(Default)]
struct State {
    usage: Usage,
    /// All that the operator has said, and how much of it the agent has got.
    steering: Vec<String>,
    steered: usize,
    /// Why this step alone was aborted.
    abort_reason: Option<String>,
    drafting: Option<Draft>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Activity(Activity),
    Draft(Draft, String),
    Entry(Entry),
    Wrote(PathBuf),
}

/// A part of the reply that is coming in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Draft {
    Thinking,
    Text,
    /// The JSON text of a call's arguments. In a step with no tools, that is the result.
    #[serde(rename = "result")]
    Arguments,
}

/// What an agent is doing now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    pub fn new(run_id: &str, supervisor: Arc<dyn Supervisor>, cancel: CancellationToken) -> Self {
        let (has_asked, is_told) = Default::default();
        Self { run_id: run_id.to_owned(), supervisor, cancel, has_asked, is_told, state: Mutex::default() }
    }

    /// Call it just before each request. Gives the messages to add to it, or else the reason not to send it.
    pub async fn before_request(&self) -> Result<Vec<String>, Fault> {
        self.supervisor.catch_up(self).await;
        self.check_budget()?;
        let mark = |text: String| {
            let message = format!("{STEERING_MARK}\n{}", prompt::plain(&text));
            self.report(Activity::Steered(text));
            self.tell(Report::Entry(Entry::new(EntryKind::Steering, &message)));
            message
        };
        let steering = self.unread_steering().into_iter().map(mark).collect();
        self.report(Activity::Asking);
        Ok(steering)
    }

    /// Fails if no further request will be allowed, so that nothing waits for one in vain.
    pub fn check_budget(&self) -> Result<(), Fault> {
        self.supervisor.admit().map_err(|reason| Fault::new(FailureCode::Aborted, reason))
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    pub fn report(&self, activity: Activity) {
        self.tell(Report::Activity(activity));
    }

    /// Adds to the reply that is coming in.
    pub fn draft(&self, part: Draft, text: &str) {
        if lock(&self.state).drafting != Some(part) {
            self.report(if part == Draft::Thinking { Activity::Thinking } else { Activity::Writing });
            lock(&self.state).drafting = Some(part);
        }
        self.tell(Report::Draft(part, text.to_owned()));
    }

    /// Adds to the transcript, with keys hidden.
    pub fn record(&self, entry: Entry) {
        self.tell(Report::Entry(Entry { text: keys::redact(entry.text), ..entry }));
    }

    /// `path` has no links in it.
    pub fn wrote(&self, path: &Path) {
        self.tell(Report::Wrote(path.to_owned()));
    }

    pub fn tell(&self, report: Report) {
        if let Report::Activity(activity) = &report {
            let mut state = lock(&self.state);
            state.drafting = None;
            match activity {
                Activity::Used(usage) => state.usage += *usage,
                Activity::Asking => self.has_asked.cancel(),
                Activity::Steered(_) => state.steered += 1,
                _ => {}
            }
        }
        self.supervisor.hear(report);
    }

    /// Ends with the fault that the step should end with.
    pub async fn aborted(&self) -> Fault {
        self.cancel.cancelled().await;
        Fault::new(FailureCode::Aborted, self.abort_reason().unwrap_or_else(|| "the run was aborted".to_owned()))
    }

    pub fn steer(&self, text: String) {
        lock(&self.state).steering.push(text);
        self.is_told.notify_one();
    }

    pub fn abort(&self, reason: String) {
        lock(&self.state).abort_reason.get_or_insert(reason);
        self.cancel.cancel();
        self.is_told.notify_one();
    }

    pub fn abort_reason(&self) -> Option<String> {
        lock(&self.state).abort_reason.clone()
    }

    pub(super) fn unread_steering(&self) -> Vec<String> {
        let state = lock(&self.state);
        state.steering.iter().skip(state.steered).cloned().collect()
    }

    pub(super) fn usage(&self) -> Usage {
        lock(&self.state).usage
    }
}

/// For a back end that passes all on to another machine.
#[cfg(feature = "temporal")]
impl Control {
    /// Ends when the step is steered, or aborted alone.
    pub async fn told(&self) {
        self.is_told.notified().await;
    }

    pub fn steering(&self) -> Vec<String> {
        lock(&self.state).steering.clone()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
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
