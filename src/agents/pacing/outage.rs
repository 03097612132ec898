//! Tells a provider's outage, which is waited out, from a request that fails by itself. It does no I/O, and times are in
//! seconds.

use anyhow::Result;

/// How long a provider may answer nothing before the run is aborted.
pub const PATIENCE: f64 = 600.0;
/// The same for one that has only ever refused for its rate. Most limits count by the minute.
const FIRST_PATIENCE: f64 = 70.0;
/// So many steps that fail together make an outage, whatever the error.
const FAILING_STEPS: usize = 3;

#[derive(Debug, Default)]
pub struct Outage {
    /// When the newest request that was answered was sent, and when its answer came.
    last_answer: Option<(f64, f64)>,
    /// The first failure or refusal since the last answer.
    since: Option<f64>,
    failing_steps: usize,
    /// Set while it is down. One request at a time then finds out whether it is back.
    next_probe: Option<f64>,
}

/// One request's failures so far.
#[derive(Debug)]
pub struct Tries {
    pub allowed: u32,
    pub retried: u32,
    /// Whether the step would rather wait than be dropped.
    waits: bool,
    /// When it first failed, and `Outage::since` at its last failure.
    first_failure: Option<f64>,
    counted_in: Option<f64>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Send it again after a pause of its own. That uses up a try.
    Retry,
    /// Send it again when its turn comes.
    Wait,
    Drop,
    /// The provider has answered nothing for this long.
    Abort(f64),
}

impl Tries {
    /// A step with a model to fall back on doesn't wait for an outage to end.
    pub fn new(allowed: u32, has_fallback: bool) -> Self {
        Self { allowed, retried: 0, waits: allowed > 0 && !has_fallback, first_failure: None, counted_in: None }
    }
}

impl Outage {
    /// The error is when to ask again, and since when it has been down.
    pub fn poll(&self, now: f64) -> Result<(), (f64, f64)> {
        self.next_probe.filter(|&time| now < time).zip(self.since).map_or(Ok(()), Err)
    }

    pub fn sent(&mut self, now: f64) {
        self.next_probe = self.next_probe.map(|_| now + self.gap(now));
    }

    pub fn answered(&mut self, sent: f64, now: f64) {
        let last_answer = self.last_answer.filter(|&(newest, _)| newest > sent).or(Some((sent, now)));
        *self = Self { last_answer, ..Self::default() };
    }

    /// For a rate limit. With others in flight, the provider is at work.
    pub fn refused(&mut self, tries: &Tries, now: f64, has_others: bool) -> Verdict {
        let silent = now - *self.since.get_or_insert(now);
        match self.last_answer {
            _ if has_others => Verdict::Wait,
            None if tries.allowed == 0 => Verdict::Drop,
            _ if silent < self.last_answer.map_or(FIRST_PATIENCE, |_| PATIENCE) => Verdict::Wait,
            _ => Verdict::Abort(silent),
        }
    }

    /// `is_unavailable` if the error says that the server is at fault. `asked` is the wait that it asks for.
    pub fn failed(
        &mut self,
        tries: &mut Tries,
        sent: f64,
        now: f64,
        is_unavailable: bool,
        asked: Option<f64>,
    ) -> Verdict {
        let since = *self.since.get_or_insert(now);
        self.failing_steps += usize::from(tries.counted_in.replace(since) != Some(since));
        let first_failure = *tries.first_failure.get_or_insert(now);
        if tries.retried < tries.allowed && !(tries.waits && self.next_probe.is_some()) {
            tries.retried += 1;
            return Verdict::Retry;
        }
        // Another request has been answered between two of its failures.
        let is_own_fault = self.last_answer.is_none_or(|(other_sent, came)| first_failure < other_sent && came < sent);
        let is_outage =
            self.next_probe.is_some() || !is_own_fault && (is_unavailable || self.failing_steps >= FAILING_STEPS);
        if !tries.waits || !is_outage {
            return Verdict::Drop;
        }
        if now - since >= PATIENCE {
            return Verdict::Abort(now - since);
        }
        (tries.retried, tries.first_failure) = (0, None);
        self.next_probe = Some(self.next_probe.unwrap_or(now + self.gap(now)).max(now + asked.unwrap_or(0.0)));
        Verdict::Wait
    }

    fn gap(&self, now: f64) -> f64 {
        ((now - self.since.unwrap_or(now)) / 10.0).clamp(1.0, 15.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails one request until the verdict isn't to send it again. Gives that, the time, and the number of requests.
    fn fail(
        outage: &mut Outage,
        is_unavailable: bool,
        mut meanwhile: impl FnMut(&mut Outage, f64),
    ) -> (Verdict, f64, usize) {
        let (mut tries, mut now) = (Tries::new(4, false), 10.0);
        for requests in 1.. {
            now = outage.poll(now).err().map_or(now, |(until, _)| until);
            outage.sent(now);
            match outage.failed(&mut tries, now, now + 0.1, is_unavailable, None) {
                Verdict::Retry | Verdict::Wait => meanwhile(outage, now),
                verdict => return (verdict, now, requests),
            }
            now += 1.0;
        }
        unreachable!()
    }

    fn answering() -> Outage {
        let mut outage = Outage::default();
        outage.answered(0.0, 1.0);
        outage
    }

    #[test]
    fn an_outage_is_waited_out_for_ten_minutes_with_few_requests() {
        let (verdict, time, requests) = fail(&mut answering(), true, |_, _| {});
        assert!(
            matches!(verdict, Verdict::Abort(_)) && (610.0..630.0).contains(&time) && requests < 80,
            "{time} {requests}"
        );
    }

    #[test]
    fn a_request_is_dropped_if_the_provider_has_never_answered_or_answers_others() {
        assert_eq!(fail(&mut Outage::default(), true, |_, _| {}), (Verdict::Drop, 14.0, 5));
        assert_eq!(
            fail(&mut answering(), true, |outage, now| outage.answered(now + 0.2, now + 0.3)),
            (Verdict::Drop, 14.0, 5)
        );
    }

    #[test]
    fn a_plain_error_is_an_outage_only_if_several_steps_meet_it() {
        assert_eq!(fail(&mut answering(), false, |_, _| {}).0, Verdict::Drop);
        let another_step =
            |outage: &mut Outage, now| _ = outage.failed(&mut Tries::new(4, false), now, now, false, None);
        assert!(matches!(fail(&mut answering(), false, another_step).0, Verdict::Abort(_)));
    }

    #[test]
    fn a_rate_limit_drops_nothing() {
        let tries = Tries::new(4, false);
        for (mut outage, patience) in [(Outage::default(), FIRST_PATIENCE), (answering(), PATIENCE)] {
            let verdicts = [(0.0, false), (patience - 1.0, false), (patience, true), (patience, false)];
            let verdicts = verdicts.map(|(now, has_others)| outage.refused(&tries, now, has_others));
            assert_eq!(verdicts, [Verdict::Wait, Verdict::Wait, Verdict::Wait, Verdict::Abort(patience)]);
        }
    }
}
