//! What a run has used and what its requests on their way may still use, against its limits. It does no I/O.
//!
//! A request may start while those two together are below each limit, so a run ends at most one reply above it.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Usage;
use crate::plan::PhaseId;
use crate::project::{Caps, Prices};

/// About the most that a model writes. A reply is taken to have this at first, and less with each reply that is seen.
const UNKNOWN_OUTPUT: f64 = 128_000.0;
/// Or else the longest so far, times a margin that falls from the first of these to the second.
const MARGINS: (f64, f64) = (60.0, 2.0);
/// Items may be sorted by size, so no number of short replies rules this many out.
const LEAST_OUTPUT: f64 = 8192.0;
/// A batch has all its replies at once, and each further round may take a day. So its margin starts lower, with no least.
const BATCH_MARGINS: (f64, f64) = (8.0, 2.0);
/// Claude's tokens are the shortest, at 2.5 bytes.
const LEAST_TOKENS_A_BYTE: f64 = 0.4;

/// A phase and a model.
pub type Spender = (PhaseId, String);

pub(super) struct Ledger {
    limits: Caps,
    pub prices: Prices,
    spenders: BTreeMap<Spender, Figures>,
}

/// The room that one request holds.
pub struct Reservation {
    pub spender: Spender,
    number: u64,
    bytes: usize,
}

#[derive(Default)]
struct Figures {
    used: Usage,
    /// A guess at the replies that broke off, which the provider may bill.
    assumed: Usage,
    is_batched: bool,
    /// The requests on their way, by their numbers, and their bytes.
    open: BTreeSet<u64>,
    bytes: usize,
    sent: u64,
    /// What this invocation's replies have shown.
    replies: u64,
    longest_output: u64,
    tokens_a_byte: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Limit {
    Tokens(u64),
    Cost(f64),
}

impl Ledger {
    pub fn new(limits: Caps, prices: Prices) -> Self {
        Self { limits, prices, spenders: BTreeMap::new() }
    }

    pub fn has_limits(&self) -> bool {
        self.limits != Caps::default()
    }

    /// The limit that what was used has reached.
    pub fn reached(&self) -> Option<Limit> {
        self.limit_reached_with(|_, _| Usage::default())
    }

    /// The limit that the requests on their way may reach.
    pub fn taken(&self) -> Option<Limit> {
        self.limit_reached_with(|model, figures| {
            let requests = figures.open.len() as u64;
            // Short replies come first, so only those count that no earlier request is still waited for.
            let seen = figures.open.first().map_or(0, |&first| first.min(figures.replies));
            let (seen, (first, last)) = (seen as f64 + 1.0, if figures.is_batched { BATCH_MARGINS } else { MARGINS });
            let least = if figures.is_batched {
                UNKNOWN_OUTPUT / seen.powi(3)
            } else {
                LEAST_OUTPUT.max(UNKNOWN_OUTPUT / seen.powf(1.5))
            };
            let each = least.max(figures.longest_output as f64 * (last + (first - last) / seen));
            let output = (each * requests as f64) as u64;
            let input = (figures.bytes as f64 * figures.tokens_a_byte.max(LEAST_TOKENS_A_BYTE)) as u64;
            // A cache may miss at any time, and writing to it costs most.
            let usage = Usage::of(input, output, 0, input);
            let long = self
                .prices
                .0
                .get(model)
                .map(|price| price.for_input(input / requests.max(1)).of(usage) - price.of(usage));
            Usage { extra_nanodollars: (long.unwrap_or(0.0) * 1e9) as i64, ..usage }
        })
    }

    pub fn reserve(&mut self, spender: Spender, bytes: usize, is_batched: bool) -> Reservation {
        let figures = self.spenders.entry(spender.clone()).or_default();
        let number = figures.sent;
        figures.is_batched = is_batched;
        figures.open.insert(number);
        (figures.sent, figures.bytes) = (number + 1, figures.bytes + bytes);
        Reservation { spender, number, bytes }
    }

    /// The request has ended, and has used this.
    pub fn release(&mut self, Reservation { spender, number, bytes }: Reservation, usage: Usage) {
        let figures = self.spenders.entry(spender).or_default();
        figures.open.remove(&number);
        figures.bytes -= bytes;
        if usage.total() > 0 {
            figures.replies += 1;
            figures.longest_output = figures.longest_output.max(usage.output_tokens);
            figures.tokens_a_byte = figures.tokens_a_byte.max(usage.input_tokens as f64 / bytes.max(1) as f64);
        }
    }

