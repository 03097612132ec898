//! A workbook with one sheet. Every cell is a value, so none is a formula.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};

use super::table::{Table, text_of};
use crate::engine::Value;
use crate::text::words::{clip, count};

const MAX_CELL_UNITS: usize = 32_767;
const MAX_DIGITS: usize = 15;
const MAX_WIDTH: usize = 60;

/// What a spreadsheet would show just as this text.
enum Typed {
    /// With its format.
    Number(f64, String),
    Date(ExcelDateTime, &'static str),
    Flag(bool),
}

pub fn bytes(table: &Table, warn: impl FnOnce(&str)) -> Result<Vec<u8>> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet_with_constant_memory()?;
    // Excel reserves one name.
    let _ = sheet.set_name(&table.name[..table.name.len().min(31)]);
    let cut = fill(sheet, table).context("the rows don't fit into a sheet; write CSV")?;
    if cut > 0 {
        warn(&format!(
            "{} cut to the 32,767 characters that Excel allows; CSV and JSON Lines have all",
            count(cut, "cell")
        ));
    }
    Ok(workbook.save_to_buffer()?)
}

/// Gives how many cells were too long.
fn fill(sheet: &mut Worksheet, table: &Table) -> Result<usize> {
    let last = u16::try_from(table.columns.len().saturating_sub(1))?;
    // One `007` makes its whole column text.
    let is_typed = |column: usize| {
        let mut texts = table.rows.iter().filter_map(|row| row[column].as_str());
        column < table.input_columns && texts.all(|text| text.is_empty() || typed(text).is_some())
    };
    let typed_columns: Vec<bool> = (0..table.columns.len()).map(is_typed).collect();
    for (column, name) in (0..=last).zip(&table.columns) {
        let texts =
            table.rows.iter().take(200).map(|row| clip(&text_of(&row[usize::from(column)]), MAX_WIDTH).chars().count());
        sheet.set_column_width(column, (texts.fold(name.chars().count() + 2, usize::max).min(MAX_WIDTH) + 2) as f64)?;
        sheet.write_string_with_format(0, column, &**name, &Format::new().set_bold())?;
    }
    sheet.set_freeze_panes(1, 0)?.autofilter(0, 0, u32::try_from(table.rows.len())?, last)?;

    let (mut formats, mut cut) = (HashMap::<String, Format>::new(), 0);
    for (row, cells) in (1..).zip(&table.rows) {
        for ((column, cell), &is_typed) in (0..=last).zip(cells).zip(&typed_columns) {
            let text = text_of(cell);
            let typed = match cell.bare() {
                Value::Bool(flag) => Some(Typed::Flag(*flag)),
                Value::Number(number) if number.is_f64() => {
                    number.as_f64().map(|it| Typed::Number(it, "General".into()))
                }
                Value::Number(_) => typed(&text),
                _ => is_typed.then(|| typed(&text)).flatten(),
            };
            let mut format =
                |code: &str| formats.entry(code.into()).or_insert_with(|| Format::new().set_num_format(code)).clone();
            match typed {
                Some(Typed::Flag(flag)) => sheet.write_boolean(row, column, flag)?,
                Some(Typed::Number(number, code)) if code == "General" => sheet.write_number(row, column, number)?,
                Some(Typed::Number(number, code)) => {
                    sheet.write_number_with_format(row, column, number, &format(&code))?
                }
                Some(Typed::Date(date, code)) => sheet.write_datetime_with_format(row, column, date, &format(code))?,
                None if text.len() > MAX_CELL_UNITS && text.encode_utf16().count() > MAX_CELL_UNITS => {
                    cut += 1;
                    let start: Vec<u16> = text.encode_utf16().take(MAX_CELL_UNITS - 1).collect();
                    sheet.write_string(row, column, String::from_utf16_lossy(&start) + "…")?
                }
                None => sheet.write_string(row, column, text)?,
            };
        }
    }
    Ok(cut)
}

fn typed(text: &str) -> Option<Typed> {
    match text {
        "TRUE" | "FALSE" => Some(Typed::Flag(text == "TRUE")),
        _ => number(text).or_else(|| date(text)),
    }
}

fn number(text: &str) -> Option<Typed> {
    let (plain, percent) = text.strip_suffix('%').map_or((text, ""), |plain| (plain, "%"));
    let digits = plain.strip_prefix('-').unwrap_or(plain);
    let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
    let is_plain = (whole == "0" || !whole.is_empty() && !whole.starts_with('0'))
        && !digits.ends_with('.')
        && whole.len() + decimals.len() <= MAX_DIGITS
        && whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit());
    let value: f64 = plain.parse().ok().filter(|_| is_plain)?;
    // `General` drops trailing zeros, and rounds what has over 11 characters.
    let format = match decimals.len() {
        _ if percent.is_empty() && !decimals.ends_with('0') && digits.len() <= 11 => "General".to_owned(),
        0 => format!("0{percent}"),
        places => format!("0.{}{percent}", "0".repeat(places)),
    };
    Some(Typed::Number(if percent.is_empty() { value } else { value / 100.0 }, format))
}

fn date(text: &str) -> Option<Typed> {
    let time = text.parse::<jiff::civil::DateTime>().ok().filter(|it| it.year() > 1900)?;
    let format = match text.len() {
        10 if time.date().to_string() == text => "yyyy-mm-dd",
        19 if time.to_string() == text => "yyyy-mm-dd hh:mm:ss",
        _ => return None,
    };
    Some(Typed::Date(ExcelDateTime::parse_from_str(text).ok()?, format))
}
