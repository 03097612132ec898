//! What Ultra prints. Data that is shown to people loses its control characters on the way.

pub mod diagnostics;
pub mod events;
pub mod figures;
pub mod markdown;
pub mod outcome;
pub mod progress;
pub mod report;
pub mod spending;
pub mod table;
pub mod terminal;
pub mod transcript;
