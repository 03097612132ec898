//! Workbooks as inputs. tests/it/peers has those that LibreOffice writes.

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};

use crate::inputs::{echo, read};
use crate::support::office::zipped;
use crate::support::*;

/// A sheet with a title and a cell of each kind, and the record that it is read as.
pub fn of_each_kind() -> (Vec<u8>, Value) {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    let format = |code| Format::new().set_num_format(code);
    let time = |text| ExcelDateTime::parse_from_str(text).unwrap();
    sheet.write(0, 0, "Tickets of March").unwrap();
    sheet.write_row(2, 12, ["rate", "zip4", "invoice", "loss"]).unwrap();
    sheet
        .write_row(2, 1, ["id", "text", "sum", "zip", "price", "share", "day", "moment", "time", "flag", "blank"])
        .unwrap();
    sheet
        .write_row(3, 1, ["007", "Zoë & <b>\n  twice"])
        .unwrap()
        .write(3, 3, 0.1 + 0.2)
        .unwrap()
        .write(3, 10, true)
        .unwrap();
    for (column, number, code) in [
        (4, 501.0, "00000"),
        (5, 2.5, "0.00"),
        (6, 0.155, "0%"),
        (12, 15.0, "0\\%"),
        (13, 21_341_234.0, "00000\\-0000"),
        (14, 12_345.0, "\"INV-\"000"),
        (15, 0.5, "0.0%_);[Red]\\(0.0%\\)"),
    ] {
        sheet.write_with_format(3, column, number, &format(code)).unwrap();
    }
    for (column, text, code) in
        [(7, "2026-03-01", "d/m/yy"), (8, "2026-03-01T10:30:59", "d/m/yy h:mm"), (9, "08:05:00", "h:mm")]
    {
        sheet.write_with_format(3, column, time(text), &format(code)).unwrap();
    }
    workbook.add_worksheet().set_hidden(true).write(0, 0, "A list to pick from").unwrap();
    let record = json!({"id": "007", "text": "Zoë & <b>\n  twice", "sum": "0.3", "zip": "00501", "price": "2.50", "share": "15.5%",
        "day": "2026-03-01", "moment": "2026-03-01T10:30:59", "time": "08:05:00", "flag": "TRUE", "blank": "",
        "rate": "15%", "zip4": "02134-1234", "invoice": "INV-12345", "loss": "50.0%"});
    (workbook.save_to_buffer().unwrap(), json!([record]))
}

#[test]
fn a_sheet_reads_as_its_csv_would() {
    let (bytes, expected) = of_each_kind();
    read("a.XLSX", bytes).status(0).at("/return", expected).stderr_has("a.XLSX#Sheet1, row 1: 1 row above the header");
}

#[test]
fn the_zero_that_a_program_stores_for_each_formula_is_no_value() {
    let with = |results: [&str; 2]| {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet().write(0, 0, "sum").unwrap();
        sheet.write_column(1, 0, results.map(|result| Formula::new("=1+1").set_result(result))).unwrap();
        read("a.xlsx", workbook.save_to_buffer().unwrap())
    };
    with(["0", "0"]).refused("row 2 of `Sheet1` has a formula that was never computed");
    with(["0", "2"]).at("/return", json!([{"sum": "0"}, {"sum": "2"}]));
}

#[test]
fn several_filled_sheets_need_a_choice() {
    let mut workbook = Workbook::new();
    for name in ["March", "No #2"] {
        workbook.add_worksheet().set_name(name).unwrap().write_column(0, 0, ["month", name]).unwrap();
    }
    workbook.add_worksheet();
    let test = echo().file("a.xlsx", workbook.save_to_buffer().unwrap());
    let read = |argument| test.run_with(&["--dry-run", "--arg", argument]);
    read("x=@a.xlsx").refused("the filled sheets `March` and `No #2`; choose one, as in `@a.xlsx#March`");
    read("x=@a.xlsx#no #2").at("/return", json!([{"month": "No #2"}]));
    read("x=@a.xlsx#May").refused("no sheet `May`, only `March`");
}

#[test]
fn a_workbook_past_a_limit_is_refused() {
    let sheet = |rows: &str| zipped(&[("content.xml", &format!("<table:table table:name='S'>{rows}</table:table>"))]);
    let row = |rows: u32, columns: u32, text: &str| {
        format!(
            "<table:table-row table:number-rows-repeated='{rows}'><table:table-cell table:number-columns-repeated='{columns}'>\
             {text}</table:table-cell></table:table-row>"
        )
    };
    let rows = row(1, 1, "<text:p>a</text:p>") + &row(2, 1, "<text:p>b</text:p>") + &row(1_000_000, 16_000, "");
    read("a.ods", sheet(&rows)).at("/return", json!([{"a": "b"}, {"a": "b"}]));
    read("a.ods", sheet(&row(1_000_000, 16_000, &format!("<text:p>{}</text:p>", "x".repeat(1000)))))
        .refused("past the limit");

    let mut large = zipped(&[("xl/workbook.xml", "")]);
    let directory = large.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    large[directory + 24..directory + 28].copy_from_slice(&(600_u32 << 20).to_le_bytes());
    read("a.xlsx", large).refused("unpacks to more than the limit of 512 MiB");
}
