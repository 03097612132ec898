//! What a step was asked, as far as a run decides it: its phase and the values in its prompt, but no agent's id or
//! summary. Outcomes are stored by key and never by position, so an item that moves keeps its result.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub [u8; 16]);

impl Key {
    pub(super) fn of_value(value: &Value) -> Self {
        Self::of([value.to_json().as_bytes()])
    }

    pub(super) fn of_step(phase: &str, values: &[Self]) -> Self {
        Self::of([phase.as_bytes(), b"#"].into_iter().chain(values.iter().map(|value| &value.0[..])))
    }

    /// Tells equal steps of one phase apart by their order.
    pub(super) fn numbered(self, occurrence: u32) -> Self {
        Self::of([&self.0[..], &occurrence.to_be_bytes()])
    }

    fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let hash = parts.into_iter().fold(Sha256::new(), Digest::chain_update).finalize();
        Self(*hash.first_chunk().expect("a hash has 32 bytes"))
    }
}
