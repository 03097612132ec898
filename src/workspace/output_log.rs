//! What is kept of a program's output, with keys hidden: its end in memory, and its start in a file.

use std::io::Write;

use tempfile::NamedTempFile;

use crate::system::keys::Redactor;

pub const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct OutputLog {
    redactor: Redactor,
    /// At least the last `MAX_BYTES`.
    end: Vec<u8>,
    pub length: usize,
    /// It is given up if it can't be written.
    pub file: Option<NamedTempFile>,
}

impl OutputLog {
    pub fn with_file() -> Self {
        Self { file: NamedTempFile::with_prefix("ultra-bash-").ok(), ..Self::default() }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let hidden = self.redactor.push(chunk);
        self.keep(&hidden);
    }

    /// The end of the output, and whether that is all of it.
    pub fn tail(&mut self) -> (String, bool) {
        let held = self.redactor.finish();
        self.keep(&held);
        // Bytes that aren't UTF-8 grow when they are replaced.
        let text = String::from_utf8_lossy(&self.end);
        let window = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..];
        let lines: Vec<&str> = window.split_inclusive('\n').collect();
        let first = lines.len().saturating_sub(MAX_LINES);
        (lines[first..].concat(), self.length == self.end.len() && first == 0 && window.len() == text.len())
    }

    fn keep(&mut self, bytes: &[u8]) {
        let fitting = &bytes[..bytes.len().min(MAX_FILE_BYTES.saturating_sub(self.length))];
        self.file.take_if(|file| file.write_all(fitting).is_err());
        self.length += bytes.len();
        self.end.drain(..self.end.len().saturating_sub(MAX_BYTES));
        self.end.extend_from_slice(bytes);
    }
}

pub const MAX_BYTES: usize = 50 * 1024;

pub const MAX_LINES: usize = 2000;
