//! Has requests wait until the run's limits have room for them, and says why once they never will.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tokio::sync::Notify;

use super::ledger::{Ledger, Limit, Reservation, Spender};
use crate::agents::{Activity, AttemptHandle};
use crate::engine::{Spending, Usage};
use crate::plan::Plan;
use crate::project::{Caps, RunOptions};
use crate::system::lock;

pub struct Budget {
    /// Those of the settings.
    caps: Caps,
    /// Requests get their room in the order in which they asked.
    queue: tokio::sync::Mutex<()>,
    changed: Notify,
    state: Mutex<State>,
}

struct State {
    ledger: Ledger,
    /// Set once a request was wanted and not allowed. A run whose last reply reaches a limit has still finished.
    refusal: Option<String>,
    is_unmetered: bool,
}

impl Budget {
    pub fn new(options: &RunOptions, used: BTreeMap<Spender, Usage>, broken_replies: Vec<(Spender, Usage)>) -> Self {
        let mut ledger = Ledger::new(options.caps(), options.prices.clone());
        for (spender, usage) in used {
            ledger.spend(spender, usage);
        }
        for (spender, usage) in broken_replies {
            ledger.assume_billed(spender, usage);
        }
        let state = Mutex::new(State { ledger, refusal: None, is_unmetered: false });
        Self { caps: options.caps_of_settings, queue: tokio::sync::Mutex::default(), changed: Notify::new(), state }
    }

    pub async fn reserve(
        &self,
        spender: Spender,
        bytes: usize,
        is_batched: bool,
        handle: &AttemptHandle,
    ) -> Result<Reservation, String> {
        let _first = handle.take_turn(&self.queue).await;
        let mut has_said = false;
        loop {
            self.admit()?;
            let taken = lock(&self.state).ledger.taken();
            let Some(limit) = taken else { return Ok(self.reserve_now(spender, bytes, is_batched)) };
            if !std::mem::replace(&mut has_said, true) {
                handle.report(Activity::Waiting(format!("room under {}", self.name(limit))));
            }
            self.changed.notified().await;
        }
    }

    /// For a request that is sent already.
    pub fn reserve_now(&self, spender: Spender, bytes: usize, is_batched: bool) -> Reservation {
        lock(&self.state).ledger.reserve(spender, bytes, is_batched)
    }

    /// Its reply broke off, and it keeps its room to be sent again. Gives what it is taken to have used.
    pub fn assume_billed(&self, reservation: &Reservation) -> Usage {
        let ledger = &mut lock(&self.state).ledger;
        let usage = ledger.estimate(reservation);
        ledger.assume_billed(reservation.spender.clone(), usage);
        usage
    }

    pub fn spend(&self, spender: Spender, usage: Usage, reservation: Option<Reservation>) {
        let ledger = &mut lock(&self.state).ledger;
        ledger.spend(spender, usage);
        if let Some(reservation) = reservation {
            ledger.release(reservation, usage);
        }
        self.changed.notify_one();
    }

    /// Gives the reason why no request may start, if there is one.
    pub fn admit(&self) -> Result<(), String> {
        let mut state = lock(&self.state);
        let reason = match (&state.refusal, state.ledger.reached()) {
            (Some(reason), _) => return Err(reason.clone()),
            (None, Some(limit)) => format!("the run has reached {}", self.name(limit)),
            (None, None) if state.is_unmetered && state.ledger.has_limits() => {
                "the server counts no tokens, so no limit can be kept; a new run with `--reuse` can do without one"
                    .to_owned()
            }
            (None, None) => return Ok(()),
        };
        Err(state.refusal.insert(reason).clone())
    }

    /// A reply came with no usage. Gives `true` the first time.
    pub fn note_unmetered(&self) -> bool {
        !std::mem::replace(&mut lock(&self.state).is_unmetered, true)
    }

    /// No further request may start.
    pub fn refuse(&self, reason: String) {
        lock(&self.state).refusal.get_or_insert(reason);
        self.changed.notify_one();
    }

    pub fn refusal(&self) -> Option<String> {
        lock(&self.state).refusal.clone()
    }

    pub fn spending(&self, plan: &Plan) -> Vec<Spending> {
        let ledger = &lock(&self.state).ledger;
        ledger.prices.spending(ledger.used(), |phase| plan[phase].id.clone())
    }

    fn name(&self, limit: Limit) -> String {
        match limit {
            Limit::Tokens(limit) if self.caps.tokens == Some(limit) => {
                format!("the setting `maxTokens`, which is {limit}")
            }
            Limit::Tokens(limit) => format!("`--max-tokens {limit}`"),
            Limit::Cost(limit) if self.caps.cost == Some(limit) => format!("the setting `maxCost`, which is {limit}"),
            Limit::Cost(limit) => format!("`--max-cost {limit}`"),
        }
    }
}
