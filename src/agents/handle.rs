//! Through an attempt's handle its back end reports to the run, and hears of steering or an abort.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::events::{Activity, AttemptEvent};
use super::operation::{Landing, Operation};
use super::transcript::{Entry, EntryKind};
use crate::engine::eval::prompt;
use crate::engine::{FailureCode, Fault, Usage};
use crate::models::{Draft, ErrorKind, History, Listener, Remote, Reply, RequestError};
use crate::system::keys::{self, Redactor};
use crate::system::{clock, lock};

const STEERING_MARK: &str = "[Steering from the operator, who supervises this run]";

pub struct AttemptHandle {
    run_id: String,
    supervisor: Arc<dyn Supervisor>,
    cancel: CancellationToken,
    /// Whether the time limit counts. It doesn't while the attempt waits for its turn.
    is_working: watch::Sender<bool>,
    is_told: Notify,
    state: Mutex<State>,
}

/// What the run does for an attempt. The run may be on another machine.
pub trait Supervisor: Send + Sync {
    fn on_event(&self, event: AttemptEvent);

    /// A reply has come, and has used this much.
    fn on_reply(&self, _reply: &Reply, usage: Usage) {
        self.on_event(AttemptEvent::Activity(Activity::Used(usage)));
    }

    /// Ends once all events so far would survive a crash, or with the reason why they can't.
    fn sync(&self) -> BoxFuture<'_, Result<(), String>>;

    /// Gives the reason why no request may start, if there is one.
    fn admit(&self) -> Result<(), String>;

    /// Ends once the run's limits have room for a request of about this length, or with the reason why they never will.
    /// The room is held until the reply has come.
    fn reserve<'a>(&'a self, bytes: usize, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<(), String>>;

    /// Whether the next request is in a batch that an earlier invocation has sent.
    fn is_bought(&self) -> bool {
        false
    }

    /// Has the request answered through the provider's batch API.
    fn in_batch<'a>(
        &'a self,
        _model: &'a Remote,
        _history: &'a History,
        _handle: &'a AttemptHandle,
    ) -> BoxFuture<'a, Result<Reply, RequestError>> {
        Box::pin(async { Err(RequestError::new(ErrorKind::Final, "this run can't send batches")) })
    }

    /// Ends once the handle has all steering, and any abort, that was sent so far.
    fn catch_up<'a>(&'a self, _handle: &'a AttemptHandle) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Files may change from now until `end`. One operation ends before the next begins.
    fn begin(&self, _operation: Operation) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// `is_still_running` if the attempt's commands have left a process behind.
    fn end(&self, _is_still_running: bool) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Brings a worktree's changes to the working folder. Once that is done, the attempt has this result.
    fn land<'a>(&'a self, _result: &'a Value, _handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Landing, String>> {
        Box::pin(async { Ok(Landing::Done) })
    }
}

#[derive(Default)]
struct State {
    /// All that the operator has said, and how much of it the agent has got.
    steering: Vec<String>,
    steered: usize,
    /// Why this step alone was aborted.
    abort_reason: Option<String>,
    drafting: Option<(Draft, Redactor)>,
    /// Whether a request has failed since the last reply.
    is_failing: bool,
    request: Request,
}

/// The one that is on its way.
#[derive(Default, PartialEq)]
enum Request {
    #[default]
    None,
    Sent,
    Replying,
}

impl AttemptHandle {
    pub fn new(run_id: &str, supervisor: Arc<dyn Supervisor>, cancel: CancellationToken) -> Self {
        let (is_working, is_told) = Default::default();
        Self { run_id: run_id.to_owned(), supervisor, cancel, is_working, is_told, state: Mutex::default() }
    }

    /// Call it just before each request. Gives the messages to add to it, or else the reason not to send it.
    pub async fn before_request(&self) -> Result<Vec<String>, Fault> {
        self.supervisor.catch_up(self).await;
        self.check_budget()?;
        let mark = |text: String| {
            let message = format!("{STEERING_MARK}\n{}", prompt::plain(&text));
            self.report(Activity::Steered(text));
            self.tell(AttemptEvent::Entry(Entry::new(EntryKind::Steering, &message)));
            message
        };
        let steering = self.unread_steering().into_iter().map(mark).collect();
        self.report(Activity::Asking);
        lock(&self.state).request = Request::Sent;
        Ok(steering)
    }

    pub fn replied(&self, reply: &Reply, usage: Usage) {
        self.track(&Activity::Used(usage));
        self.supervisor.on_reply(reply, usage);
    }

    pub fn request_failed(&self) {
        if std::mem::take(&mut lock(&self.state).request) == Request::Replying {
            self.tell(AttemptEvent::ReplyBroke);
        }
    }

    /// A request that is given up may be billed, even if no byte of its reply has come.
    pub fn give_up_request(&self) {
        if std::mem::take(&mut lock(&self.state).request) != Request::None {
            self.tell(AttemptEvent::ReplyBroke);
        }
    }

    /// Ends once all that was reported would survive a crash.
    pub async fn sync(&self) -> Result<(), Fault> {
        self.supervisor.sync().await.map_err(|reason| Fault::new(FailureCode::Aborted, reason))
    }

