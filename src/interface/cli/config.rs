//! Which settings a command reads.

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::interface::view::terminal;
use crate::runtime::store::RunOptions;
use crate::runtime::{Folders, Settings};

#[derive(Args, Clone)]
pub(super) struct Config {
    /// One more file of settings, which wins over the others
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    pub settings: Option<PathBuf>,
    /// Ignore the project's settings, saved workflows and context files
    #[arg(long, help_heading = "Settings")]
    pub no_project_config: bool,
}

impl Config {
    /// The folders and settings that hold in the working folder.
    pub fn load(&self) -> Result<(Folders, Settings)> {
        self.load_in(Folders::here()?)
    }

    pub fn load_in(&self, folders: Folders) -> Result<(Folders, Settings)> {
        let (folders, settings) = self.load_quietly_in(folders)?;
        settings.warnings.iter().for_each(|warning| terminal::warn(warning));
        Ok((folders, settings))
    }

    pub fn load_quietly_in(&self, folders: Folders) -> Result<(Folders, Settings)> {
        let folders = Folders { trusts_project: !self.no_project_config, ..folders };
        Settings::load(&folders, self.settings.as_deref()).map(|settings| (folders, settings))
    }

    /// With what a run stored in place of what isn't given.
    pub fn or_stored(&self, stored: &RunOptions) -> Self {
        Self {
            settings: self
                .settings
                .as_ref()
                .and_then(|it| if it == "-" { Some(it.clone()) } else { path::absolute(it).ok() })
                .or(stored.settings.clone()),
            no_project_config: self.no_project_config || stored.no_project_config,
        }
    }
}
