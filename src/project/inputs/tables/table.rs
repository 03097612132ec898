//! Rows of cells as records, keyed by their header. Cells stay strings, and what could be read in two ways is refused.

use std::collections::HashSet;
use std::sync::Arc;

use crate::engine::Value;
use crate::text::words::{clip, count, ticked};

pub(super) const MAX_TITLE_ROWS: usize = 20;
/// How many rows show what a column holds.
const SAMPLE_ROWS: usize = 50;
const TITLE: &str = "if a title stands above the header, remove it";
const TOTAL_WORDS: [&str; 10] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal", "totale", "suma"];

/// The place of a row, and what there is to say of it.
pub(super) type Remark = (usize, String);

/// One that has something in it.
pub(super) struct Row {
    /// Whatever its file names it by.
    pub place: usize,
    /// Whether an empty row stands above it.
    pub follows_gap: bool,
    pub cells: Vec<Arc<str>>,
}

/// The remarks are on rows that were skipped, or that may be no records.
pub(super) fn records(rows: Vec<Row>) -> Result<(Value, Vec<Remark>), Remark> {
    let (titles, rest) = rows.split_at(title_rows(&rows));
    let (header, body) = rest.split_first().ok_or((0, "it is empty; a table needs at least a header".to_owned()))?;
    let names: Vec<Arc<str>> = header.cells.iter().map(|name| name.trim().into()).collect();
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err((header.place, format!("the column {} stands twice in the header; rename one", ticked(name))));
    }
    if names.iter().all(|name| name.is_empty() || is_number(name)) {
        return Err((header.place, "this row has only numbers; a table needs a header that names its columns".into()));
    }
    let has_index = header.leaves_index_unnamed() && body.iter().any(|row| !row.cell(0).is_empty());
    let is_kept = |column: usize| names.get(column).is_some_and(|it| !it.is_empty()) || has_index && column == 0;
    let (is_spaced, named) = (header.is_spaced(), header.width());

    let record = |(index, row): (usize, &Row)| {
        let refuse = |cause: String| Err((row.place, cause));
        if is_spaced && row.cells.iter().chain(&header.cells).any(|cell| cell.starts_with(" \"")) {
            return refuse("a space stands before a quoted cell, which makes its quotes text; remove it".into());
        }
        if row.cells.len() < named || row.cells.len() > names.len() && row.width() > names.len() {
            let is_title = index == 0 && row.cells.len() > names.len();
            let advice = if is_title { TITLE } else { "a cell with the separator in it needs quotes" };
            let cells = count(row.cells.len(), "cell");
            return refuse(format!("this row has {cells}, and the header has {}; {advice}", names.len()));
        }
        if let Some(column) = (0..row.cells.len()).find(|&column| !is_kept(column) && !row.cell(column).is_empty()) {
            return Err((header.place, format!("column {} has cells and no name; name it, or {TITLE}", column + 1)));
        }
        if (0..named).all(|column| bare(row.cell(column)) == bare(header.cell(column))) {
            return refuse("the header stands here again, as in files that were joined; remove it".into());
        }
        let text =
            |cell: &Arc<str>| cell.strip_prefix(' ').filter(|_| is_spaced).map_or_else(|| cell.clone(), Arc::from);
        let field = |column: usize| (names[column].clone(), Value::String(text(&row.cells[column])));
        Ok(Value::Object((0..named).filter(|&column| is_kept(column)).map(field).collect()))
    };
    let records = body.iter().enumerate().map(record).collect::<Result<_, _>>()?;
    let skipped = titles.first().map(|first| {
        (first.place, format!("{} above the header skipped, as a title: {}", count(titles.len(), "row"), first.start()))
    });
    Ok((records, skipped.into_iter().chain(units(body)).chain(totals(body)).chain(footer(header, body)).collect()))
}

/// How many rows stand above the header. It is none, unless the table below makes that plain.
fn title_rows(rows: &[Row]) -> usize {
    let below = |index: usize| &rows[index + 1..rows.len().min(index + 1 + SAMPLE_ROWS)];
    let names_all = |&index: &usize| {
        let header = &rows[index];
        let is_named = |column: usize| !header.cell(column).is_empty() || column == 0 && header.leaves_index_unnamed();
        below(index).iter().all(|row| row.cells.len() >= header.width() && row.filled().all(is_named))
    };
    let is_plain = |&index: &usize| {
        let (header, titles) = (&rows[index], &rows[..index]);
        let (width, widest) = (header.filled().count(), titles.iter().map(|it| it.filled().count()).max().unwrap_or(0));
        let is_set_apart = rows[1..=index].iter().any(|row| row.follows_gap);
        let heads_numbers = header.has_word_above_numbers(below(index));
        // A header may have a year in it. One column of texts with commas looks like a title over a spaced table.
        let is_like_header = !header.cells.iter().any(|cell| is_number(cell)) && !header.is_spaced();
        // Under a header that names only some of its columns, the first record fills them all.
        let is_like_record = widest > 1 && header.resembles(below(index));
        !below(index).is_empty()
            && match (is_set_apart, heads_numbers) {
                (true, true) => true,
                (true, false) => widest <= width / 2 || widest < width && is_like_header,
                (false, true) => widest <= width / 2,
                (false, false) => widest <= width / 2 && width > 2 && is_like_header && !is_like_record,
            }
    };
    let mut headers = (0..rows.len().min(MAX_TITLE_ROWS + 1)).filter(names_all);
    match headers.next() {
        // A title may be as wide as its table.
        Some(0) => {
            headers.next().filter(|&next| next == 1 && rows[1].follows_gap && rows[1].has_word_above_numbers(below(1)))
        }
        first => first.filter(is_plain),
    }
    .unwrap_or(0)
}

