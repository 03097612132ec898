//! Text as people save it: decoding, positions, JSON with spans, and diagnostics.
//!
//! Pure, and imports no other folder.

mod code;
mod diagnostic;
pub mod json;
mod source;
mod span;
pub mod words;

pub use code::{Code, Severity};
pub use diagnostic::{Checked, Diagnostic, Report};
pub use source::{Encoding, MAX_FILE_BYTES, NotText, Source, decode};
pub use span::{Span, Spanned};
