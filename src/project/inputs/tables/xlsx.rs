//! Excel's workbooks.

use std::io::Cursor;
use std::sync::Arc;

use anyhow::{Result, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::sheet::{self, Digits, Sheet};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Those that aren't wanted stay empty.
pub(super) fn sheets(bytes: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Sheet>> {
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes))?;
    let mut sheets = Vec::new();
    for listed in workbook.sheets_metadata().to_vec().into_iter().filter(|it| it.typ == SheetType::WorkSheet) {
        let sheet = sheets.push_mut(Sheet::new(listed.name));
        sheet.is_hidden = listed.visible != SheetVisible::Visible;
        if is_wanted(&sheet.name) {
            fill(&mut workbook, sheet)?;
        }
    }
    Ok(sheets)
}

fn fill(workbook: &mut Workbook, sheet: &mut Sheet) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
    let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
    let digits: Vec<Digits> =
        formats.map(|it| it.map(|it| Digits::like(&it.format_code)).unwrap_or_default()).collect();
    let mut has_empty = false;
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let (row, column) = cell.get_position();
        has_empty |= *cell.get_value() == DataRef::Empty;
        let text = text_of(cell.get_value(), digits.get(style).copied().unwrap_or_default());
        if !text.is_empty() {
            sheet.put(row as usize, column as usize, text)?;
        }
    }
    drop(cells);
    if has_empty { check_formulas(workbook, &sheet.name) } else { Ok(()) }
}

/// Programs that write formulas don't compute them, and such a cell would pass for an empty one.
fn check_formulas(workbook: &mut Workbook, sheet: &str) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        ensure!(
            cell.formula.is_none() || cell.value != DataRef::Empty,
            "row {} of `{sheet}` has a formula that was never computed; open the file in a spreadsheet, and save it",
            cell.pos.0 + 1
        );
    }
    Ok(())
}

fn text_of(value: &DataRef, digits: Digits) -> Arc<str> {
    match value {
        DataRef::Int(number) => digits.write(*number as f64).into(),
        DataRef::Float(number) => digits.write(*number).into(),
        DataRef::String(text) | DataRef::DurationIso(text) => text.as_str().into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(flag) => sheet::boolean(*flag).into(),
        DataRef::DateTime(time) => time_of(time).into(),
        DataRef::DateTimeIso(iso) => sheet::date_time(iso).into(),
        DataRef::Error(error) => error.to_string().into(),
        DataRef::Empty => Arc::default(),
    }
}

fn time_of(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        return sheet::clock_time(time.as_f64() * 86_400.0);
    }
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    sheet::date_time(&format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"))
}
