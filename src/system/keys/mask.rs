//! Finds keys in text and puts a mask in their place, also in text that comes in pieces.

use std::collections::BTreeSet;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::shape::{RANDOM_RUN, looks_random};

pub const MASK: &str = "[key hidden]";

pub(super) struct Finder {
    patterns: AhoCorasick,
    /// The bytes that keys have. No key can span any other.
    alphabet: [bool; 256],
}

impl Finder {
    pub fn of(keys: &BTreeSet<String>) -> Self {
        // Pieces count too, since another program may have cut the key. Those of a path or a URL are ordinary text.
        let is_token = |key: &&String| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let tokens = keys.iter().filter(is_token).filter(|key| looks_random(key));
        let is_varied = |piece: &&[u8]| piece.iter().collect::<BTreeSet<_>>().len() > RANDOM_RUN / 4;
        let pieces = tokens.flat_map(|key| key.as_bytes().windows(RANDOM_RUN)).filter(is_varied);
        // A command may print a file that is UTF-16.
        let with_wide = |piece: &[u8]| [piece.to_vec(), piece.chunks(1).collect::<Vec<_>>().join(&0)];
        let patterns = keys.iter().map(String::as_bytes).chain(pieces).flat_map(with_wide);
        let patterns = AhoCorasick::new(patterns).expect("keys are short");
        let mut alphabet = [false; 256];
        for byte in keys.iter().flat_map(|key| key.bytes()).chain([0]) {
            alphabet[usize::from(byte)] = true;
        }
        Self { patterns, alphabet }
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        self.patterns.patterns_len() > 0 && self.patterns.is_match(text)
    }

    pub fn hide(&self, text: &[u8]) -> Vec<u8> {
        let (mut hidden, mut copied) = (Vec::with_capacity(text.len()), 0);
        for place in self.places(text) {
            hidden.extend_from_slice(&text[copied..place.start]);
            hidden.extend_from_slice(MASK.as_bytes());
            copied = place.end;
        }
        hidden.extend_from_slice(&text[copied..]);
        hidden
    }

    /// In order, with those that overlap joined.
    fn places(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut places: Vec<Range<usize>> = Vec::new();
        if self.is_in(text) {
            for found in self.patterns.find_overlapping_iter(text) {
                let mut place = found.range();
                while let Some(last) = places.pop_if(|last| last.end > place.start) {
                    place.start = place.start.min(last.start);
                }
                places.push(place);
            }
        }
        places
    }

    /// How much of the text no later byte can make part of a key.
    fn settled(&self, text: &[u8]) -> usize {
        let open = text.iter().rev().take(self.patterns.max_pattern_len());
        let cut = text.len() - open.take_while(|&&byte| self.alphabet[usize::from(byte)]).count();
        self.places(text).into_iter().find(|place| place.contains(&cut)).map_or(cut, |place| place.start)
    }
}

/// Hides keys in a stream, by holding back what may be the start of one.
pub struct Redactor {
    finder: Arc<Finder>,
    held: Vec<u8>,
}

impl Redactor {
    pub(super) fn new(finder: Arc<Finder>) -> Self {
        Self { finder, held: Vec::new() }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        let rest = self.held.split_off(self.finder.settled(&self.held));
        self.finder.hide(&std::mem::replace(&mut self.held, rest))
    }

    /// Gives what was held back.
    pub fn finish(&mut self) -> Vec<u8> {
        self.finder.hide(&std::mem::take(&mut self.held))
    }
}

/// A reader with its keys hidden.
pub struct Redacted<R> {
    inner: R,
    redactor: Redactor,
    ready: Cursor<Vec<u8>>,
}

impl<R> Redacted<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, redactor: Redactor::default(), ready: Cursor::default() }
    }
}

impl<R: Read> Read for Redacted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 {
            let length = self.inner.read(buffer)?;
            if length == 0 {
                self.ready = Cursor::new(self.redactor.finish());
                break;
            }
            self.ready = Cursor::new(self.redactor.push(&buffer[..length]));
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-4fJ9xQ2mV7bN1cZ8hL5tR3wY6pD0gKs2Ue7Ao";

    #[test]
    fn a_key_is_hidden_wherever_its_stream_is_cut() {
        let finder = Arc::new(Finder::of(&[KEY.to_owned(), "pass word!".to_owned()].into()));
        let text = format!("a{KEY}{KEY} {} and pass word!s sk-4", &KEY[..20]);
        for size in 1..text.len() {
            let mut redactor = Redactor { finder: finder.clone(), held: Vec::new() };
            let mut hidden: Vec<u8> = text.as_bytes().chunks(size).flat_map(|it| redactor.push(it)).collect();
            hidden.extend(redactor.finish());
            assert_eq!(String::from_utf8(hidden).unwrap(), format!("a{MASK}{MASK} {MASK} and {MASK}s sk-4"));
        }
    }
}