fn units(body: &[Row]) -> Option<Remark> {
    let (first, rest) = body[..body.len().min(SAMPLE_ROWS)].split_first()?;
    (!first.cells.iter().any(|cell| is_number(cell)) && first.has_word_above_numbers(rest)).then(|| {
        let what = "this row has words where those below have numbers, as a header or units do";
        (first.place, format!("{what}, and is read as a record: {}", first.start()))
    })
}

fn totals(body: &[Row]) -> impl Iterator<Item = Remark> {
    let is_total = |(index, row): &(usize, &Row)| {
        let label = row.filled().next().map_or("", |column| bare(row.cell(column)).trim_end_matches(':'));
        let has_word = TOTAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(label));
        let is_last = index + 1 == body.len() && *index > 0;
        has_word
            && (is_last || row.filled().skip(1).all(|column| is_number(row.cell(column))) && row.filled().count() > 1)
            || is_last && adds_up(row, &body[..*index])
    };
    let remark = |(_, row): (usize, &Row)| {
        (row.place, format!("this looks like a row of totals, and is read as a record: {}", row.start()))
    };
    body.iter().enumerate().filter(is_total).take(3).map(remark)
}

fn footer(header: &Row, body: &[Row]) -> Option<Remark> {
    let last = body.last().filter(|row| row.follows_gap && row.filled().count() * 3 <= header.filled().count())?;
    Some((last.place, format!("this looks like a note below the table, and is read as a record: {}", last.start())))
}

/// Whether it lacks cells that all others have, and has the sum of a column.
fn adds_up(last: &Row, above: &[Row]) -> bool {
    let amount = |row: &Row, column: usize| row.cell(column).parse::<f64>().ok();
    let is_sum = |column: usize| {
        let sum: Option<f64> = above.iter().map(|row| amount(row, column)).sum();
        sum.zip(amount(last, column)).is_some_and(|(sum, total)| sum != 0.0 && (sum - total).abs() < 0.005)
    };
    above.len() > 1 && above.iter().all(|row| row.filled().count() > last.filled().count()) && last.filled().any(is_sum)
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell.trim())
    }

    fn filled(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cell(column).is_empty())
    }

    /// Up to its last filled cell.
    fn width(&self) -> usize {
        self.filled().next_back().map_or(0, |last| last + 1)
    }

    /// pandas and R write the row's number first, under no name.
    fn leaves_index_unnamed(&self) -> bool {
        self.width() > 1 && self.filled().eq(1..self.width())
    }

    /// In a table typed as `a, b`, the space is layout.
    fn is_spaced(&self) -> bool {
        self.cells.len() > 1 && self.cells[1..].iter().all(|cell| cell.starts_with(' '))
    }

    fn has_word_above_numbers(&self, below: &[Self]) -> bool {
        let is_word = |cell: &str| !cell.contains(|it: char| it.is_ascii_digit());
        let has_numbers = |column: usize| !below.is_empty() && below.iter().all(|row| is_number(row.cell(column)));
        self.filled().any(|column| is_word(self.cell(column)) && has_numbers(column))
    }

    /// Whether a cell stands again further down its column, digits aside, as `T1` does above `T2`.
    fn resembles(&self, below: &[Self]) -> bool {
        let shape = |cell: &str| cell.replace(|it: char| it.is_ascii_digit(), "0");
        self.filled().any(|column| below.iter().any(|row| shape(row.cell(column)) == shape(self.cell(column))))
    }

    fn start(&self) -> String {
        ticked(&clip(&self.filled().map(|column| self.cell(column)).collect::<Vec<_>>().join(", "), 60))
    }
}

/// Amounts and dates count, in whichever way they are written.
fn is_number(cell: &str) -> bool {
    cell.contains(|it: char| it.is_ascii_digit())
        && cell.chars().all(|it| it.is_ascii_digit() || " .,+-/:%$€£'".contains(it))
}

/// A cell without what differs between two copies of a header.
fn bare(cell: &str) -> &str {
    cell.trim_matches(['\u{feff}', '"', ' '])
}
