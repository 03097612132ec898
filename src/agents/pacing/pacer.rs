//! Finds how fast a model takes requests, from its refusals and its headers. It does no I/O, and times are in seconds.
//!
//! A refusal doesn't say which limit was met. One that comes with as many requests in flight as the one before it is
//! taken for a limit on those, and any other for a limit on the rate. Both are then doubted again, ever more slowly.

use super::rate::Rate;

/// The longest pause that the provider hasn't asked for.
const LONGEST_BACKOFF: f64 = 15.0;
/// The window doubles this often while nothing is refused, so that a wide fan-out isn't refused all at once.
const RAMP: f64 = 0.1;
const FIRST_PLACES: usize = 16;

#[derive(Debug, Default)]
pub struct Pacer {
    in_flight: usize,
    /// Nothing is sent before this. It is the end of a pause of this length.
    held_until: f64,
    pause: f64,
    /// The earliest time that the rate allows.
    due: f64,
    /// Requests a second, as the headers allow them.
    hint: Option<f64>,
    rate: Rate,
    window: Window,
    /// Counts the times that it backed off. Requests that were sent together are refused together, and count once.
    round: u32,
    /// What the refusal that began this round points to, and whether it gave a measurement.
    cause: Cause,
    has_ended_stretch: bool,
    /// How many of those times came with nothing taken between them.
    streak: u32,
    /// How many requests were sent in this round.
    sent: u32,
}

/// The right to send one request. It goes back through `answered`, `refused` or `ended`.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    round: u32,
    /// How many were in flight when it was sent.
    others: usize,
    /// How many were sent before it in its round.
    number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// The provider has just refused a request.
    Pause {
        until: f64,
    },
    Rate {
        until: f64,
        per_second: f64,
    },
    /// A reply may end it sooner.
    Window {
        until: f64,
        places: usize,
    },
}

/// Which limit a refusal points to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Cause {
    #[default]
    Unknown,
    Rate,
    Window,
}

#[derive(Debug)]
struct Window {
    places: usize,
    /// How many were in flight at the last refusal, and how many refusals in a row have agreed with that.
    known: usize,
    agreed: u32,
    /// When it may grow, and by how much.
    grows_at: f64,
    step: usize,
    /// When the last refusal came, and when the last request was sent.
    since: f64,
    last_sent: f64,
    /// Whether a windowful was taken before the last refusal.
    was_rare: bool,
}

impl Pacer {
    pub fn poll(&mut self, now: f64) -> Result<Ticket, Wait> {
        if now < self.held_until {
            return Err(Wait::Pause { until: self.held_until });
        }
        let rate = self.found_rate(now).into_iter().chain(self.hint).reduce(f64::min);
        if let Some(per_second) = rate.filter(|_| now < self.due) {
            return Err(Wait::Rate { until: self.due, per_second });
        }
        self.window.admit(self.in_flight, self.sent, now)?;
        // A timer that fires late doesn't lower the rate.
        self.due = rate.map_or(now, |rate| if now - self.due < 0.02 { self.due } else { now } + 1.0 / rate);
        let ticket = Ticket { round: self.round, others: self.in_flight, number: self.sent };
        (self.in_flight, self.sent, self.rate.taken) = (self.in_flight + 1, self.sent + 1, self.rate.taken + 1.0);
        Ok(ticket)
    }

    /// `hint` is the rate that the reply's headers allow, if they show a limit to be near.
    pub fn answered(&mut self, ticket: Ticket, hint: Option<f64>) {
        self.ended(ticket);
        self.hint = hint;
    }

