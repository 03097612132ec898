//! What was said in a step. A long text is stored once, however many transcripts have it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::columns::variant;
use super::reader::Journal;
use crate::agents::Entry;
use crate::system::hash;

/// A shorter text takes less room than a reference to it would save.
const SHORTEST_SHARED: usize = 512;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Part {
    Short(String),
    Long { text: String },
}

impl Part {
    /// `keep` gets each long text, after its hash.
    pub fn split<'a>(text: &'a str, seams: &[usize], mut keep: impl FnMut(&str, &'a str)) -> Vec<Self> {
        let starts = [0].into_iter().chain(seams.iter().copied());
        let pieces = starts.zip(seams.iter().copied().chain([text.len()])).map(|(start, end)| &text[start..end]);
        let part = |piece: &'a str| {
            if piece.len() < SHORTEST_SHARED {
                return Self::Short(piece.to_owned());
            }
            let hash = hash(piece);
            keep(&hash, piece);
            Self::Long { text: hash }
        };
        pieces.map(part).collect()
    }
}

impl Journal {
    /// The entries of an attempt, less the first `skipped`.
    pub fn transcript(&self, attempt: &Attempt, skipped: usize) -> Result<Vec<Entry>> {
        self.read(|connection| {
            let query =
                "SELECT kind, tool, image_hash, parts FROM entries WHERE attempt = ? AND number >= ? ORDER BY number";
            let mut query = connection.prepare_cached(query)?;
            let mut long_text = connection.prepare_cached("SELECT text FROM texts WHERE hash = ?")?;
            let mut entries = Vec::new();
            for row in query.query_map([attempt.original, skipped], |row| row.try_into())? {
                let (kind, tool, image_hash, parts): (_, _, _, String) = row?;
                let entry = entries.push_mut(Entry { tool, image_hash, ..Entry::new(variant(kind)?, "") });
                for (index, part) in serde_json::from_str::<Vec<Part>>(&parts)?.into_iter().enumerate() {
                    entry.seams.extend((index > 0).then_some(entry.text.len()));
                    entry.text += &match part {
                        Part::Short(text) => text,
                        Part::Long { text: hash } => long_text.query_row([hash], |row| row.get(0))?,
                    };
                }
            }
            Ok(entries)
        })
    }
}
