//! CSV and TSV as spreadsheets save them. Cells stay strings, and what could be read in two ways is refused.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use csv::{ReaderBuilder, StringRecord};

use crate::engine::Value;
use crate::text::Source;
use crate::text::words::{count, ticked};

const TITLE: &str = "if a title stands above the header, remove it";

/// The offset of a row, and what is wrong with it.
type Refusal = (usize, String);

#[derive(Clone, Copy)]
struct Table<'a> {
    text: &'a str,
    separator: u8,
    has_quoting: bool,
}

/// `separators` are those that the file may use, the usual one first.
pub(super) fn read(source: &Source, separators: &[u8]) -> Result<Value> {
    let whole = super::with_line_feeds(&source.text);
    // Excel reads and writes a first line such as `sep=;`.
    let (text, separators) = match whole.as_bytes() {
        [b's', b'e', b'p', b'=', stated, b'\n', ..] => (&whole[6..], std::slice::from_ref(stated)),
        _ => (&whole[..], separators),
    };
    choose(text, separators).and_then(Table::records).map_err(|(offset, cause)| {
        let before = &whole[..whole.len() - text[offset..].trim_start_matches('\n').len()];
        anyhow!("{}:{}: {cause}", source.name, before.matches('\n').count() + 1)
    })
}

fn choose<'a>(text: &'a str, separators: &[u8]) -> Result<Table<'a>, Refusal> {
    let with = |&separator: &u8| {
        let table = Table { text, separator, has_quoting: true };
        // Many programs write TSV with no quoting at all.
        Table { has_quoting: separator != b'\t' || table.check_quotes().is_ok(), ..table }
    };
    let tables: Vec<Table> = separators.iter().map(with).collect();
    let widths = |table: &Table<'a>| table.rows().map(|(_, row)| row.len());
    let start = tables[0].rows().next().map_or(0, |(offset, _)| offset);
    let splitting: Vec<Table> = tables.iter().filter(|it| widths(it).next() > Some(1)).copied().collect();
    let is_even = |table: &&Table<'a>, skipped: usize| {
        let mut widths = widths(table).skip(skipped);
        table.check_quotes().is_ok()
            && widths.next().is_some_and(|first| first > 1 && widths.all(|width| width == first))
    };
    match splitting[..] {
        [only] if !tables.iter().any(|it| it.separator != only.separator && is_even(&it, 1)) || is_even(&&only, 0) => {
            Ok(only)
        }
        [] | [_] if tables.iter().any(|table| is_even(&table, 1)) => Err((
            start,
            format!("this line has fewer cells than all that follow; {TITLE}, or else put cells in quotes"),
        )),
        [] => Ok(tables[0]),
        _ => match splitting.iter().filter(|table| is_even(table, 0)).collect::<Vec<_>>()[..] {
            [] => Ok(*splitting.iter().max_by_key(|table| widths(table).next()).expect("there are several")),
            [only] => Ok(*only),
            _ => Err((start, "either of two signs could separate the cells; add a first line such as `sep=;`".into())),
        },
    }
}

impl<'a> Table<'a> {
    /// Each row that has something in it, with its offset.
    fn rows(self) -> impl Iterator<Item = (usize, StringRecord)> + use<'a> {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.separator).quoting(self.has_quoting);
        let rows = builder.from_reader(self.text.as_bytes()).into_records().flatten();
        // A row of another separator is empty too.
        let rows = rows.filter(|row| !row.as_slice().trim_matches([' ', '\t', ',', ';']).is_empty());
        rows.map(|row| (row.position().map_or(0, |at| at.byte() as usize), row))
    }

    fn records(self) -> Result<Value, Refusal> {
        if self.has_quoting {
            self.check_quotes()?;
        }
        let mut rows = self.rows();
        let (start, header) =
            rows.next().ok_or((0, "the file is empty; a table needs at least a header".to_owned()))?;
        let names: Vec<Arc<str>> = header.iter().map(|name| name.trim().into()).collect();
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err((start, format!("the column {} stands twice in the header; rename one", ticked(name))));
        }
        if names.iter().all(|name| name.is_empty() || name.parse::<i64>().is_ok()) {
            return Err((
                start,
                "this line has only numbers; a table needs a header that names its columns".to_owned(),
            ));
        }
        // In a table typed as `a, b`, the space is layout.
        let is_spaced = names.len() > 1 && header.iter().skip(1).all(|name| name.starts_with(' '));
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);

        let record = |(index, (offset, row)): (usize, (usize, StringRecord))| {
            let filled =
                || row.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()).map(|(column, _)| column);
            if row.len() < named || filled().any(|column| column >= names.len()) {
                let advice = if index == 0 && row.len() > names.len() {
                    TITLE
                } else {
                    "a cell with the separator in it needs quotes"
                };
                return Err((
                    offset,
                    format!("this row has {}, and the header has {}; {advice}", count(row.len(), "cell"), names.len()),
                ));
            }
            if let Some(column) = filled().find(|&column| names[column].is_empty()) {
                return Err((start, format!("column {} has cells and no name; name it, or {TITLE}", column + 1)));
            }
            if row.iter().map(|cell| cell.trim_start_matches('\u{feff}')).eq(&header) {
                return Err((
                    offset,
                    "the header stands here again, as in files that were joined; remove it".to_owned(),
                ));
            }
            let cells = row.iter().map(|cell| if is_spaced { cell.strip_prefix(' ').unwrap_or(cell) } else { cell });
            let fields = names.iter().zip(cells).filter(|(name, _)| !name.is_empty());
            Ok(Value::Object(fields.map(|(name, cell)| (name.clone(), cell.into())).collect()))
        };
        rows.enumerate().map(record).collect()
    }

    /// The reader forgives a quote that is never closed, and would take the rest of the file for one cell.
    fn check_quotes(self) -> Result<(), Refusal> {
        let (bytes, mut at) = (self.text.as_bytes(), 0);
        let parts_cells = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == self.separator || byte == b'\n');
        while let Some(open) = self.text[at..].find('"').map(|offset| at + offset) {
            at = open + 1;
            let is_opening = parts_cells(bytes[..open].last());
            if !is_opening {
                continue;
            }
            loop {
                let never_closed = || (open, "a quote opens a cell here, and is never closed".to_owned());
                at += self.text[at..].find('"').ok_or_else(never_closed)? + 1;
                match bytes.get(at) {
                    Some(b'"') => at += 1,
                    next if parts_cells(next) => break,
                    _ => {
                        return Err((
                            open,
                            "the quoted cell that starts here has a lone quote in it; write it as \"\"".into(),
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}
