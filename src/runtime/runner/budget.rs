//! What the whole run has used, and whether the operator's limits allow another request.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::engine::{Spending, Usage};
use crate::plan::{PhaseId, Plan};
use crate::runtime::lock;
use crate::runtime::prices::Prices;
use crate::runtime::store::RunOptions;

pub(super) struct Budget {
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    prices: Prices,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    by_phase: BTreeMap<(PhaseId, String), Usage>,
    by_model: BTreeMap<String, Usage>,
    /// Set once a request was wanted and not allowed. A run whose last reply reaches a limit has still finished.
    refusal: Option<String>,
    is_unmetered: bool,
}

impl Budget {
    pub fn new(options: &RunOptions, used: BTreeMap<(PhaseId, String), Usage>) -> Self {
        let RunOptions { max_tokens, max_cost, .. } = *options;
        let budget = Self { max_tokens, max_cost, prices: options.prices.clone(), ledger: Mutex::default() };
        used.into_iter().for_each(|((phase, model), usage)| budget.spend(phase, &model, usage));
        budget
    }

    pub fn spend(&self, phase: PhaseId, model: &str, usage: Usage) {
        let mut ledger = lock(&self.ledger);
        *ledger.by_phase.entry((phase, model.to_owned())).or_default() += usage;
        *ledger.by_model.entry(model.to_owned()).or_default() += usage;
    }

    /// Gives the reason why no request may start, if there is one.
    pub fn admit(&self) -> Result<(), String> {
        let mut ledger = lock(&self.ledger);
        let tokens = ledger.by_model.values().copied().sum::<Usage>().total();
        // Sums of binary fractions may fall just short of a limit that was reached.
        let cost =
            ledger.by_model.iter().filter_map(|(model, &usage)| self.prices.cost(model, usage)).sum::<f64>() + 1e-12;
        let reason = match (self.max_tokens, self.max_cost) {
            (Some(limit), _) if tokens >= limit => format!("the run has reached `--max-tokens {limit}`"),
            (_, Some(limit)) if cost >= limit => format!("the run has reached `--max-cost {limit}`"),
            (Some(_), _) | (_, Some(_)) if ledger.is_unmetered => {
                "the server counts no tokens, so no limit can be kept; a new run with `--reuse` can do without one"
                    .to_owned()
            }
            _ => return Ok(()),
        };
        Err(ledger.refusal.insert(reason).clone())
    }

    /// A reply came with no usage. Gives `true` the first time.
    pub fn note_unmetered(&self) -> bool {
        !std::mem::replace(&mut lock(&self.ledger).is_unmetered, true)
    }

    pub fn refusal(&self) -> Option<String> {
        lock(&self.ledger).refusal.clone()
    }

    pub fn spending(&self, plan: &Plan) -> Vec<Spending> {
        self.prices.spending(lock(&self.ledger).by_phase.clone(), |phase| plan[phase].id.clone())
    }
}
