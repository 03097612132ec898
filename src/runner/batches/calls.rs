//! Calls of a batch API that are safe to send again, and so outlast an outage.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::agents::{Activity, AttemptHandle};
use crate::journal::Writer;
use crate::models::{Remote, RequestError};
use crate::runner::budget::Budget;
use crate::system::keys;

const PATIENCE: Duration = Duration::from_secs(600);
/// For a provider that has never answered.
const FIRST_PATIENCE: Duration = Duration::from_secs(8);

/// What the step that sees a batch through brings along.
pub struct Sender<'a> {
    pub model: &'a Remote,
    pub journal: &'a Writer,
    pub budget: &'a Budget,
    pub handle: &'a AttemptHandle,
    pub warn: &'a (dyn Fn(String) + Sync),
}

impl Sender<'_> {
    pub(super) fn say(&self, what: String) {
        self.handle.report(Activity::Waiting(keys::redact_error(what)));
    }

    pub(super) async fn patiently<T, F>(&self, has_answered: bool, call: impl Fn() -> F) -> Result<T, RequestError>
    where
        F: Future<Output = Result<T, RequestError>>,
    {
        let (start, patience) = (Instant::now(), if has_answered { PATIENCE } else { FIRST_PATIENCE });
        loop {
            match call().await {
                Err(error) if error.kind.may_pass() && start.elapsed() < patience => {
                    self.say(format!("the batch API to answer again ({error})"));
                    sleep(error.kind.asked_wait().unwrap_or(pause(start)).min(PATIENCE)).await;
                }
                done => return done,
            }
        }
    }
}

/// The longer something has taken, the less often it is asked after.
pub(super) fn pause(start: Instant) -> Duration {
    (start.elapsed() / 5).clamp(Duration::from_millis(500), Duration::from_secs(60))
}
