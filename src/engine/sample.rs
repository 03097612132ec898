//! A random choice of items that is the same each time. A stored run is replayed with it, so it must never change.

use sha2::{Digest, Sha256};

use crate::plan::{Phase, Source};

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub size: usize,
    pub seed: u64,
}

impl Sample {
    pub fn applies_to(phase: &Phase) -> bool {
        phase.over_selector().is_some_and(|over| matches!(over.source, Source::Arg(_)))
    }

    /// The indices, in order. A larger sample has all those of a smaller one.
    pub fn choose(self, items: usize) -> Vec<usize> {
        let rank = |index: &usize| {
            let hash = Sha256::new().chain_update(self.seed.to_be_bytes()).chain_update((*index as u64).to_be_bytes());
            u64::from_be_bytes(*hash.finalize().first_chunk().expect("a hash has 32 bytes"))
        };
        let mut indices: Vec<usize> = (0..items).collect();
        indices.sort_by_cached_key(rank);
        indices.truncate(self.size);
        indices.sort_unstable();
        indices
    }
}