    /// Fails if no further request will be allowed, so that nothing waits for one in vain.
    pub fn check_budget(&self) -> Result<(), Fault> {
        self.supervisor.admit().map_err(|reason| Fault::new(FailureCode::Aborted, reason))
    }

    pub async fn reserve(&self, bytes: usize) -> Result<(), Fault> {
        self.supervisor.reserve(bytes, self).await.map_err(|reason| Fault::new(FailureCode::Aborted, reason))
    }

    pub async fn begin(&self, operation: Operation) -> Result<(), Fault> {
        self.supervisor.begin(operation).await.map_err(|reason| self.abort_run(reason))
    }

    pub async fn end(&self, is_still_running: bool) -> Result<(), Fault> {
        self.supervisor.end(is_still_running).await.map_err(|reason| self.abort_run(reason))
    }

    pub async fn land(&self, result: &Value) -> Result<Landing, Fault> {
        self.supervisor.land(result, self).await.map_err(|reason| self.abort_run(reason))
    }

    /// Ends once the attempt is the first in the queue. Any wait is reported.
    pub async fn take_turn<'a>(&self, queue: &'a tokio::sync::Mutex<()>) -> tokio::sync::MutexGuard<'a, ()> {
        if let Ok(first) = queue.try_lock() {
            return first;
        }
        self.report(Activity::Held);
        queue.lock().await
    }

    pub fn is_bought(&self) -> bool {
        self.supervisor.is_bought()
    }

    pub async fn in_batch(&self, model: &Remote, history: &History) -> Result<Reply, RequestError> {
        self.report(Activity::Batched);
        self.supervisor.in_batch(model, history, self).await
    }

    /// The time until the next request doesn't count toward the time limit.
    pub fn stop_clock(&self) {
        self.is_working.send_replace(false);
    }

    /// Ends once the attempt has worked for this long.
    pub async fn worked_for(&self, mut left: Duration) {
        let mut is_working = self.is_working.subscribe();
        while is_working.wait_for(|it| *it).await.is_ok() {
            let start = Instant::now();
            if clock::timeout(left, is_working.wait_for(|it| !it)).await.is_none() {
                return;
            }
            left = left.saturating_sub(start.elapsed());
        }
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    pub fn report(&self, activity: Activity) {
        self.tell(AttemptEvent::Activity(activity));
    }

    fn tell_draft(&self, part: Draft, text: &[u8]) {
        if !text.is_empty() {
            self.supervisor.on_event(AttemptEvent::Draft(part, String::from_utf8_lossy(text).into_owned()));
        }
    }

    /// Gives the fault that this step should end with.
    pub fn abort_run(&self, reason: String) -> Fault {
        self.tell(AttemptEvent::AbortRun(reason.clone()));
        Fault::new(FailureCode::Aborted, reason)
    }

    pub fn is_failing(&self) -> bool {
        lock(&self.state).is_failing
    }

    /// Adds to the transcript, with keys hidden.
    pub fn record(&self, entry: Entry) {
        self.tell(AttemptEvent::Entry(Entry { text: keys::redact(entry.text), ..entry }));
    }

    /// `path` has no links in it.
    pub fn wrote(&self, path: &Path) {
        self.tell(AttemptEvent::Wrote(path.to_owned()));
    }

    pub fn tell(&self, event: AttemptEvent) {
        if let AttemptEvent::Activity(activity) = &event {
            self.track(activity);
        }
        self.supervisor.on_event(event);
    }

    fn track(&self, activity: &Activity) {
        let drafting = lock(&self.state).drafting.take();
        if let Some((part, mut redactor)) = drafting {
            self.tell_draft(part, &redactor.finish());
        }
        self.is_working.send_if_modified(|is_working| {
            let works = !matches!(activity, Activity::Held | Activity::Batched | Activity::Waiting(_));
            std::mem::replace(is_working, works) != works
        });
        let mut state = lock(&self.state);
        match activity {
            Activity::Used(_) => (state.is_failing, state.request) = (false, Request::None),
            Activity::Batched => state.request = Request::None,
            Activity::Retrying { .. } => state.is_failing = true,
            Activity::Steered(_) => state.steered += 1,
            _ => {}
        }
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

    pub fn unread_steering(&self) -> Vec<String> {
        let state = lock(&self.state);
        state.steering.iter().skip(state.steered).cloned().collect()
    }
}

/// For a back end that passes all on to another machine.
#[cfg(feature = "temporal")]
impl AttemptHandle {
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

impl Listener for AttemptHandle {
    fn began(&self) {
        lock(&self.state).request = Request::Replying;
    }

    fn draft(&self, part: Draft, text: &str) {
        if lock(&self.state).drafting.as_ref().is_none_or(|(drafted, _)| *drafted != part) {
            self.report(if part == Draft::Thinking { Activity::Thinking } else { Activity::Writing });
        }
        let hidden =
            lock(&self.state).drafting.get_or_insert_with(|| (part, Redactor::default())).1.push(text.as_bytes());
        self.tell_draft(part, &hidden);
    }

    #[cfg(feature = "local")]
    fn queued(&self) {
        self.report(Activity::Held);
    }

    #[cfg(feature = "local")]
    fn set_shared(&self, is_shared: bool) {
        self.is_working.send_replace(!is_shared);
    }
}
