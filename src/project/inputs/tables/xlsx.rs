//! Excel's workbooks.

use std::io::{self, Cursor};
use std::sync::Arc;

use anyhow::{Result, bail};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::number_format::FormatCode;
use super::sheet::{self, Sheet};
use crate::project::inputs::archive::Archive;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Those that aren't wanted stay empty.
pub(super) fn sheets(mut archive: Archive, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Sheet>> {
    let is_uncomputed = asks_to_be_computed(&mut archive);
    let mut workbook: Workbook = Xlsx::new(archive.into_inner())?;
    let mut sheets = Vec::new();
    for listed in workbook.sheets_metadata().to_vec().into_iter().filter(|it| it.typ == SheetType::WorkSheet) {
        let sheet = sheets.push_mut(Sheet::new(listed.name));
        sheet.is_hidden = listed.visible != SheetVisible::Visible;
        if is_wanted(&sheet.name) {
            fill(&mut workbook, sheet, is_uncomputed)?;
        }
    }
    Ok(sheets)
}

/// Programs that write formulas don't compute them. They leave that to the spreadsheet that opens the file.
fn asks_to_be_computed(archive: &mut Archive) -> bool {
    let xml =
        archive.by_name("xl/workbook.xml").ok().and_then(|part| io::read_to_string(part).ok()).unwrap_or_default();
    ["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""].iter().any(|flag| xml.contains(flag))
}

fn fill(workbook: &mut Workbook, sheet: &mut Sheet, is_uncomputed: bool) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
    let codes = cells.styles().iter().map(|style| style.number_format.as_ref().map_or("", |it| &it.format_code));
    let (formats, general): (Vec<_>, _) = (codes.map(FormatCode::parse).collect(), FormatCode::default());
    let mut is_doubtful = false;
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let (row, column) = cell.get_position();
        is_doubtful |= *cell.get_value() == DataRef::Empty || is_uncomputed && is_zero(cell.get_value());
        let text = text_of(cell.get_value(), formats.get(style).unwrap_or(&general));
        if !text.is_empty() {
            sheet.put(row as usize, column as usize, text)?;
        }
    }
    drop(cells);
    if is_doubtful && let Some(row) = uncomputed_row(workbook, &sheet.name, is_uncomputed)? {
        let name = &sheet.name;
        bail!(
            "row {} of `{name}` has a formula that was never computed; open the file in a spreadsheet, and save it",
            row + 1
        );
    }
    Ok(())
}

/// Some programs store no value for a formula, and others store 0 for each.
fn uncomputed_row(workbook: &mut Workbook, sheet: &str, is_uncomputed: bool) -> Result<Option<u32>> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let (mut first, mut are_all_zero) = (None, is_uncomputed);
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        match (&cell.formula, &cell.value) {
            (None, _) => {}
            (_, DataRef::Empty) => return Ok(Some(cell.pos.0)),
            (_, value) => (first, are_all_zero) = (first.or(Some(cell.pos.0)), are_all_zero && is_zero(value)),
        }
    }
    Ok(first.filter(|_| are_all_zero))
}

fn is_zero(value: &DataRef) -> bool {
    match value {
        DataRef::DateTime(time) => time.as_f64() == 0.0,
        other => matches!(other, DataRef::Int(0) | DataRef::Float(0.0)),
    }
}

fn text_of(value: &DataRef, format: &FormatCode) -> Arc<str> {
    match value {
        DataRef::Int(number) => format.write(*number as f64).into(),
        DataRef::Float(number) => format.write(*number).into(),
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
