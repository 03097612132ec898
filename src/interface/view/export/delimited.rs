//! CSV and TSV that a spreadsheet can open safely.

use std::borrow::Cow;
use std::io::{self, Write};

use super::table::{Table, text_of};
use crate::interface::view::terminal;

/// Without it, Excel takes the file for one of Windows' own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn write(table: &Table, separator: u8, is_terminal: bool, out: &mut dyn Write) -> io::Result<()> {
    if !is_terminal {
        out.write_all(BYTE_ORDER_MARK.as_bytes())?;
    }
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    let mut write = |cells: &mut dyn Iterator<Item = Cow<str>>| {
        let cells = cells.map(|cell| defused(if is_terminal { terminal::clean(&cell).into() } else { cell }));
        let cells: Vec<Cow<str>> = cells.collect();
        writer.write_record(cells.iter().map(|cell| cell.as_bytes())).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    write(&mut table.columns.iter().map(|name| Cow::from(&**name)))?;
    for row in &table.rows {
        write(&mut row.iter().map(text_of))?;
    }
    writer.flush()
}

/// An apostrophe keeps a spreadsheet from taking a cell for a formula. A signed amount is none, nor is a lone sign.
fn defused(cell: Cow<str>) -> Cow<str> {
    let is_harmless = |rest: &str| {
        rest.chars().all(|it| it.is_ascii_digit() || ".,%$€£ ".contains(it))
            || rest.parse::<f64>().is_ok_and(f64::is_finite)
    };
    let start = cell.trim_start();
    match start.strip_prefix(['+', '-']) {
        Some(rest) if is_harmless(rest) => cell,
        None if !start.starts_with(['=', '@']) => cell,
        _ => format!("'{cell}").into(),
    }
}
