//! What Ultra prints. Data that is shown to people loses its control characters on the way.

pub mod diagnostics;
mod figures;
pub mod markdown;
pub mod outcome;
pub mod progress;
pub mod report;
pub mod table;
pub mod terminal;
