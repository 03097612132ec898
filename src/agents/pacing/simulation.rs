//! The pacer against providers with each kind of limit, on a simulated clock.

use std::collections::VecDeque;

use super::pacer::{Pacer, Ticket, Wait};

#[derive(Clone, Copy, Debug)]
enum Limit {
    /// Requests a second, and how many seconds' worth may come at once.
    Bucket(f64, f64),
    /// So many requests in each stretch of so many seconds, or in the last such stretch.
    Fixed(usize, f64),
    Sliding(usize, f64),
    InFlight(usize),
    /// This share is refused, at any rate.
    Random(f64),
}

struct Provider {
    limit: Limit,
    level: f64,
    filled: f64,
    taken: VecDeque<f64>,
    in_flight: usize,
    random: fastrand::Rng,
}

enum Event {
    Arrives(Ticket),
    Leaves(Ticket),
    Answered(Ticket),
    Refused(Ticket, f64),
}

impl Provider {
    /// Of the network, one way. So requests overtake each other, and the two sides count differently.
    fn delay(&mut self) -> f64 {
        0.001 + 0.02 * self.random.f64().powi(4)
    }

    /// The error is how long to wait.
    fn take(&mut self, now: f64) -> Result<(), f64> {
        let wait = match self.limit {
            Limit::Bucket(rate, seconds) => {
                self.level = (self.level + (now - self.filled) * rate).min((rate * seconds).max(1.0));
                self.filled = now;
                (self.level < 1.0).then(|| (1.0 - self.level) / rate)
            }
            Limit::Fixed(count, seconds) => {
                self.taken.retain(|time| (time / seconds).floor() == (now / seconds).floor());
                (self.taken.len() >= count).then(|| seconds - now % seconds)
            }
            Limit::Sliding(count, seconds) => {
                self.taken.retain(|time| now - time < seconds);
                (self.taken.len() >= count).then(|| self.taken[0] + seconds - now)
            }
            Limit::InFlight(places) => (self.in_flight >= places).then_some(1.0),
            Limit::Random(share) => (self.random.f64() < share).then_some(1.0),
        };
        wait.map_or(Ok(()), Err)?;
        (self.level, self.in_flight) = (self.level - 1.0, self.in_flight + 1);
        self.taken.push_back(now);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
struct Case {
    limit: Limit,
    steps: usize,
    concurrency: usize,
    /// Of a reply, give or take a twentieth.
    seconds: f64,
    has_retry_after: bool,
}

impl Case {
    /// Gives the share of the ideal speed, and the share of requests that were refused.
    fn run(self, seed: u64) -> (f64, f64) {
        let random = fastrand::Rng::with_seed(seed);
        let mut provider =
            Provider { limit: self.limit, level: f64::MAX, filled: 0.0, taken: VecDeque::new(), in_flight: 0, random };
        let (mut pacer, mut now, mut done, mut refused) = (Pacer::default(), 0.0, 0, 0);
        let (mut events, mut sent): (Vec<(f64, Event)>, usize) = (Vec::new(), 0);
        while done < self.steps {
            let mut wake = f64::MAX;
            while sent < self.concurrency.min(self.steps - done) && wake == f64::MAX {
                match pacer.poll(now) {
                    Ok(ticket) => {
                        sent += 1;
                        events.push((now + provider.delay(), Event::Arrives(ticket)));
                    }
                    Err(Wait::Pause { until } | Wait::Rate { until, .. } | Wait::Window { until, .. }) => wake = until,
                }
            }
            events.sort_by(|a, b| b.0.total_cmp(&a.0));
            let Some((time, event)) = events.pop_if(|(time, _)| *time <= wake) else {
                now = wake;
                continue;
            };
            now = time;
            match event {
                Event::Arrives(ticket) => events.push(match provider.take(now) {
                    Ok(()) => (now + self.seconds * (0.95 + 0.1 * provider.random.f64()), Event::Leaves(ticket)),
                    Err(wait) => (now + provider.delay(), Event::Refused(ticket, wait)),
                }),
                Event::Leaves(ticket) => {
                    provider.in_flight -= 1;
                    events.push((now + provider.delay(), Event::Answered(ticket)));
                }
                Event::Answered(ticket) => {
                    (done, sent) = (done + 1, sent - 1);
                    pacer.answered(ticket, None);
                }
                Event::Refused(ticket, wait) => {
                    (refused, sent) = (refused + 1, sent - 1);
                    pacer.refused(ticket, now, self.has_retry_after.then(|| wait.ceil()));
                }
            }
        }
        (self.ideal_seconds() / now, refused as f64 / (refused + done) as f64)
    }

    fn ideal_seconds(self) -> f64 {
        let steps = self.steps as f64;
        let by_limit = match self.limit {
            Limit::Bucket(rate, seconds) => steps / rate - seconds,
            Limit::Fixed(count, seconds) | Limit::Sliding(count, seconds) => (steps / count as f64 - 1.0) * seconds,
            Limit::InFlight(places) => (steps / places as f64 - 1.0) * self.seconds,
            Limit::Random(_) => 0.0,
        };
        (by_limit + self.seconds).max(steps / self.concurrency as f64 * self.seconds)
    }
}

#[test]
fn a_limit_is_found_and_kept_with_few_refusals() {
    let cases = [
        (Limit::Bucket(20.0, 1.0), 2000, 64, 0.1),
        (Limit::Bucket(20.0, 1.0), 2000, 64, 2.0),
        (Limit::Bucket(2.0, 1.0), 300, 8, 0.1),
        (Limit::Bucket(2.0, 1.0), 300, 64, 0.1),
        (Limit::Bucket(16.0, 60.0), 3000, 64, 1.0),
        (Limit::Bucket(200.0, 1.0), 10_000, 256, 0.5),
        (Limit::InFlight(1), 300, 8, 0.3),
        (Limit::InFlight(4), 600, 32, 0.5),
        (Limit::InFlight(5), 300, 16, 10.0),
    ];
    check(&cases, 0.9, 0.1);
}

#[test]
fn a_limit_that_counts_in_stretches_is_nearly_reached() {
    let cases = [
        (Limit::Fixed(20, 1.0), 2000, 64, 0.1),
        (Limit::Fixed(60, 60.0), 1200, 16, 1.0),
        (Limit::Sliding(20, 1.0), 2000, 64, 0.1),
        (Limit::Sliding(60, 60.0), 1200, 16, 1.0),
    ];
    check(&cases, 0.8, 0.15);
}

#[test]
fn refusals_that_come_at_any_rate_dont_slow_a_run_to_a_crawl() {
    check(&[(Limit::Random(0.02), 2000, 32, 3.0), (Limit::Random(0.1), 2000, 8, 3.0)], 0.5, 0.15);
}

fn check(cases: &[(Limit, usize, usize, f64)], least_speed: f64, most_refused: f64) {
    for &(limit, steps, concurrency, seconds) in cases {
        for (seed, has_retry_after) in (0..3).flat_map(|seed| [(seed, false), (seed, true)]) {
            let case = Case { limit, steps, concurrency, seconds, has_retry_after };
            let (speed, refused) = case.run(seed);
            assert!(
                speed >= least_speed && refused < most_refused,
                "{case:?}: {speed:.2} of the speed, {refused:.2} refused"
            );
        }
    }
}
