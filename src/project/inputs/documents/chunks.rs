//! A long document in pieces, split at headings, then paragraphs, then sentences.

use std::ops::Range;

use text_splitter::{ChunkConfig, ChunkSizer, MarkdownSplitter, TextSplitter};

use super::document::Document;
use crate::engine::Value;
use crate::project::inputs::attachments::{self, MAX_IN_REQUEST};

/// As OpenAI's models count. Claude's count up to half as many again.
const BYTES_A_TOKEN: f64 = 3.6;

struct Tokens;

impl ChunkSizer for Tokens {
    fn size(&self, text: &str) -> usize {
        (text.len() as f64 / BYTES_A_TOKEN).ceil() as usize
    }
}

pub fn records(path: &str, document: &Document, tokens: usize) -> Vec<Value> {
    let text = &document.text;
    let lines: Vec<usize> = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let (unit, starts) = if document.pages.is_empty() { ("lines", &lines) } else { ("pages", &document.pages) };
    let record = |(piece, part): (Range<usize>, u64)| {
        let [first, last] = [piece.start, piece.end - 1].map(|offset| starts.partition_point(|&start| start <= offset));
        // A spreadsheet would take `3-4` for a date.
        let place = if first == last { first.to_string() } else { format!("{first} to {last}") };
        let part = Value::Number(part.into());
        Value::record([
            ("path", path.into()),
            ("part", part),
            (unit, place.as_str().into()),
            ("text", text[piece].into()),
        ])
    };
    pieces(document, tokens).into_iter().zip(1..).map(record).collect()
}

/// Text and images are split apart, and neighbours are then joined as far as they fit. A heading stays with what follows.
fn pieces(document: &Document, most: usize) -> Vec<Range<usize>> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for label in attachments::labels(&document.text) {
        parts.extend(split(document, done..label.start, most));
        done = label.start + label.text.len();
        parts.push((label.start..done, label.tokens.max(most / MAX_IN_REQUEST * 5), true));
    }
    parts.extend(split(document, done..document.text.len(), most));
    parts.dedup_by(|(next, more, is_image), (piece, tokens, has_image)| {
        let is_heading = || {
            *tokens <= most / 10 && document.text[piece.clone()].lines().all(|it| it.is_empty() || it.starts_with('#'))
        };
        let joins = (*is_image || *has_image) && *tokens + *more <= most || document.is_markdown && is_heading();
        if joins {
            (piece.end, *tokens, *has_image) = (next.end, *tokens + *more, *has_image || *is_image);
        }
        joins
    });
    parts.into_iter().map(|(piece, ..)| piece).collect()
}

/// Each with its tokens, and that it is no image.
fn split(document: &Document, range: Range<usize>, most: usize) -> Vec<(Range<usize>, usize, bool)> {
    let (text, config) = (&document.text[range.clone()], ChunkConfig::new(most).with_sizer(Tokens));
    let part =
        |(at, piece): (usize, &str)| (range.start + at..range.start + at + piece.len(), Tokens.size(piece), false);
    if document.is_markdown {
        MarkdownSplitter::new(config).chunk_indices(text).map(part).collect()
    } else {
        TextSplitter::new(config).chunk_indices(text).map(part).collect()
    }
}
