//! What a model remembers of the tokens that it has read. Replies whose prompts start alike share one memory of that start.

use std::sync::Arc;

use super::architecture::Heads;

/// Attention makes this many sums at once, so keys and values are stored in groups of as many.
pub(super) const GROUP: usize = 8;
pub(super) type Group = [f32; GROUP];

/// A text as far as it has been read.
#[derive(Default)]
pub(super) struct Sequence {
    pub shared: Arc<Memory>,
    pub own: Memory,
}

#[derive(Default)]
pub(super) struct Memory {
    pub tokens: usize,
    pub layers: Vec<Vec<Head>>,
}

#[derive(Clone)]
pub(super) struct Head {
    /// For each group of tokens, each part of their keys.
    pub keys: Vec<Group>,
    /// For each group of parts, those parts of each token's value.
    pub values: Vec<Vec<Group>>,
}

impl Sequence {
    pub fn len(&self) -> usize {
        self.shared.tokens + self.own.tokens
    }
}

impl Memory {
    /// A copy of the first tokens.
    pub fn start(&self, tokens: usize) -> Self {
        let copy = |Head { keys, values }: &Head| Head {
            keys: keys[..tokens.div_ceil(GROUP) * values.len() * GROUP].to_vec(),
            values: values.iter().map(|parts| parts[..tokens].to_vec()).collect(),
        };
        Self { tokens, layers: self.layers.iter().map(|heads| heads.iter().map(copy).collect()).collect() }
    }

    /// Takes rows of keys and of values. `tokens` counts them only once every layer has its own.
    pub fn append(&mut self, layer: usize, keys: &[f32], values: &[f32], Heads { size, keys: count, .. }: Heads) {
        if layer == self.layers.len() {
            self.layers.push(vec![Head { keys: Vec::new(), values: vec![Vec::new(); size / GROUP] }; count]);
        }
        for (index, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            let (head, token) = (&mut self.layers[layer][index % count], self.tokens + index / count);
            let start = token / GROUP * size;
            head.keys.resize(start + size, Group::default());
            head.keys[start..].iter_mut().zip(key).for_each(|(group, part)| group[token % GROUP] = *part);
            head.values.iter_mut().zip(value.as_chunks().0).for_each(|(stored, parts)| stored.push(*parts));
        }
    }
}
