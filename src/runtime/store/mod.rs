//! Stored runs. Each has a folder that only its owner can read, with a journal of its own, so no run can disturb
//! another. One process at a time drives a run and writes its journal; any number may read it.

mod change;
#[cfg(feature = "temporal")]
mod copy;
mod folder;
mod journal;
mod orders;
mod overview;
mod records;
mod transcript;
mod writer;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use change::Change;
#[cfg(feature = "temporal")]
pub use copy::{LocalCopy, Place};
pub use folder::{Lock, RunFolder};
pub use journal::Journal;
pub use orders::{Courier, Order};
pub use overview::{Attempt, Overview, StepState};
pub use records::{Definition, Job, RunOptions, Seed};
pub use transcript::{Entry, EntryKind, Part};
pub use writer::{Beginning, Post, Replica, Writer};

/// Milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored records have only string keys")
}

/// The variant of an enum that a column names.
fn variant<T: DeserializeOwned>(name: String) -> serde_json::Result<T> {
    serde_json::from_value(name.into())
}
