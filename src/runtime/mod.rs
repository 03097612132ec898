//! All that touches the world: files, settings, models, tools, and the tokio runner that drives the engine.
//!
//! It runs only plans, and never imports the compiler.

pub mod agent;
pub mod catalog;
#[cfg(feature = "temporal")]
pub mod cluster;
mod context_files;
pub mod dry_run;
pub mod files;
mod folders;
pub mod inputs;
pub mod keys;
pub mod prices;
pub mod runner;
pub mod settings;
pub mod store;
pub mod tools;
pub mod workflows;

use std::sync::{Mutex, MutexGuard};

pub use context_files::ContextFiles;
pub use folders::Folders;
pub use settings::Settings;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics with the lock")
}
