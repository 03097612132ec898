//! Reading what users hand to Ultra.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::{atomic, links};
use crate::plan::{LoadError, Plan};
use crate::text::{self, MAX_FILE_BYTES, NotText, Source, Spanned, json};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    NotText(#[from] NotText),
}

/// How a path is shown. `-` is standard input.
pub fn name_of(path: &Path) -> String {
    if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    Ok(text::decode(&read_bytes(path)?)?)
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, ReadError> {
    let reader: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        links::check_tracked(path)?;
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_FILE_BYTES as u64 {
            return Err(ReadError::TooLarge);
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

pub fn read_source(path: &Path) -> Result<Source> {
    let name = name_of(path);
    let text = read_text(path).with_context(|| format!("can't read {name}"))?;
    Ok(Source::new(name, text))
}

/// Parses JSON as a spec is parsed. An error names the file, line and column.
pub fn parse_json(source: &Source) -> Result<Value> {
    parse_json_to_depth(source, json::MAX_DEPTH)
}

pub fn parse_plan(source: &Source) -> Result<Plan> {
    let file = parse_json_to_depth(source, json::MAX_DEPTH + Plan::EXTRA_DEPTH);
    Ok(Plan::from_file(file.map_err(|error| LoadError::Damaged(error.to_string()))?)?)
}

pub fn parse_json_to_depth(source: &Source, depth: usize) -> Result<Value> {
    json::parse_or_first_error(&source.text, depth)
        .map(|root| root.to_value())
        .map_err(|mistake| placed(source, mistake))
}

/// For a run's inputs, where a long number is most likely an id and mustn't be rounded.
pub fn parse_input(source: &Source) -> Result<Value> {
    json::parse_exactly(&source.text).map_err(|mistake| placed(source, mistake))
}

/// The caller names the place.
pub fn parse_input_line(line: &str) -> Result<Value> {
    json::parse_exactly(line).map_err(|mistake| anyhow!(mistake.value))
}

fn placed(source: &Source, mistake: Spanned<String>) -> anyhow::Error {
    let at = source.position(mistake.span.start);
    anyhow!("{}:{}:{}: {}", source.name, at.line, at.column, mistake.value)
}

/// Replaces a file's text, and keeps its encoding and its byte-order mark.
pub fn rewrite_text(path: &Path, text: &str) -> Result<()> {
    atomic::write(path, &text::Encoding::of(&fs::read(path)?).encode(text))
}

/// Whether it is standard input, a pipe or a device, which can't be read a second time.
pub fn is_stream(path: &Path) -> bool {
    let is_own = path.starts_with("/dev/fd") || path == "/dev/stdin" || path.starts_with("/proc");
    path == "-" || is_own || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// The bytes of all files below a folder, without following links.
pub fn size_under(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}
