//! The rate that a provider's headers leave room for. A wrong guess corrects itself, since more room allows more.

use crate::engine::Usage;
use crate::models::Gauge;

/// What is left of a limit is spread over this many seconds, or over two replies if those take longer.
const HORIZON: f64 = 5.0;

/// Moving averages over the replies.
#[derive(Debug, Default)]
pub struct Headroom {
    usage: Usage,
    replies: f64,
    seconds: f64,
}

impl Headroom {
    /// Takes a reply that took `seconds`. Gives requests a second, unless every limit is far.
    pub fn after(&mut self, usage: Usage, seconds: f64, gauges: &[Gauge]) -> Option<f64> {
        if self.replies >= 16.0 {
            let Usage { input_tokens, output_tokens, cache_read_tokens, .. } = self.usage;
            self.usage = Usage::of(input_tokens / 2, output_tokens / 2, cache_read_tokens / 2, 0);
            (self.replies, self.seconds) = (self.replies / 2.0, self.seconds / 2.0);
        }
        self.usage += usage;
        (self.replies, self.seconds) = (self.replies + 1.0, self.seconds + seconds);
        let horizon = HORIZON.max(2.0 * self.seconds / self.replies);
        let rate = |gauge: &Gauge| {
            let each = (gauge.measure.of(self.usage) / self.replies).max(1.0);
            let spare = gauge.remaining - (3.0 * each).min(gauge.limit / 10.0);
            (gauge.refill + spare / horizon).max(gauge.refill / 2.0) / each
        };
        gauges.iter().filter(|gauge| gauge.remaining < gauge.limit / 2.0).map(rate).reduce(f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::metering::Measure;

    #[test]
    fn a_limit_on_tokens_is_neared_and_never_passed() {
        let (mut headroom, usage) = (Headroom::default(), Usage::of(900, 100, 0, 0));
        let (mut remaining, mut now) = (60_000.0, 0.0);
        for _ in 0..1000 {
            remaining -= 1000.0;
            assert!(remaining >= 0.0);
            let gauge = Gauge { measure: Measure::Tokens, limit: 60_000.0, remaining, refill: 1000.0 };
            let pause = headroom.after(usage, 0.1, &[gauge]).map_or(0.0, f64::recip);
            (remaining, now) = (remaining + 1000.0 * pause, now + pause);
        }
        assert!(now < 950.0, "{now}");
    }
}
