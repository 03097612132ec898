//! CSV and TSV as spreadsheets save them: finds the separator, and splits the text into cells.

use anyhow::{Result, anyhow};
use csv::{Reader, ReaderBuilder, StringRecord};

use super::table::{self, MAX_TITLE_ROWS, Remark, Row};
use crate::engine::Value;
use crate::project::inputs::text::with_line_feeds;
use crate::text::Source;

/// A row of another separator is empty too.
const BLANK: [char; 4] = [' ', '\t', ',', ';'];

/// One way to read a text. Its remarks are placed by offset.
#[derive(Clone, Copy)]
struct Reading<'a> {
    text: &'a str,
    separator: u8,
    has_quoting: bool,
}

/// `separators` are those that the file may use, the usual one first.
pub fn read(source: &Source, separators: &[u8], notes: &mut Vec<String>) -> Result<Value> {
    let whole = with_line_feeds(&source.text);
    // Excel reads and writes a first line such as `sep=;`.
    let (text, separators) = match whole.as_bytes() {
        [b's', b'e', b'p', b'=', stated, b'\n', ..] => (&whole[6..], std::slice::from_ref(stated)),
        _ => (&whole[..], separators),
    };
    let place = |(offset, cause): Remark| {
        let before = &whole[..whole.len() - text[offset..].trim_start_matches('\n').len()];
        format!("{}:{}: {cause}", source.name, before.matches('\n').count() + 1)
    };
    let (records, remarks) = choose(text, separators).and_then(Reading::records).map_err(|it| anyhow!(place(it)))?;
    notes.extend(remarks.into_iter().map(place));
    Ok(records)
}

fn choose<'a>(text: &'a str, separators: &[u8]) -> Result<Reading<'a>, Remark> {
    let with = |&separator: &u8| {
        let reading = Reading { text, separator, has_quoting: true };
        // Many programs write TSV with no quoting at all.
        Reading { has_quoting: separator != b'\t' || reading.check_quotes().is_ok(), ..reading }
    };
    let all: Vec<Reading> = separators.iter().map(with).collect();
    let even_from: Vec<(Reading, usize)> = all.iter().filter_map(|it| Some((*it, it.even_from()?))).collect();
    let soonest = even_from.iter().map(|(_, first)| *first).min();
    match even_from.iter().filter(|(_, first)| Some(*first) == soonest).collect::<Vec<_>>()[..] {
        [(only, _)] => Ok(*only),
        [] => Ok(*all.iter().rev().max_by_key(|it| it.rows().next().map(|(_, row)| row.len())).expect("there is one")),
        _ => Err((0, "either of two signs could separate the cells; add a first line such as `sep=;`".into())),
    }
}

impl<'a> Reading<'a> {
    fn reader(self) -> Reader<&'a [u8]> {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.separator).quoting(self.has_quoting);
        builder.from_reader(self.text.as_bytes())
    }

    /// Each row that has something in it, with its offset.
    fn rows(self) -> impl Iterator<Item = (usize, StringRecord)> + use<'a> {
        let rows = self.reader().into_records().flatten();
        let rows = rows.filter(|row| !is_blank(row.as_slice()));
        rows.map(|row| (row.position().map_or(0, |at| at.byte() as usize), row))
    }

    /// How many rows stand above those that all have the same number of cells, and several.
    fn even_from(self) -> Option<usize> {
        let (mut first, mut width, mut count) = (0, 0, 0);
        let (mut reader, mut row) = (self.reader(), StringRecord::new());
        while reader.read_record(&mut row).unwrap_or(false) {
            if is_blank(row.as_slice()) {
                continue;
            }
            if row.len() != width || width == 1 {
                (first, width) = (count, row.len());
            }
            count += 1;
            if first > MAX_TITLE_ROWS {
                return None;
            }
        }
        (width > 1 && (first == 0 || count - first > 1) && self.has_sound_quotes()).then_some(first)
    }

    fn has_sound_quotes(self) -> bool {
        !self.has_quoting || self.check_quotes().is_ok()
    }

    fn records(self) -> Result<(Value, Vec<Remark>), Remark> {
        if self.has_quoting {
            self.check_quotes()?;
        }
        let row = |(place, cells): (usize, StringRecord)| {
            let before = &self.text[..self.text.len() - self.text[place..].trim_start_matches('\n').len()];
            let above = before.strip_suffix('\n').map(|it| it.trim_end_matches(BLANK));
            Row {
                place,
                follows_gap: above.is_some_and(|it| it.is_empty() || it.ends_with('\n')),
                cells: cells.iter().map(Into::into).collect(),
            }
        };
        let (records, mut remarks) = table::records(self.rows().map(row).collect())?;
        remarks.extend(self.swallowed_rows().into_iter().chain(self.unsplit_rows()));
        Ok((records, remarks))
    }

    /// In TSV that was written with no quoting, two stray quotes make one cell of the rows between them.
    fn swallowed_rows(self) -> Option<Remark> {
        let is_quoted_tsv = self.separator == b'\t' && self.has_quoting && self.text.contains('"');
        is_quoted_tsv.then(|| Self { has_quoting: false, ..self }.even_from())?.filter(|first| *first == 0)?;
        let (offset, _) = self.rows().find(|(_, row)| row.as_slice().contains('\n'))?;
        Some((offset, "quotes make one cell of lines that could be rows; if they are, save it as CSV".to_owned()))
    }

    fn unsplit_rows(self) -> Option<Remark> {
        let sample: Vec<(usize, StringRecord)> = self.rows().skip(1).take(50).collect();
        let is_everywhere = |sign: &char| sample.iter().all(|(_, row)| row.len() == 1 && row[0].contains(*sign));
        let sign = [',', ';', '\t', '|'].into_iter().find(is_everywhere)?;
        Some((sample.first()?.0, format!("the table is read as one column, though each row has {sign:?} in it")))
    }

    /// The reader forgives a quote that is never closed, and would take the rest of the file for one cell.
    fn check_quotes(self) -> Result<(), Remark> {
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

fn is_blank(row: &str) -> bool {
    row.chars().all(|it| BLANK.contains(&it))
}
