//! Rows for spreadsheets and other programs.

pub mod delimited;
mod table;
pub mod xlsx;

pub use table::{Table, text_of};
