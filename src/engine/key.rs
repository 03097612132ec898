//! What a step was asked, as far as a run decides it: its phase, the values in its prompt, and the phase and task of
//! each agent that they are quoted from. Outcomes are stored by key, so an item that moves keeps its result.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub [u8; 16]);

/// The hashes of one value of a prompt.
#[derive(Clone, Copy, Debug)]
pub(super) struct ValueHash {
    content: Key,
    /// `None` if nothing in it is quoted.
    quotes: Option<Key>,
}

/// Gives out the keys of one phase. Equal steps are told apart by their order.
#[derive(Debug, Default)]
pub(super) struct Keys {
    occurrences: HashMap<Key, u32>,
}

impl ValueHash {
    pub fn of(value: &Value) -> Self {
        let mut quotes: Option<Sha256> = None;
        value.each_producer(&mut |producer| {
            let hasher = quotes.get_or_insert_default();
            hasher.update(producer.agent.split('#').next().unwrap_or_default());
            hasher.update((producer.task.len() as u64).to_be_bytes());
            hasher.update(&*producer.task);
        });
        Self { content: Key::of([value.to_json().as_bytes()]), quotes: quotes.map(Key::finish) }
    }
}

impl Keys {
    /// The next step's key, and its key in version 1 of the journal, which left quotes out.
    pub fn next(&mut self, phase: &str, values: &[ValueHash]) -> (Key, Key) {
        let contents = Key::of([phase.as_bytes(), b"#"].into_iter().chain(values.iter().map(|it| &it.content.0[..])));
        let unquoted = self.numbered(contents);
        let mut quotes = values.iter().flat_map(|value| &value.quotes).map(|key| &key.0[..]).peekable();
        match quotes.peek() {
            None => (unquoted, unquoted),
            Some(_) => (self.numbered(Key::of([&contents.0[..]].into_iter().chain(quotes))), unquoted),
        }
    }

    fn numbered(&mut self, key: Key) -> Key {
        let occurrence = *self.occurrences.entry(key).and_modify(|count| *count += 1).or_default();
        Key::of([&key.0[..], &occurrence.to_be_bytes()])
    }
}

impl Key {
    fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self::finish(parts.into_iter().fold(Sha256::new(), Digest::chain_update))
    }

    fn finish(hasher: Sha256) -> Self {
        Self(*hasher.finalize().first_chunk().expect("a hash has 32 bytes"))
    }
}
