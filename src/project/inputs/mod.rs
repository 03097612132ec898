//! Files as the values of arguments. An error names the file, the place and the cause.

mod archive;
pub mod attachments;
mod documents;
mod reader;
mod tables;
mod text;

pub use attachments::Attachments;
pub use reader::{Reader, is_standard_input, without_sheet};
