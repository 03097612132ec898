//! Failures that are alike, in groups.

use indexmap::IndexMap;

use crate::engine::{Aggregate, Failure};

/// The largest first. A step that has yet to run, or was undone, hasn't failed.
pub fn groups(aggregate: &Aggregate) -> Vec<Vec<&Failure>> {
    let mut groups: IndexMap<_, Vec<&Failure>> = IndexMap::new();
    for failure in aggregate.failures().filter(|failure| !failure.is_pending()) {
        groups.entry((failure.code, likeness(&failure.message))).or_default().push(failure);
    }
    groups.sort_by(|_, one, _, other| other.len().cmp(&one.len()));
    groups.into_values().collect()
}

/// A message without its ids, counts and times. An HTTP status stays.
pub fn likeness(message: &str) -> String {
    let is_status =
        |word: &str| word.trim_end_matches([':', ',']).parse().is_ok_and(|it: u16| (400..600).contains(&it));
    let words = message.split_whitespace().enumerate();
    let kept = words.filter(|(at, word)| *at < 8 && is_status(word) || !word.contains(|it: char| it.is_ascii_digit()));
    kept.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
}
