//! Measures a limit on the rate, from how many requests a provider takes between two refusals.

#[derive(Debug, Default)]
pub(super) struct Rate {
    /// When the last refusal came, and how many requests were sent since.
    since: Option<f64>,
    pub taken: f64,
    last: Option<Stretch>,
    /// The share of recent stretches that took next to nothing.
    short_share: f64,
    /// The best rate that was kept up lately.
    best: f64,
    /// How often it was measured well.
    pub measurements: u32,
}

/// The time between two refusals. In it a provider takes what its limit allows, or less if room went unused.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    seconds: f64,
    taken: f64,
    /// The rate at which it ended.
    failed: Option<f64>,
}

impl Rate {
    /// Requests a second, as the last refusal left them.
    pub fn base(&self) -> Option<f64> {
        let stretch = self.last?;
        let (measured, cut) = (stretch.rate(), if stretch.taken < 8.0 { 0.85 } else { 0.95 });
        let lowered = stretch.failed.map_or(0.0, |rate| cut * rate.min(2.0 * measured.max(self.best)));
        // Some refusals come at any rate, and those must not slow a run to a crawl.
        Some(measured.max(lowered).max(0.5 * self.best))
    }

    /// Gives whether that ended a stretch. `failed` is the rate at which the refusal came.
    pub fn refused(&mut self, now: f64, failed: Option<f64>) -> bool {
        let since = *self.since.get_or_insert(now);
        let taken = std::mem::take(&mut self.taken) - 1.0;
        if taken < 1.0 || since == now {
            return false;
        }
        if let Some(last) = self.last {
            self.short_share += (f64::from(last.taken < 3.0) - self.short_share) / 8.0;
            self.best = last.rate().max(self.best * if self.short_share > 0.55 { 0.7 } else { 1.0 });
            // Refusals far below the best rate show that the limit isn't known after all.
            self.measurements =
                if last.rate() < 0.6 * self.best { 0 } else { self.measurements + u32::from(last.taken >= 4.0) };
        }
        (self.since, self.last) = (Some(now), Some(Stretch { seconds: now - since, taken, failed }));
        true
    }

    /// Another request of the last stretch was refused.
    pub fn take_back(&mut self) {
        if let Some(stretch) = &mut self.last {
            stretch.taken -= 1.0;
        }
    }

    pub fn start_stretch(&mut self, now: f64) {
        (self.since, self.taken) = (Some(now), 0.0);
    }
}

impl Stretch {
    fn rate(self) -> f64 {
        (self.taken.max(1.0) / self.seconds).min(self.failed.unwrap_or(f64::MAX))
    }
}
