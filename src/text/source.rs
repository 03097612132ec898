//! A named text, and the lines and columns of its byte offsets.

use serde::Serialize;

/// The most that a spec, a plan or an input file may hold.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Bytes between two character counts, so that finding a column doesn't scan a long line.
const STRIDE: usize = 256;

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
    /// Entry `n` counts the characters that start before byte `n * STRIDE`.
    characters_before: Vec<usize>,
}

/// Lines and columns start at 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let text: String = text.into();
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut characters_before = vec![0];
        for chunk in text.as_bytes().chunks(STRIDE) {
            characters_before.push(characters_before[characters_before.len() - 1] + count_characters(chunk));
        }
        Self { name: name.into(), text, line_starts, characters_before }
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = self.character_index(offset) - self.character_index(self.line_starts[line - 1]) + 1;
        Position { line, column }
    }

    /// The offset at which a line starts, and its text without the line break. `number` starts at 1.
    pub fn line(&self, number: usize) -> (usize, &str) {
        let start_of = |number: usize| self.line_starts.get(number - 1).copied().unwrap_or(self.text.len());
        let start = start_of(number);
        (start, self.text[start..start_of(number + 1)].trim_end_matches(['\r', '\n']))
    }

    fn character_index(&self, offset: usize) -> usize {
        let chunk = offset / STRIDE;
        self.characters_before[chunk] + count_characters(&self.text.as_bytes()[chunk * STRIDE..offset])
    }
}

fn count_characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0b1100_0000 != 0b1000_0000).count()
}

#[derive(Debug, thiserror::Error)]
#[error("line {line} isn't UTF-8; save the file as UTF-8")]
pub struct NotText {
    pub line: usize,
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(NotText { line });
    }
    Ok(text.into_owned())
}

/// How a file's text is stored, going by its byte-order mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            [0xef, 0xbb, 0xbf, ..] => Self::Utf8WithMark,
            _ => Self::Utf8,
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let units = || [0xfeff].into_iter().chain(text.encode_utf16());
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => format!("\u{feff}{text}").into(),
            Self::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_on_long_lines() {
        let source = Source::new("a", format!("x\r\n{}!", "é😀".repeat(500)));
        assert_eq!(source.position(source.text.len() - 1), Position { line: 2, column: 1001 });
        assert_eq!(source.position(source.text.len()), Position { line: 2, column: 1002 });
        assert_eq!(source.line(1), (0, "x"));
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert_eq!(decode(b"ok\ncaf\xe9").unwrap_err().line, 2);
        assert_eq!(decode(b"\xff\xfeo\0k\0").unwrap(), "ok");
    }
}
