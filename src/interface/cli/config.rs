//! Which settings a command reads.

use std::ffi::OsString;
use std::path::{self, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::interface::view::terminal;
use crate::runtime::agent::BackendName;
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
    /// What runs each step [default: built-in]
    #[arg(long, value_enum, help_heading = "Settings")]
    pub backend: Option<BackendName>,
    /// Whether Pi may load the project's `.pi` folder [default: as Pi has decided]
    #[arg(long, value_name = "BOOL", help_heading = "Pi")]
    pub pi_trust: Option<bool>,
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
        let folders = Folders { trusts_project: !self.no_project_config, pi_trust: self.pi_trust, ..folders };
        let settings = Settings::load(&folders, self.settings.as_deref())?;
        Ok((folders, Settings { backend: self.backend.unwrap_or(settings.backend), ..settings }))
    }

    /// The same choices, for another `ultra` process.
    pub fn to_arguments(&self) -> Vec<OsString> {
        let backend = self.backend.and_then(|it| it.to_possible_value());
        let mut arguments: Vec<OsString> =
            self.settings.iter().flat_map(|it| ["--settings".into(), it.into()]).collect();
        arguments.extend(self.no_project_config.then(|| "--no-project-config".into()));
        arguments.extend(backend.map(|it| format!("--backend={}", it.get_name()).into()));
        arguments.extend(self.pi_trust.map(|trusts| format!("--pi-trust={trusts}").into()));
        arguments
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
            backend: self.backend.or(Some(stored.backend)),
            pi_trust: self.pi_trust.or(stored.pi_trust),
        }
    }
}
