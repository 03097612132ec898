//! When a request may be sent. `pacer`, `headroom` and `outage` decide, with no I/O, and `throttle` has steps wait on them.

mod headroom;
mod outage;
mod pacer;
mod rate;
#[cfg(test)]
mod simulation;
mod throttle;
mod warm_up;

pub(super) use outage::{Tries, Verdict};
pub(super) use throttle::Throttle;
pub(super) use warm_up::{Lead, WarmUp};
