//! CSV, TSV and workbooks, as records.

pub mod delimited;
mod number_format;
mod ods;
mod sheet;
mod table;
pub mod workbook;
mod xlsx;
