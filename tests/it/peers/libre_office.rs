//! LibreOffice reads what Ultra writes, and Ultra what LibreOffice writes.

use crate::inputs::echo;
use crate::support::*;
use crate::{rows, workbooks};

fn convert(test: &Test, file: &str, format: &str) {
    let words = ["--headless", "--convert-to", format, "--outdir", "saved", file];
    Ran::from(test.program("soffice").args(words).spawn().unwrap()).status(0);
}

#[test]
#[ignore = "needs LibreOffice; tests/peers/run runs it"]
fn it_shows_the_cells_that_ultra_wrote() {
    let test = rows::with_workbook();
    // Commas, double quotes and UTF-8, with each text in quotes.
    convert(&test, "out.xlsx", "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,true");
    let saved = test.read("saved/out.csv");
    assert_has(&saved, r#""007",12,2.50,2026-03-01,TRUE,"12345678901234567890","Zoë",0.5,"42","#);
    assert_has(&saved, r#""8",-3,10%,2026-03-02,FALSE,"1","=A1","#);
}

#[test]
#[ignore = "needs LibreOffice; tests/peers/run runs it"]
fn ultra_reads_its_workbooks_and_documents() {
    let (workbook, expected) = workbooks::of_each_kind();
    let test = echo()
        .file("a.xlsx", workbook)
        .file("b.html", "<meta charset='utf-8'><h1>Terms</h1><p>The office fee is 5 €.</p>");
    for format in ["xlsx", "ods"] {
        convert(&test, "a.xlsx", format);
        test.run_with(&["--dry-run", "--arg", &format!("x=@saved/a.{format}")]).at("/return", expected.clone());
    }
    convert(&test, "b.html", "docx:MS Word 2007 XML");
    convert(&test, "saved/b.docx", "pdf");
    for (format, heading) in [("docx", "# "), ("pdf", "")] {
        let text = format!("{heading}Terms\n\nThe office fee is 5 €.");
        test.run_with(&["--dry-run", "--files", &format!("x=saved/*.{format}")]).at("/return/0/text", json!(text));
    }
}
