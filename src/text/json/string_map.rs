//! Offsets in a decoded string, mapped to the file.

use crate::text::Span;

/// A line break typed into a string is `\n` however the file was saved, so CR counts as an escape.
const STARTS_OF_ESCAPES: [char; 2] = ['\\', '\r'];

/// Where the escapes of one JSON string are.
#[derive(Debug)]
pub struct StringMap {
    /// An offset in the decoded string and in the file, for the string's start and the end of each escape.
    anchors: Vec<(usize, usize)>,
}

impl StringMap {
    /// `span` covers a string in `text`, quotes included.
    pub fn new(text: &str, span: Span) -> Self {
        let (mut decoded, mut raw) = (0, span.start + 1);
        let mut anchors = vec![(decoded, raw)];
        while let Some(plain) = text.get(raw..span.end).and_then(|rest| rest.find(STARTS_OF_ESCAPES)) {
            let (character, width) = unescape(&text[raw + plain..span.end]);
            decoded += plain + character.len_utf8();
            raw += plain + width;
            anchors.push((decoded, raw));
        }
        Self { anchors }
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.to_file(start), self.to_file(end))
    }

    fn to_file(&self, offset: usize) -> usize {
        let (decoded, raw) = self.anchors[self.anchors.partition_point(|anchor| anchor.0 <= offset) - 1];
        raw + offset - decoded
    }
}

/// The string that `written` stands for between quotes.
pub(super) fn decode(mut written: &str) -> String {
    let mut decoded = String::new();
    while let Some(plain) = written.find(STARTS_OF_ESCAPES) {
        let (character, width) = unescape(&written[plain..]);
        decoded.extend(written[..plain].chars().chain([character]));
        written = &written[plain + width..];
    }
    decoded + written
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
/// A broken escape stands for its backslash.
pub(super) fn unescape(text: &str) -> (char, usize) {
    if text.starts_with('\r') {
        return ('\n', if text.starts_with("\r\n") { 2 } else { 1 });
    }
    let read = |width: usize| {
        let decoded: String = serde_json::from_str(&format!("\"{}\"", text.get(..width)?)).ok()?;
        Some((decoded.chars().next()?, width))
    };
    // A letter, a code point, or a surrogate pair.
    [2, 6, 12].into_iter().find_map(read).unwrap_or(('\\', 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_skip_escapes() {
        let text = r#" "a\n\u00e9\ud83d\ude00é{x}" "#;
        let decoded: String = serde_json::from_str(text).unwrap();
        let at = decoded.find('{').unwrap();
        let span = StringMap::new(text, Span::new(1, text.len() - 1)).span(at, at + 3);
        assert_eq!(&text[span.range()], "{x}");
    }
}
