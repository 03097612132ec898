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
pub(super) fn read(source: &Source, separators: &[u8], mut warn: impl FnMut(&str)) -> Result<Value> {
    let whole = super::with_line_feeds(&source.text);
    // Excel reads and writes a first line such as `sep=;`.
    let (text, separators) = match whole.as_bytes() {
        [b's', b'e', b'p', b'=', stated, b'\n', ..] => (&whole[6..], std::slice::from_ref(stated)),
        _ => (&whole[..], separators),
    };
    let place = |(offset, cause): Refusal| {
        let before = &whole[..whole.len() - text[offset..].trim_start_matches('\n').len()];
        format!("{}:{}: {cause}", source.name, before.matches('\n').count() + 1)
    };
    let read = choose(text, separators).and_then(|table| Ok((table.records()?, table.doubts())));
    let (records, doubts) = read.map_err(|refusal| anyhow!(place(refusal)))?;
    doubts.into_iter().for_each(|doubt| warn(&place(doubt)));
    Ok(records)
}

fn is_number(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit()) && cell.trim().parse::<f64>().is_ok()
}

/// A cell without what differs between two copies of a header.
fn bare(cell: &str) -> &str {
    cell.trim_matches(['\u{feff}', '"', ' '])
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
        if names.iter().all(|name| name.is_empty() || is_number(name)) {
            return Err((
                start,
                "this line has only numbers; a table needs a header that names its columns".to_owned(),
            ));
        }
        // In a table typed as `a, b`, the space is layout.
        let is_spaced = names.len() > 1 && header.iter().skip(1).all(|name| name.starts_with(' '));
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);

        // pandas and R write the row's number first, under no name.
        let has_index = named > 1 && names[0].is_empty() && names[1..named].iter().all(|name| !name.is_empty());
        let is_kept = |column: usize| !names[column].is_empty() || has_index && column == 0;

        let record = |(index, (offset, row)): (usize, (usize, StringRecord))| {
            let filled =
                || row.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()).map(|(column, _)| column);
            if is_spaced && row.iter().chain(&header).any(|cell| cell.starts_with(" \"")) {
                return Err((
                    offset,
                    "a space stands before a quoted cell, which makes its quotes text; remove it".to_owned(),
                ));
            }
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
            if let Some(column) = filled().find(|&column| !is_kept(column)) {
                return Err((start, format!("column {} has cells and no name; name it, or {TITLE}", column + 1)));
            }
            if row.iter().map(bare).eq(header.iter().map(bare)) {
                return Err((
                    offset,
                    "the header stands here again, as in files that were joined; remove it".to_owned(),
                ));
            }
            let cells = row.iter().map(|cell| if is_spaced { cell.strip_prefix(' ').unwrap_or(cell) } else { cell });
            let fields =
                names.iter().zip(cells).enumerate().filter(|(column, _)| is_kept(*column)).map(|(_, field)| field);
            Ok(Value::Object(fields.map(|(name, cell)| (name.clone(), cell.into())).collect()))
        };
        rows.enumerate().map(record).collect()
    }

    /// In TSV that was written with no quoting, two stray quotes make one cell of the rows between them.
    fn swallowed_rows(self, width: usize) -> Option<Refusal> {
        let is_quoted_tsv = self.separator == b'\t' && self.has_quoting && self.text.contains('"');
        if !is_quoted_tsv || (Self { has_quoting: false, ..self }).rows().any(|(_, row)| row.len() != width) {
            return None;
        }
        let (offset, _) = self.rows().find(|(_, row)| row.as_slice().contains('\n'))?;
        Some((offset, "quotes make one cell of lines that could be rows; if they are, save it as CSV".to_owned()))
    }

    /// Rows that are well formed, and still look like no records.
    fn doubts(self) -> Vec<Refusal> {
        let sample: Vec<(usize, StringRecord)> = self.rows().take(50).collect();
        let [(_, header), (start, first), rest @ ..] = &sample[..] else { return Vec::new() };
        let mut doubts = Vec::from_iter(self.swallowed_rows(header.len()));
        let has_numbers =
            |column: usize| !rest.is_empty() && rest.iter().all(|(_, row)| row.get(column).is_some_and(is_number));
        let is_word = |cell: &str| cell.contains(char::is_alphabetic) && !cell.contains(|it: char| it.is_ascii_digit());
        if !first.iter().any(is_number)
            && first.iter().enumerate().any(|(column, cell)| is_word(cell) && has_numbers(column))
        {
            doubts.push((
                *start,
                format!("this row has words where those below have numbers, as a header or units do; {TITLE}"),
            ));
        }
        let is_everywhere = |sign: &char| sample[1..].iter().all(|(_, row)| row.as_slice().contains(*sign));
        if let Some(sign) = [',', ';', '\t', '|'].into_iter().find(is_everywhere).filter(|_| header.len() == 1) {
            doubts.push((*start, format!("the table is read as one column, though each row has {sign:?} in it")));
        }
        let is_total = |(_, row): &(usize, StringRecord)| {
            ["total", "grand total", "sum"].contains(&bare(&row[0]).to_lowercase().as_str())
        };
        let total = self.rows().skip(1).last().filter(is_total);
        doubts.extend(
            total.map(|(offset, _)| (offset, "this looks like a row of totals, and is read as a record".to_owned())),
        );
        doubts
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
