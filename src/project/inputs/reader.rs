//! Reads the files of one run's arguments, each by its extension.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::Encoding;
use indexmap::IndexSet;

use super::attachments::Attachments;
use super::documents::{Document, chunks, docx, folder};
use super::tables::{delimited, workbook};
use super::text::{self, with_line_feeds};
use crate::engine::Value;
use crate::system::files;
use crate::text::Source;
use crate::text::words::{self, count, ticked};

/// Of all documents of one argument.
const MAX_TEXT_BYTES: usize = 256 << 20;
const MAX_NAMED: usize = 10;

#[derive(Default)]
pub struct Reader {
    /// For the files that aren't Unicode.
    pub encoding: Option<&'static Encoding>,
    /// The most tokens of a piece, if documents are split.
    pub chunk: Option<usize>,
    pub attachments: Attachments,
    /// The files that patterns have matched.
    pub matched: Vec<PathBuf>,
    /// What was skipped, or is read as it stands and may not be meant so.
    pub notes: Vec<String>,
}

impl Reader {
    /// Standard input is `-`, or `-.csv` and the like.
    pub fn value(&mut self, named: &Path) -> Result<Value> {
        let (path, sheet) = without_sheet(named);
        let extension = extension_of(path);
        let path = if is_standard_input(path) { Path::new("-") } else { path };
        let name = files::name_of(path);
        let bytes = || files::read_bytes(path).with_context(|| format!("can't read {name}"));
        match extension.as_str() {
            "json" | "jsonc" => Ok(Value::from(&files::parse_input(&self.source(path)?)?)),
            "jsonl" | "ndjson" => json_lines(&self.source(path)?),
            "csv" => delimited::read(&self.source(path)?, b",;\t", &mut self.notes),
            "tsv" => delimited::read(&self.source(path)?, b"\t", &mut self.notes),
            "xlsx" | "xlsm" | "ods" => workbook::read(&name, &bytes()?, sheet, &mut self.notes),
            "xls" | "xlsb" | "numbers" => bail!("{name} is a workbook that Ultra can't read; save it as .xlsx or CSV"),
            _ => {
                let document = Document::read(bytes()?, &extension, self.encoding, &mut self.attachments);
                Ok(document.and_then(Document::whole).with_context(|| format!("can't read {name}"))?.as_str().into())
            }
        }
    }

    /// The lines that aren't blank.
    pub fn lines(&self, path: &Path) -> Result<Value> {
        Ok(self
            .source(path)?
            .text
            .split(['\r', '\n'])
            .filter(|line| !line.trim().is_empty())
            .map(Value::from)
            .collect())
    }

    /// A record for each file that a pattern matches, or for each piece of it.
    pub fn documents(&mut self, patterns: &[&str]) -> Result<Value> {
        let (mut records, mut unread, mut empty, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for path in folder::matching(patterns, &mut self.notes)? {
            let name = path.display().to_string();
            match self.records_of(&path, &name) {
                Ok(pieces) if pieces.is_empty() => empty.push(name),
                Ok(pieces) => {
                    bytes += pieces.iter().filter_map(|it| it.peek("text")?.as_str()).map(str::len).sum::<usize>();
                    records.extend(pieces);
                }
                Err(error) => unread.push(format!("{name}: {error:#}")),
            }
            ensure!(bytes <= MAX_TEXT_BYTES, "the files hold more text than the limit of {} MiB", MAX_TEXT_BYTES >> 20);
            self.matched.push(path);
        }
        if !unread.is_empty() {
            let more = unread.get(MAX_NAMED).map(|_| format!(". And {} more", unread.len() - MAX_NAMED));
            let named = unread[..unread.len().min(MAX_NAMED)].join(". ");
            bail!(
                "{} can't be read, and `--files 'NAME=!GLOB'` leaves files out. {named}{}",
                count(unread.len(), "file"),
                more.unwrap_or_default()
            );
        }
        ensure!(!records.is_empty(), "each file that {} matches is empty", ticked(patterns[0]));
        let has_picture =
            |record: &&Value| record.peek("text").and_then(Value::as_str).is_some_and(|it| it.contains(docx::PICTURE));
        let illustrated: IndexSet<&str> =
            records.iter().filter(has_picture).filter_map(|it| it.peek("path")?.as_str()).collect();
        if !illustrated.is_empty() {
            self.notes.push(format!(
                "the pictures in {} aren't sent; a scan is, as a PDF or an image",
                words::list(illustrated, "and")
            ));
        }
        if !empty.is_empty() {
            let names = words::list(empty.iter().map(String::as_str), "and");
            self.notes.push(format!("an empty file makes no item: {names}"));
        }
        Ok(records.into_iter().collect())
    }

    fn records_of(&mut self, path: &Path, name: &str) -> Result<Vec<Value>> {
        let document =
            Document::read(files::read_bytes(path)?, &extension_of(path), self.encoding, &mut self.attachments)?;
        Ok(match self.chunk {
            _ if document.text.trim().is_empty() => Vec::new(),
            Some(tokens) => chunks::records(name, &document, tokens),
            None => vec![Value::record([("path", name.into()), ("text", document.whole()?.as_str().into())])],
        })
    }

    fn source(&self, path: &Path) -> Result<Source> {
        let name = files::name_of(path);
        let read = || text::decode(&files::read_bytes(path)?, self.encoding);
        Ok(Source::new(&name, read().with_context(|| format!("can't read {name}"))?))
    }
}

pub fn is_standard_input(path: &Path) -> bool {
    without_sheet(path).0.with_extension("") == Path::new("-")
}

/// Splits `FILE#SHEET`. Either may have a `#` of its own.
pub fn without_sheet(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().unwrap_or_default();
    let mut splits = text.match_indices('#').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    let split = splits.find(|(file, _)| ["xlsx", "xlsm", "ods"].contains(&extension_of(file).as_str()));
    split.filter(|_| !path.exists()).unwrap_or((path, None))
}

fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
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
