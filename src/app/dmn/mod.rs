//! Decisions, interpreted from the native file.

mod coverage;
mod read;
mod table;
mod vocabulary;

pub use coverage::{Domain, check_coverage};
pub use read::{find, read_all, table};
pub use table::{HitPolicy, Table};