    /// `asked` is the wait that the provider asks for.
    pub fn refused(&mut self, ticket: Ticket, now: f64, asked: Option<f64>) {
        self.ended(ticket);
        if ticket.round == self.round {
            let rate = self.found_rate(now);
            self.streak = if ticket.number > 0 { 1 } else { self.streak + 1 };
            (self.round, self.sent) = (self.round + 1, 0);
            self.cause = self.window.refused(ticket.others.max(self.in_flight), rate.is_none(), ticket.number, now);
            self.has_ended_stretch = match (self.cause, rate) {
                (Cause::Window, _) => false,
                (Cause::Unknown, None) => {
                    self.rate.start_stretch(now);
                    false
                }
                _ => self.rate.refused(now, rate),
            };
        } else {
            if self.has_ended_stretch {
                self.rate.take_back();
            }
            if self.cause == Cause::Unknown {
                self.window.shrink_to(self.in_flight);
            }
        }
        let backoff = self.rate.base().map_or(0.5, |rate| (1.0 / rate).min(1.0)) * doubled(self.streak - 1);
        // A wait that was asked for and didn't help is no longer believed to be enough.
        let pause = match (asked, backoff.min(LONGEST_BACKOFF)) {
            (Some(asked), _) if self.streak == 1 => asked,
            (asked, backoff) => backoff.max(asked.unwrap_or(0.0)),
        };
        if self.cause != Cause::Window && now + pause > self.held_until {
            (self.held_until, self.pause, self.window.grows_at) = (now + pause, pause, now + pause + 2.0 * RAMP);
        }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn ended(&mut self, _: Ticket) {
        self.in_flight -= 1;
    }

    /// A refusal costs a request and a pause, so the next is risked only once both are small beside the work done.
    fn found_rate(&self, now: f64) -> Option<f64> {
        let by_time = (now - self.held_until).max(0.0) / (8.0 * self.pause).clamp(0.5, 20.0);
        let progress = (self.rate.taken.max(0.0) / 12.0).min(by_time) / f64::from(self.rate.measurements.min(4) + 1);
        Some(self.rate.base()? * (0.3 * progress * progress).min(30.0).exp2())
    }
}

impl Default for Window {
    fn default() -> Self {
        Self {
            places: 0,
            known: 0,
            agreed: 0,
            grows_at: 0.0,
            step: FIRST_PLACES,
            since: 0.0,
            last_sent: 0.0,
            was_rare: false,
        }
    }
}

impl Window {
    /// `sent` counts from the last refusal.
    fn admit(&mut self, in_flight: usize, sent: u32, now: f64) -> Result<(), Wait> {
        if in_flight >= self.places {
            self.grow(in_flight, sent, now)?;
        }
        self.last_sent = now;
        Ok(())
    }

    fn grow(&mut self, in_flight: usize, sent: u32, now: f64) -> Result<(), Wait> {
        let until = match self.agreed {
            0 => self.grows_at,
            agreed if f64::from(sent) < 8.0 * doubled(agreed.min(4)) => now + 3600.0,
            // Right after other requests, a limit on the rate would refuse it too.
            _ => self.grows_at.max(self.last_sent + 0.8 * (self.last_sent - self.since) / f64::from(sent)),
        };
        if now < until {
            return Err(Wait::Window { until, places: self.places });
        }
        self.places = in_flight + self.step;
        (self.step, self.grows_at) = (self.places - self.known, now + if self.known == 0 { RAMP } else { 2.0 * RAMP });
        Ok(())
    }

    fn refused(&mut self, others: usize, has_no_rate: bool, taken: u32, now: f64) -> Cause {
        // The provider's count is a little ahead or behind. Refusals that come often are for something else, though.
        let is_rare = taken as usize >= self.known;
        let was_rare = std::mem::replace(&mut self.was_rare, is_rare) && self.agreed > 0;
        let slack = if has_no_rate && (is_rare || was_rare) { self.known / 5 } else { 0 };
        let agrees = self.known > 0 && (self.known - slack..=self.known + slack).contains(&others);
        self.since = now;
        if !agrees && others < self.known.max(1) {
            (self.places, self.agreed, self.step) = (self.known.max(1), 0, 1);
            return Cause::Rate;
        }
        self.agreed = if agrees { self.agreed + 1 } else { 0 };
        (self.places, self.known, self.step) = (others, others, 1);
        if self.agreed > 0 { Cause::Window } else { Cause::Unknown }
    }

    /// Of requests that were sent together, the provider has taken no more than are left.
    fn shrink_to(&mut self, left: usize) {
        (self.places, self.known) = (left.max(1), left);
    }
}

fn doubled(times: u32) -> f64 {
    f64::from(1 << times.min(16))
}
