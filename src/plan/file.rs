//! A plan as a file: its version, its hash, and a loader that trusts nothing.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{MAX_ITEMS, MAX_PHASES, Over, Phase, Plan, Selector, Source, is_phase_id, order, output_schema};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File<P> {
    plan_version: u64,
    hash: String,
    plan: P,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("this plan has version {0}, and this Ultra reads version {VERSION}; upgrade Ultra, or plan the spec again")]
    Version(Value),
    #[error("this plan is damaged: {0}; make it again with `ultra plan SPEC --format json`")]
    Damaged(String),
}

impl Plan {
    /// The key that tells a plan file from a spec.
    pub const MARKER: &str = "planVersion";
    /// How much deeper than in its spec a literal item nests in a plan file.
    pub const EXTRA_DEPTH: usize = 2;

    /// SHA-256 of the plan's compact JSON. Keys keep their order, as they do in prompts.
    pub fn hash(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).expect("a plan has only string keys")))
    }

    pub fn to_file(&self) -> String {
        let file = File { plan_version: VERSION, hash: self.hash(), plan: self };
        serde_json::to_string_pretty(&file).expect("a plan has only string keys")
    }

    pub fn from_file(file: Value) -> Result<Self, LoadError> {
        if file[Self::MARKER] != VERSION {
            return Err(LoadError::Version(file[Self::MARKER].clone()));
        }
        let file: File<Self> = serde_json::from_value(file).map_err(|error| LoadError::Damaged(error.to_string()))?;
        ensure(file.plan.hash() == file.hash, "its content doesn't match its hash")?;
        file.plan.verify()?;
        Ok(file.plan)
    }

    /// Checks all that the engine takes for granted, since anyone can compute a hash.
    pub fn verify(&self) -> Result<(), LoadError> {
        ensure((1..=MAX_PHASES).contains(&self.phases.len()), "it has no phases, or too many")?;
        ensure(self.schemas.iter().all(|it| output_schema::compile(it).is_ok()), "a schema is invalid")?;
        let mut ids = HashSet::new();
        for (index, phase) in self.phases.iter().enumerate() {
            ensure(is_phase_id(&phase.id) && ids.insert(&phase.id), "a phase id is invalid or repeated")?;
            self.verify_phase(phase, index)?;
        }
        for selector in std::iter::once(&self.result).chain(&self.report) {
            verify_selector(selector, self.phases.len(), false)?;
        }
        let stored = self.phases.iter().map(|phase| &phase.after);
        ensure(order::edges(&self.phases).iter().eq(stored), "its edges don't follow from its phases")
    }

    fn verify_phase(&self, phase: &Phase, index: usize) -> Result<(), LoadError> {
        ensure(phase.concurrency != Some(0), "a phase has a concurrency of 0")?;
        ensure(phase.step.schema.is_none_or(|at| at < self.schemas.len()), "a step's schema is missing")?;
        ensure(phase.effect == phase.effect_of_tools(), "a phase's effect doesn't follow from its tools")?;
        if let Some(Over::Items(items)) = &phase.over {
            ensure(items.len() <= MAX_ITEMS, "a fan-out has too many items")?;
        }
        phase.when.iter().chain(phase.over_selector()).try_for_each(|it| verify_selector(it, index, false))?;
        phase.tokens().try_for_each(|token| verify_selector(token, index, phase.over.is_some()))
    }
}

fn verify_selector(selector: &Selector, phases_before: usize, has_item: bool) -> Result<(), LoadError> {
    ensure(selector.phase().is_none_or(|id| id.0 < phases_before), "a selector reads a phase that isn't before it")?;
    ensure(has_item || selector.source != Source::Item, "`{item}` stands outside a fan-out's step")
}

fn ensure(holds: bool, damage: &str) -> Result<(), LoadError> {
    if holds { Ok(()) } else { Err(LoadError::Damaged(damage.to_owned())) }
}
