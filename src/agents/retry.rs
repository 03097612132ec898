//! Sends one request until it succeeds or can't. That is no rerun: the session goes on where it was.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;
use tracing::debug;

use super::conversation::Conversation;
use super::events::Activity;
use super::handle::AttemptHandle;
use super::limits::SessionLimits;
use super::pacing::{Tries, Verdict};
use super::transcript::{Entry, EntryKind};
use crate::engine::{FailureCode, Fault};
use crate::models::{ErrorKind, Reply, Stop};
use crate::system::keys;

/// A provider that asks for a longer wait has in effect closed the account for this run.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// A row that a batch never ran costs nothing, so it gets further rounds whatever `requestRetries` is.
const BATCH_RETRIES: u32 = 4;

pub(super) async fn request(
    conversation: &mut impl Conversation,
    limits: &SessionLimits,
    handle: &AttemptHandle,
) -> Result<Reply, Fault> {
    let allowed = if limits.is_batched { limits.request_retries.max(BATCH_RETRIES) } else { limits.request_retries };
    let (mut tries, mut last_cause) = (Tries::new(allowed, limits.has_fallback), String::new());
    let mut waited = Duration::ZERO;
    conversation.prepare().await;
    handle.reserve(conversation.bytes()).await?;
    loop {
        let permit =
            if limits.is_batched || handle.is_bought() { None } else { Some(limits.throttle.admit(handle).await?) };
        // The agent would otherwise finish on tool errors alone.
        if let Some(gone) = conversation.working().filter(|working| !working.is_dir()) {
            return Err(handle.abort_run(format!("the working folder {} is gone", gone.display())));
        }
        for steering in handle.before_request().await? {
            conversation.say(steering);
        }
        debug!(retried = tries.retried, "request sent");
        let error = match conversation.request(handle).await {
            Ok(reply) => {
                if let Some(permit) = permit {
                    permit.answered(&reply);
                }
                return Ok(reply);
            }
            Err(error) => error,
        };
        let (kind, cause) = (error.kind, keys::redact_error(error.message));
        debug!(?kind, "request failed: {cause}");
        handle.request_failed();
        if let ErrorKind::Allowance(renews) = kind {
            drop(permit);
            waited += wait_for_allowance(renews, &cause, limits, waited, handle).await?;
            continue;
        }
        if !kind.may_pass() {
            return without_retry(kind, cause);
        }
        if let Some(wait) = kind.asked_wait().filter(|wait| *wait > LONGEST_WAIT) {
            let message = format!("{cause} (it asks for a wait of {} minutes)", wait.as_secs().div_ceil(60));
            return Err(Fault::new(FailureCode::Auth, message));
        }
        let (verdict, own_pause) = match permit {
            Some(permit) => (permit.failed(kind, &mut tries), backoff(tries.retried.saturating_sub(1))),
            None => (in_batch(kind, &mut tries), Duration::ZERO),
        };
        let wait = match verdict {
            Verdict::Retry => kind.asked_wait().unwrap_or(own_pause),
            Verdict::Wait => kind.asked_wait().unwrap_or_default(),
            Verdict::Drop if allowed == 0 => return Err(Fault::new(FailureCode::Transport, cause)),
            Verdict::Drop => {
                return Err(Fault::new(
                    FailureCode::Transport,
                    format!("{cause} (tried {} times)", u64::from(allowed) + 1),
                ));
            }
            Verdict::Abort(seconds) => {
                return Err(handle.abort_run(format!(
                    "no request has been answered for {:.0} min; the last error: {cause}",
                    seconds / 60.0
                )));
            }
        };
        handle.check_budget()?;
        if verdict == Verdict::Retry || cause != last_cause {
            handle.record(Entry::new(EntryKind::Note, format!("The request failed, and is sent again: {cause}")));
        }
        debug!(?wait, "waiting to retry");
        last_cause.clone_from(&cause);
        handle.report(Activity::Retrying { after: wait, cause });
        if verdict == Verdict::Wait {
            handle.stop_clock();
        }
        sleep(wait).await;
    }
}

/// Gives how long it has waited. A step with a fallback goes there if the wait would be too long.
async fn wait_for_allowance(
    renews: Option<i64>,
    cause: &str,
    limits: &SessionLimits,
    waited: Duration,
    handle: &AttemptHandle,
) -> Result<Duration, Fault> {
    let renews = renews.and_then(|seconds| Timestamp::from_second(seconds).ok());
    let when = renews.map_or("doesn't say when it renews".to_owned(), |it| {
        format!("renews at {}", it.strftime("%Y-%m-%d %H:%M UTC"))
    });
    // The two clocks may differ.
    let wait = renews
        .map(|it| Duration::try_from(it.duration_since(Timestamp::now())).unwrap_or_default() + Duration::from_secs(2));
    let Some(wait) = wait.filter(|wait| waited + *wait <= limits.allowance_wait) else {
        let model = &limits.model;
        let advice = if renews.is_some() { "; `--allowance-wait` would wait for that" } else { "" };
        let reason = format!("on `{model}`, the allowance is used up, and {when}{advice} ({cause})");
        return Err(if limits.has_fallback { Fault::new(FailureCode::Auth, reason) } else { handle.abort_run(reason) });
    };
    handle.record(Entry::new(EntryKind::Note, format!("The allowance is used up, and {when}: {cause}")));
    handle.report(Activity::Waiting(format!("the agent's allowance, which {when}")));
    sleep(wait).await;
    Ok(wait)
}

fn without_retry(kind: ErrorKind, cause: String) -> Result<Reply, Fault> {
    match kind {
        ErrorKind::ContextFull => Ok(Reply { stop: Stop::ContextFull(cause), ..Reply::default() }),
        ErrorKind::Malformed => Ok(Reply { stop: Stop::Malformed(cause), ..Reply::default() }),
        ErrorKind::Account => Err(Fault::new(FailureCode::Auth, cause)),
        ErrorKind::Lost => Err(Fault::new(FailureCode::Transport, cause)),
        _ => Err(Fault::new(FailureCode::Session, cause)),
    }
}

fn in_batch(kind: ErrorKind, tries: &mut Tries) -> Verdict {
    if matches!(kind, ErrorKind::RateLimit(_)) {
        return Verdict::Wait;
    }
    tries.retried += 1;
    if tries.retried > tries.allowed { Verdict::Drop } else { Verdict::Retry }
}

/// Doubles from about a second up to a minute. The jitter keeps a fan-out's steps from coming back at once.
fn backoff(retried: u32) -> Duration {
    Duration::from_secs(1 << retried.min(6)).mul_f64(0.5 + fastrand::f64() / 2.0)
}