    /// What a request has used whose reply broke off.
    pub fn estimate(&self, Reservation { spender, bytes, .. }: &Reservation) -> Usage {
        let figures = &self.spenders[spender];
        let tokens_a_byte = if figures.replies > 0 { figures.tokens_a_byte } else { LEAST_TOKENS_A_BYTE };
        Usage::of((*bytes as f64 * tokens_a_byte) as u64, figures.longest_output, 0, 0)
    }

    pub fn assume_billed(&mut self, spender: Spender, usage: Usage) {
        self.spenders.entry(spender).or_default().assumed += usage;
    }

    pub fn spend(&mut self, spender: Spender, usage: Usage) {
        self.spenders.entry(spender).or_default().used += usage;
    }

    pub fn used(&self) -> BTreeMap<Spender, Usage> {
        self.spenders.iter().map(|(spender, figures)| (spender.clone(), figures.used)).collect()
    }

    fn limit_reached_with(&self, more: impl Fn(&str, &Figures) -> Usage) -> Option<Limit> {
        // Sums of binary fractions may fall just short of a limit that was reached.
        let (mut tokens, mut cost) = (0_u64, 1e-12);
        for ((_, model), figures) in self.spenders.iter().filter(|_| self.has_limits()) {
            let usage: Usage = [figures.used, figures.assumed, more(model, figures)].into_iter().sum();
            tokens = tokens.saturating_add(usage.total());
            cost += self.prices.cost_of_counted(model, usage).unwrap_or(0.0);
        }
        let by_cost = self.limits.cost.filter(|&limit| cost >= limit).map(Limit::Cost);
        self.limits.tokens.filter(|&limit| tokens >= limit).map(Limit::Tokens).or(by_cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Price;

    /// Replies take as long as their output. Gives what was spent, the dearest reply, and the most requests at once.
    fn simulate(limit: f64, concurrency: usize, mut output: impl FnMut() -> u64) -> (f64, f64, usize) {
        let (price, spender) = (Price { input: 2.0, output: 10.0, ..Price::default() }, (PhaseId(0), "m".to_owned()));
        let mut ledger =
            Ledger::new(Caps { tokens: None, cost: Some(limit) }, Prices([("m".to_owned(), price)].into()));
        let (mut flying, mut now, mut dearest, mut widest) = (Vec::new(), 0, 0.0_f64, 0);
        loop {
            while flying.len() < concurrency && ledger.taken().is_none() {
                let tokens = output();
                flying.push((
                    now + tokens,
                    Usage::of(5000, tokens, 0, 0),
                    ledger.reserve(spender.clone(), 20_000, false),
                ));
            }
            widest = widest.max(flying.len());
            flying.sort_by_key(|&(end, ..)| std::cmp::Reverse(end));
            let Some((end, usage, reservation)) = flying.pop() else {
                return (price.of(ledger.used()[&spender]), dearest, widest);
            };
            (now, dearest) = (end, dearest.max(price.of(usage)));
            ledger.release(reservation, usage);
            ledger.spend(spender.clone(), usage);
        }
    }

    #[test]
    fn a_limit_is_reached_and_passed_by_one_reply_at_most() {
        for (seed, concurrency) in (0..20).flat_map(|seed| [8, 64, 500].map(|it| (seed, it))) {
            let mut random = fastrand::Rng::with_seed(seed);
            for limit in [1.0, 20.0] {
                let (spent, dearest, _) = simulate(limit, concurrency, || 20 << random.u32(0..10));
                assert!((limit - 1e-9..=limit + dearest).contains(&spent), "{seed} {concurrency}: {spent} of {limit}");
            }
        }
    }

    #[test]
    fn long_replies_after_many_short_ones_dont_pass_it() {
        let mut outputs = std::iter::repeat_n(50, 40).chain(std::iter::repeat(8000));
        let (spent, dearest, _) = simulate(1.0, 64, || outputs.next().unwrap());
        assert!(spent <= 1.0 + dearest, "{spent}");
    }

    #[test]
    fn a_limit_that_is_far_holds_nothing_back() {
        assert_eq!(simulate(60.0, 500, || 100).2, 500);
    }
}
