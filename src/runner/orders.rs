//! Carries out what the operator orders from outside.

use std::sync::Weak;

use super::state::Run;
use crate::agents::{AttemptEvent, AttemptHandle, Entry, EntryKind};
use crate::journal::Order;
use crate::system::{keys, lock};
use crate::text::words::ticked;

pub const BY_OPERATOR: &str = "stopped by the operator";

/// Gives the reason to abort the run, if that is the order.
pub(super) fn carry_out(run: &Run, id: usize, order: &Order) -> Option<String> {
    let running = |agent: &str| {
        lock(&run.running).get(agent).and_then(Weak::upgrade).ok_or_else(|| format!("{} isn't running", ticked(agent)))
    };
    let done = match order {
        Order::Steer { agent, text } => running(agent).map(|handle| steer(&handle, text)),
        Order::AbortAgent(agent) => running(agent).map(|handle| handle.abort("the operator aborted it".to_owned())),
        Order::AbortRun => Ok(()),
    };
    run.journal.answer(id, done.err());
    if !matches!(order, Order::AbortRun) {
        return None;
    }
    // A second abort doesn't wait for the providers.
    if run.batches.are_waited_for() && !run.batches.cancel.is_cancelled() {
        run.cancel_batches(BY_OPERATOR);
        return None;
    }
    Some(BY_OPERATOR.to_owned())
}

pub(super) fn steer(handle: &AttemptHandle, text: &str) {
    let text = keys::redact(text.to_owned());
    handle.tell(AttemptEvent::Entry(Entry::new(EntryKind::Queued, &text)));
    handle.steer(text);
}
