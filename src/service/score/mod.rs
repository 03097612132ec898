//! Results against known answers, and against those of another run.

mod comparison;
mod evaluation;
mod expectation;
mod label;
mod notation;
mod statistics;

pub use comparison::{Comparison, Contest, Difference, RunSummary, compare};
pub use evaluation::{Evaluation, FieldScore, Score, evaluate};
pub use expectation::Expectation;
