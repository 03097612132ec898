//! Standard output, for results, and standard error, for all else. A closed one never causes a panic.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use console::{Term, style};
use serde::Serialize;

use crate::plan::draw::is_unprintable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Whole,
    /// The pipe was closed, as `head` closes it.
    ReaderLeft,
}

pub fn print(text: &str) -> Result<Delivery> {
    deliver(|out| out.write_all(text.as_bytes()))
}

/// A program gets the very bytes. A terminal gets colours, and none of the control characters that a file may have.
pub fn print_patch(patch: &[u8]) -> Result<Delivery> {
    if !console::user_attended() {
        return deliver(|out| out.write_all(patch));
    }
    let shown = |line: &str| {
        let plain = style(line.split('\t').map(one_line).collect::<Vec<_>>().join("\t"));
        let painted = match line.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'd', b'i', b'f', b'f', ..] => plain.bold(),
            [b'+', ..] => plain.green(),
            [b'-', ..] => plain.red(),
            [b'@', ..] => plain.cyan(),
            _ => plain,
        };
        format!("{painted}\n")
    };
    print(&String::from_utf8_lossy(patch).lines().map(shown).collect::<String>())
}

pub fn print_json(value: &impl Serialize) -> Result<Delivery> {
    deliver(|out| serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out)))
}

pub fn deliver(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Delivery> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Delivery::ReaderLeft),
        written => written.map(|()| Delivery::Whole).context("can't write to standard output"),
    }
}

pub fn tell(line: &str) {
    tell_styled(&(one_line(line) + "\n"));
}

pub fn warn(message: &str) {
    tell_styled(&format!("{} {}\n", style("warning:").yellow().bold().for_stderr(), one_line(message)));
}

pub fn error(message: &str) {
    tell_styled(&format!("{} {}\n", style("error:").red().bold().for_stderr(), one_line(message)));
}

/// For text whose data has been cleaned already.
pub fn tell_styled(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The columns of standard output, if it is a terminal.
pub fn width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| usize::from(columns))
}

/// Drops what could move the cursor, change colours or reorder text. Line breaks and tabs stay.
pub fn clean(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return text.to_owned();
    }
    text.chars().filter(|&letter| matches!(letter, '\n' | '\t') || !is_unprintable(letter)).collect()
}

pub fn one_line(text: &str) -> String {
    clean(text).replace(['\n', '\t'], " ")
}
