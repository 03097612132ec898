//! Has the steps on one model wait their turn, in the order in which they came.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tracing::debug;

use super::headroom::Headroom;
use super::outage::{Outage, PATIENCE, Tries, Verdict};
use super::pacer::{Pacer, Ticket, Wait};
use crate::agents::events::Activity;
use crate::agents::handle::AttemptHandle;
use crate::engine::Fault;
use crate::models::{ErrorKind, Reply};
use crate::system::lock;

/// The first in the queue looks again this often, so that what it says stays true.
const LONGEST_SLEEP: f64 = 1.0;

pub struct Throttle {
    model: String,
    start: Instant,
    queue: tokio::sync::Mutex<()>,
    changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pacer: Pacer,
    headroom: Headroom,
    outage: Outage,
    /// Until something is refused, the pacer only spreads the first requests out, which is worth no word.
    was_refused: bool,
}

/// One request on its way.
pub struct Permit<'a> {
    throttle: &'a Throttle,
    ticket: Option<Ticket>,
    sent: f64,
}

impl Throttle {
    pub fn new(model: &str) -> Self {
        let (queue, changed, state) = Default::default();
        Self { model: model.to_owned(), start: Instant::now(), queue, changed, state }
    }

    pub async fn admit(&self, handle: &AttemptHandle) -> Result<Permit<'_>, Fault> {
        let _first = handle.take_turn(&self.queue).await;
        let mut said = None;
        loop {
            handle.check_budget()?;
            let now = self.now();
            let (until, why) = match self.poll(now) {
                Ok(ticket) => return Ok(Permit { throttle: self, ticket: Some(ticket), sent: now }),
                Err(wait) => wait,
            };
            if let Some(why) = why.filter(|why| said.as_ref() != Some(why)) {
                debug!(wait = until - now, "held back by {why}");
                handle.report(Activity::Waiting(said.insert(why).clone()));
            }
            let _ = timeout(Duration::from_secs_f64((until - now).clamp(0.0, LONGEST_SLEEP)), self.changed.notified())
                .await;
        }
    }

    /// The error is when to ask again, and what is waited for.
    fn poll(&self, now: f64) -> Result<Ticket, (f64, Option<String>)> {
        let (state, model) = (&mut *lock(&self.state), &self.model);
        state.outage.poll(now).map_err(|(until, since)| {
            let minutes = ((since + PATIENCE - now) / 60.0).ceil().max(1.0);
            (until, Some(format!("an outage to end, up to {minutes} min more ({model})")))
        })?;
        let ticket = state.pacer.poll(now).map_err(|wait| match wait {
            Wait::Pause { until } if until - now > 5.0 => {
                (until, Some(format!("the rate limit, {:.0}s more ({model})", until - now)))
            }
            Wait::Pause { until } => (until, Some(format!("the rate limit, which is being found ({model})"))),
            Wait::Rate { until, per_second } => {
                (until, Some(format!("the rate limit, {:.0} a minute ({model})", per_second * 60.0)))
            }
            Wait::Window { until, places } => {
                (until, state.was_refused.then(|| format!("the rate limit, {places} at once ({model})")))
            }
        })?;
        state.outage.sent(now);
        Ok(ticket)
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }
}

impl Permit<'_> {
    pub fn answered(mut self, reply: &Reply) {
        let (now, state) = (self.throttle.now(), &mut *lock(&self.throttle.state));
        let hint = state.headroom.after(reply.usage, now - self.sent, &reply.gauges);
        self.ticket.take().inspect(|&ticket| state.pacer.answered(ticket, hint));
        state.outage.answered(self.sent, now);
    }

    /// For an error that may pass.
    pub fn failed(mut self, kind: ErrorKind, tries: &mut Tries) -> Verdict {
        let (now, state) = (self.throttle.now(), &mut *lock(&self.throttle.state));
        let asked = kind.asked_wait().map(|wait| wait.as_secs_f64());
        if let Some(ticket) = self.ticket.take_if(|_| matches!(kind, ErrorKind::RateLimit(_))) {
            state.pacer.refused(ticket, now, asked);
            state.was_refused = true;
            return state.outage.refused(tries, now, state.pacer.in_flight() > 0);
        }
        state.outage.failed(tries, self.sent, now, matches!(kind, ErrorKind::Unavailable(_)), asked)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.ticket.inspect(|&ticket| lock(&self.throttle.state).pacer.ended(ticket));
        self.throttle.changed.notify_one();
    }
}
