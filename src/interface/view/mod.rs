//! What Ultra prints. Data that is shown to people loses its control characters on the way.

pub mod causes;
pub mod diagnostics;
pub mod dry_run;
pub mod events;
pub mod export;
pub mod figures;
pub mod findings;
pub mod forecast;
pub mod markdown;
pub mod outcome;
pub mod page;
pub mod picture;
pub mod progress;
pub mod report;
pub mod runs;
pub mod score;
pub mod spending;
pub mod table;
pub mod terminal;
pub mod transcript;
