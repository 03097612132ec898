//! The settings of a command that starts no run.

use anyhow::Result;

use crate::interface::view::terminal;
use crate::project::{Config, Folders, Settings};

/// Prints what is wrong with them.
pub(super) fn load(config: &Config) -> Result<(Folders, Settings)> {
    let (folders, settings) = config.load(Folders::here()?)?;
    for warning in &settings.warnings {
        terminal::warn(warning);
    }
    Ok((folders, settings))
}
