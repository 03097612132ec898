//! A file that `edit` or `write` changes. Models read and write plain text with LF, so all else is kept for them.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::system::files;
use crate::text::{self, Encoding};

const LF: &str = "\n";
const CRLF: &str = "\r\n";
const CR: &str = "\r";

pub(super) struct TextFile {
    /// With LF for each line end. In a file that isn't Unicode, each byte is one character.
    pub text: String,
    /// Each line's own end, and its offset in `text`.
    line_ends: Vec<(usize, &'static str)>,
    /// `None` if it isn't Unicode.
    encoding: Option<Encoding>,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self> {
        ensure_regular_file(path)?;
        Ok(Self::of(&files::read_bytes(path)?))
    }

    pub fn of(bytes: &[u8]) -> Self {
        let (stored, encoding) = match text::decode(bytes) {
            Ok(text) => (text, Some(Encoding::of(bytes))),
            Err(_) => (bytes.iter().map(|&byte| char::from(byte)).collect(), None),
        };
        let separator = if stored.contains('\n') { '\n' } else { '\r' };
        let (mut text, mut line_ends) = (String::with_capacity(stored.len()), Vec::new());
        for line in stored.split_inclusive(separator) {
            match [CRLF, LF, CR].into_iter().find(|end| end.ends_with(separator) && line.ends_with(end)) {
                Some(end) => {
                    text += &line[..line.len() - end.len()];
                    line_ends.push((text.len(), end));
                    text.push('\n');
                }
                None => text += line,
            }
        }
        Self { text, line_ends, encoding }
    }

    /// An agent's text in the form of [`Self::text`].
    pub fn normalise(&self, text: &str) -> String {
        let text = text.replace(CRLF, LF);
        if self.line_end_at(0) == CR { text.replace(CR, LF) } else { text }
    }

    /// The file with all its text replaced.
    pub fn rewritten(&self, content: &str) -> Result<Vec<u8>> {
        const ADVICE: &str = "change it with `edit`, or delete it first";
        ensure!(self.encoding.is_some(), "it isn't UTF-8, and its other bytes would be lost; {ADVICE}");
        let is_wide = self.text.contains('\0') && !content.contains('\0');
        ensure!(!is_wide, "it has NUL bytes, as a binary file or UTF-16 does, and they would be lost; {ADVICE}");
        let end = self.line_end_at(0);
        ensure!(
            self.line_ends.iter().all(|it| it.1 == end),
            "its lines end in two ways, which would be lost; {ADVICE}"
        );
        let has_mark = self.encoding != Some(Encoding::Utf8);
        let content = content.strip_prefix('\u{feff}').filter(|_| has_mark).unwrap_or(content);
        self.encode(&if end == LF { content.to_owned() } else { self.normalise(content).replace(LF, end) })
    }

    /// The file with new text in these places of [`Self::text`], which are in order and don't overlap.
    pub fn edited(&self, replacements: &[(Range<usize>, &str)]) -> Result<Vec<u8>> {
        let (mut edited, mut copied) = (String::new(), 0);
        for (place, new) in replacements {
            ensure!(
                self.encoding.is_some() || new.is_ascii(),
                "the file isn't UTF-8, so only ASCII can be put into it"
            );
            edited += &self.stored(copied..place.start);
            edited += &self.with_line_ends_of(place.clone(), new)?;
            copied = place.end;
        }
        self.encode(&(edited + &self.stored(copied..self.text.len())))
    }

    /// Lines that stay at the start and at the end of the place keep their own ends.
    fn with_line_ends_of(&self, place: Range<usize>, new: &str) -> Result<String> {
        let ends: Vec<&str> = self.line_ends_in(place.clone()).iter().map(|it| it.1).collect();
        let usual = ends.first().copied().unwrap_or(self.line_end_at(place.start));
        if ends.iter().all(|end| *end == usual) {
            return Ok(if usual == LF { new.to_owned() } else { self.normalise(new).replace(LF, usual) });
        }
        let new = self.normalise(new);
        let [old_lines, lines] = [&self.text[place], &new].map(|text| text.split('\n').collect::<Vec<_>>());
        let count = lines.len() - 1;
        let same_start = old_lines.iter().zip(&lines).take_while(|(old, new)| old == new).count();
        let same_end = old_lines.iter().rev().zip(lines.iter().rev()).take_while(|(old, new)| old == new).count();
        let first = same_start.min(ends.len()).min(count);
        let last = same_end.saturating_sub(1).min(ends.len() - first).min(count - first);
        let changed = &ends[first..ends.len() - last];
        let is_clear = count == ends.len() || changed.iter().all(|end| *end == changed[0]);
        ensure!(is_clear, "the lines that it replaces end in two ways; replace fewer at a time");
        let end_of = |line: usize| match line {
            _ if line >= count => "",
            _ if line < first || count == ends.len() => ends[line],
            _ if line >= count - last => ends[line + ends.len() - count],
            _ => ends[first.min(ends.len() - 1)],
        };
        Ok(lines.iter().enumerate().flat_map(|(number, line)| [*line, end_of(number)]).collect())
    }

    /// A part of the text, with its own line ends.
    fn stored(&self, part: Range<usize>) -> String {
        let ends = self.line_ends_in(part.clone()).iter().map(|it| it.1).chain([""]);
        self.text[part].split('\n').zip(ends).flat_map(|(line, end)| [line, end]).collect()
    }

    fn line_ends_in(&self, part: Range<usize>) -> &[(usize, &'static str)] {
        let index = |offset: usize| self.line_ends.partition_point(|it| it.0 < offset);
        &self.line_ends[index(part.start)..index(part.end)]
    }

    fn line_end_at(&self, offset: usize) -> &'static str {
        self.line_ends_in(offset..self.text.len()).first().or(self.line_ends.last()).map_or(LF, |it| it.1)
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>> {
        match self.encoding {
            Some(encoding) => Ok(encoding.encode(text)),
            None => text.chars().map(|letter| Ok(u8::try_from(letter)?)).collect(),
        }
    }

    pub fn usual_line_end(&self) -> &'static str {
        self.line_end_at(0)
    }

    pub fn is_unicode(&self) -> bool {
        self.encoding.is_some()
    }
}

/// Refuses folders, and devices and pipes, which may never end.
pub(super) fn ensure_regular_file(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).with_context(|| format!("can't open {}", path.display()))?;
    ensure!(
        metadata.is_file(),
        "{} is {}",
        path.display(),
        if metadata.is_dir() { "a folder" } else { "no regular file" }
    );
    Ok(())
}
