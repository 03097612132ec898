//! Reading what users hand to Ultra, and writing without half-written files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::plan::{LoadError, Plan};
use crate::text::json::{self, Node};
use crate::text::words::clip;
use crate::text::{self, MAX_FILE_BYTES, NotText, Report, Source, Spanned};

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
    parse(&source.text, depth).map(|root| root.to_value()).map_err(|mistake| placed(source, mistake))
}

/// For a run's inputs, where a long number is most likely an id and mustn't be rounded.
pub fn parse_input(source: &Source) -> Result<Value> {
    parse_exactly(&source.text).map_err(|mistake| placed(source, mistake))
}

/// The caller names the place.
pub fn parse_input_line(line: &str) -> Result<Value> {
    parse_exactly(line).map_err(|mistake| anyhow!(mistake.value))
}

fn placed(source: &Source, mistake: Spanned<String>) -> anyhow::Error {
    let at = source.position(mistake.span.start);
    anyhow!("{}:{}:{}: {}", source.name, at.line, at.column, mistake.value)
}

fn parse_exactly(text: &str) -> Result<Value, Spanned<String>> {
    let root = parse(text, json::MAX_DEPTH)?;
    let Some(span) = root.rounded_integer(text) else { return Ok(root.to_value()) };
    let number = clip(&text[span.range()], 60);
    Err(Spanned::new(format!("{number} is past the limit of 64 bits, and would be rounded; put it in quotes"), span))
}

fn parse(text: &str, depth: usize) -> Result<Node, Spanned<String>> {
    let mut report = Report::default();
    let root = json::parse_to_depth(text, depth, &mut report);
    match (report.into_sorted().first(), root) {
        (None, Some(root)) => Ok(root),
        (None, None) => unreachable!("the parser reports why it gives nothing"),
        (Some(mistake), _) => Err(Spanned::new(mistake.in_one_line(), mistake.span)),
    }
}

/// Replaces a file's text, and keeps its encoding and its byte-order mark.
pub fn rewrite_text(path: &Path, text: &str) -> Result<()> {
    let units = || text.encode_utf16();
    let bytes: Vec<u8> = match &fs::read(path)?[..] {
        [0xff, 0xfe, ..] => [0xfeff].into_iter().chain(units()).flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => [0xfeff].into_iter().chain(units()).flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => format!("\u{feff}{text}").into(),
        _ => text.into(),
    };
    replace(path, |file| Ok(file.write_all(&bytes)?))
}

/// Makes a file that Ultra carries stand at this path. One that is right already is left alone.
pub fn unpack(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        replace(path, |file| Ok(file.write_all(content)?))
    };
    if fs::read(path).is_ok_and(|there| there == content) {
        return Ok(());
    }
    write().with_context(|| format!("can't write {}", path.display()))
}

/// Puts a file in place whole or not at all. A file that it replaces keeps its owner, its mode and its symlinks.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    if let Ok(old) = fs::metadata(&path) {
        // Only root may give a file away, and only root would otherwise take it.
        let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    let mut writer = BufWriter::new(draft.as_file());
    write(&mut writer)?;
    writer.flush()?;
    drop(writer);
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
