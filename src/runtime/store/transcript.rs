//! What was said in a step. A long text is stored once, however many transcripts have it.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Attempt, Journal, hash, variant};

/// A shorter text takes less room than a reference to it would save.
const SHORTEST_SHARED: usize = 512;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub text: String,
    /// Of the image that came with a tool's result. The image itself isn't kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_hash: Option<String>,
    /// Where the text may be split into parts that other entries share.
    #[serde(skip)]
    pub seams: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EntryKind {
    /// The first message, exactly as it was sent.
    Assignment,
    Thinking,
    Reply,
    /// A tool's arguments.
    Call,
    Result,
    /// A tool's error.
    Error,
    /// What Ultra told the agent.
    Reminder,
    /// What the operator has sent, and the agent has yet to get.
    Queued,
    /// What the operator told the agent.
    Steering,
    /// What the agent never saw, such as a request that failed.
    Note,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Part {
    Short(String),
    Long { text: String },
}

impl Entry {
    pub fn new(kind: EntryKind, text: impl Into<String>) -> Self {
        Self { kind, tool: None, text: text.into(), image_hash: None, seams: Vec::new() }
    }

    pub fn of_tool(kind: EntryKind, tool: &str, text: impl Into<String>) -> Self {
        Self { tool: Some(tool.to_owned()), ..Self::new(kind, text) }
    }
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

impl fmt::Display for EntryKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
