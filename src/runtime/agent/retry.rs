//! Sends one request until it succeeds or can't. That is no rerun: the session goes on where it was.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::briefing::Terms;
use super::model::{ErrorKind, Reply};
use super::session::Conversation;
use super::{Activity, Control};
use crate::engine::{FailureCode, Fault};
use crate::runtime::keys;
use crate::runtime::lock;
use crate::runtime::store::{Entry, EntryKind};

/// A provider that asks for a longer wait has in effect closed the account for this run.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The time before which no step may send to one provider.
#[derive(Debug, Default)]
pub(super) struct Hold(Mutex<Option<Instant>>);

pub(super) async fn request(
    conversation: &mut impl Conversation,
    terms: &Terms,
    control: &Control,
) -> Result<Reply, Fault> {
    let retries = terms.request_retries;
    let mut retried = 0;
    loop {
        control.check_budget()?;
        terms.hold.pass(control).await;
        control.before_request().await?.into_iter().for_each(|steering| conversation.say(steering));
        let error = match conversation.request(control).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        let cause = keys::redact(error.message);
        let wait = match error.kind {
            ErrorKind::Account => return Err(Fault::new(FailureCode::Auth, cause)),
            ErrorKind::Lost => return Err(Fault::new(FailureCode::Transport, cause)),
            ErrorKind::Final => return Err(Fault::new(FailureCode::Session, cause)),
            ErrorKind::RateLimit(asked) | ErrorKind::Transient(asked) => asked.unwrap_or_else(|| backoff(retried)),
        };
        if wait > LONGEST_WAIT {
            let message = format!("{cause} (it asks for a wait of {} minutes)", wait.as_secs().div_ceil(60));
            return Err(Fault::new(FailureCode::Auth, message));
        }
        if matches!(error.kind, ErrorKind::RateLimit(_)) {
            terms.hold.extend(wait);
        }
        if retried == retries {
            let tries = if retries == 0 { String::new() } else { format!(" (tried {} times)", u64::from(retries) + 1) };
            return Err(Fault::new(FailureCode::Transport, cause + &tries));
        }
        control.check_budget()?;
        retried += 1;
        control.record(Entry::new(EntryKind::Note, format!("The request failed, and is sent again: {cause}")));
        control.report(Activity::Retrying { after: wait, cause });
        sleep(wait).await;
    }
}

/// Doubles from about a second up to a minute. The jitter keeps a fan-out's steps from coming back at once.
fn backoff(retried: u32) -> Duration {
    Duration::from_secs(1 << retried.min(6)).mul_f64(0.5 + fastrand::f64() / 2.0)
}

impl Hold {
    fn extend(&self, wait: Duration) {
        let mut until = lock(&self.0);
        *until = (*until).max(Some(Instant::now() + wait));
    }

    async fn pass(&self, control: &Control) {
        while let Some(until) = self.until().filter(|&until| until > Instant::now()) {
            control.report(Activity::Held);
            sleep_until(until).await;
        }
    }

    fn until(&self) -> Option<Instant> {
        *lock(&self.0)
    }
}
