//! How fast a phase's steps end, and what holds the others back.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::agents::Activity;

/// The pace is that of the last steps. Fewer than the least say too little, as does a shorter time.
const MOST_ENDS: usize = 200;
const LEAST_ENDS: usize = 5;
const LEAST_TIME: Duration = Duration::from_secs(2);
/// A hold is still shown for this long, since under a rate limit one step's wait follows another's.
const AFTERGLOW: Duration = Duration::from_secs(2);
/// A log gets a line on each new cause, and then this often.
const BETWEEN_LINES: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Pace {
    ends: VecDeque<Instant>,
    hold: Option<Hold>,
    is_batched: bool,
    /// When the log last got a line, and how that began.
    told: Option<(Instant, String)>,
}

struct Hold {
    what: String,
    /// The index of the step that waits, and when it has ceased to.
    step: usize,
    ended: Option<Instant>,
}

impl Pace {
    /// Gives whether a log should have a line on the hold now.
    pub fn observe(&mut self, step: usize, activity: &Activity) -> bool {
        self.is_batched |= *activity == Activity::Batched;
        let Activity::Waiting(what) = activity else {
            self.end_hold(step);
            return false;
        };
        self.hold = Some(Hold { what: what.clone(), step, ended: None });
        let cause = what.split(',').next().unwrap_or_default();
        let is_due = |(time, told): &(Instant, String)| told != cause || time.elapsed() > BETWEEN_LINES;
        let is_news = self.told.as_ref().is_none_or(is_due);
        if is_news {
            self.told = Some((Instant::now(), cause.to_owned()));
        }
        is_news
    }

    pub fn end_step(&mut self, step: usize) {
        self.end_hold(step);
        self.ends.push_back(Instant::now());
        if self.ends.len() > MOST_ENDS && self.ends[0].elapsed() > LEAST_TIME * 5 {
            self.ends.pop_front();
        }
    }

    pub fn hold(&self) -> Option<&str> {
        self.hold.as_ref().filter(|hold| hold.ended.is_none_or(|it| it.elapsed() < AFTERGLOW)).map(|hold| &*hold.what)
    }

    /// `None` while nothing ends, as in an outage, and for batches, which keep no pace.
    pub fn time_for(&self, steps: usize) -> Option<Duration> {
        let (first, last) = (*self.ends.front()?, *self.ends.back()?);
        let is_steady = self.ends.len() >= LEAST_ENDS && last - first >= LEAST_TIME && last.elapsed() < last - first;
        (is_steady && !self.is_batched).then(|| first.elapsed().mul_f64(steps as f64 / (self.ends.len() - 1) as f64))
    }

    fn end_hold(&mut self, step: usize) {
        if let Some(hold) = self.hold.as_mut().filter(|hold| hold.step == step) {
            hold.ended.get_or_insert_with(Instant::now);
        }
    }
}
