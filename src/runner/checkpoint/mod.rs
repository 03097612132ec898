//! Keeps the account of who changed which file. All of it blocks, and so runs on threads for that.

mod lease;
mod loss;
mod pool;
mod recovery;
mod tracker;

pub use lease::Lease;
pub use loss::{Author, Losses};
pub use pool::Pool;
pub use recovery::recover;
pub use tracker::{Log, Tracker};
