//! A workbook's sheet, with the cells that its CSV would have.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::table::Row;
use crate::project::inputs::text::with_line_feeds;
use crate::text::MAX_FILE_BYTES;

/// A few cells that are far apart would fill the memory with the empty ones between them.
const MAX_CELLS: usize = 20_000_000;

#[derive(Default)]
pub(super) struct Sheet {
    pub name: String,
    pub is_hidden: bool,
    /// Each is placed by its number.
    rows: Vec<Row>,
    empty: Arc<str>,
    width: usize,
    bytes: usize,
}

impl Sheet {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// Cells come row by row. Both count from 0.
    pub fn put(&mut self, row: usize, column: usize, text: Arc<str>) -> Result<()> {
        let above = self.rows.last().map(|last| last.place);
        if above != Some(row + 1) {
            self.rows.push(Row { place: row + 1, follows_gap: above.is_some_and(|it| it < row), cells: Vec::new() });
        }
        (self.width, self.bytes) = (self.width.max(column.saturating_add(1)), self.bytes + text.len());
        ensure!(
            self.width.saturating_mul(self.rows.len()) <= MAX_CELLS && self.bytes <= MAX_FILE_BYTES,
            "a sheet is past the limit of 20 million cells or {} MiB of text",
            MAX_FILE_BYTES >> 20
        );
        let cells = &mut self.rows.last_mut().expect("it has one").cells;
        cells.resize(cells.len().max(column + 1), self.empty.clone());
        cells[column] = if text.contains('\r') { with_line_feeds(&text).into() } else { text };
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn into_rows(mut self) -> Vec<Row> {
        self.rows.retain(|row| row.cells.iter().any(|cell| !cell.trim().is_empty()));
        for row in &mut self.rows {
            row.cells.resize(self.width, self.empty.clone());
        }
        self.rows
    }
}

/// A time of day, or a duration.
pub(super) fn clock_time(seconds: f64) -> String {
    let (sign, seconds) = (if seconds < 0.0 { "-" } else { "" }, seconds.abs().round() as u64);
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// From ISO 8601, to the second. Midnight stands for no time.
pub(super) fn date_time(iso: &str) -> String {
    let to_second = iso.split_once('.').map_or(iso, |(start, _)| start);
    to_second.trim_end_matches("T00:00:00").to_owned()
}

pub(super) fn boolean(flag: bool) -> &'static str {
    if flag { "TRUE" } else { "FALSE" }
}
