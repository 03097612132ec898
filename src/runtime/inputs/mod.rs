//! A file as the value of an argument. An error names the file, the line and the cause.

mod table;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::files;
use crate::engine::Value;
use crate::text::Source;

/// Reads a file by its extension. Standard input is `-`, or `-.csv` and the like.
/// `warn` gets what is read as it stands, and may not be meant so.
pub fn read(path: &Path, warn: impl FnMut(&str)) -> Result<Value> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if ["xlsx", "xls", "ods", "numbers"].iter().any(|workbook| extension == *workbook) {
        bail!("{} is a workbook; save its sheet as CSV", path.display());
    }
    let source = text_of(if is_standard_input(path) { Path::new("-") } else { path })?;
    match extension.to_str().unwrap_or_default() {
        "json" | "jsonc" => Ok(Value::from(&files::parse_input(&source)?)),
        "jsonl" | "ndjson" => json_lines(&source),
        "csv" => table::read(&source, b",;\t", warn),
        "tsv" => table::read(&source, b"\t", warn),
        _ => Ok(source.text.as_str().into()),
    }
}

/// The lines that aren't blank.
pub fn lines(path: &Path) -> Result<Value> {
    Ok(text_of(path)?.text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).map(Value::from).collect())
}

pub fn is_standard_input(path: &Path) -> bool {
    path.with_extension("") == Path::new("-")
}

fn text_of(path: &Path) -> Result<Source> {
    let source = files::read_source(path)?;
    let cause = "holds NUL bytes, as a binary file or UTF-16 without a byte-order mark does; save it as UTF-8";
    ensure!(!source.text.contains('\0'), "{} {cause}", source.name);
    Ok(source)
}

fn json_lines(source: &Source) -> Result<Value> {
    let text = with_line_feeds(&source.text);
    // Files that were joined have a byte-order mark in the middle.
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}'))
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    let record = |(line, number): (&str, usize)| {
        let place = || format!("{}:{number}", source.name);
        let record = files::parse_input_line(line).with_context(place)?;
        ensure!(record.is_object(), "{}: each line must be one object; name a file of plain JSON `.json`", place());
        Ok(Value::from(&record))
    };
    lines.map(record).collect()
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
