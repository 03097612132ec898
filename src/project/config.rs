//! The options that choose which settings count.

use std::path::{self, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::folders::Folders;
use super::settings::{Piped, Settings};
use super::settings_file::BackendName;
use crate::system::files;
use crate::text::Source;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// One more file of settings, which wins over the others
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    pub settings: Option<PathBuf>,
    /// Ignore the project's settings, saved workflows and context files
    #[arg(long, help_heading = "Settings")]
    pub no_project_config: bool,
    /// What runs each step: built-in, claude, codex, gemini, opencode, pi, or an agent of your settings [default: built-in]
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    pub backend: Option<BackendName>,
    /// Whether Pi may load the project's `.pi` folder [default: as Pi has decided]
    #[arg(long, value_name = "BOOL", help_heading = "Pi")]
    pub pi_trust: Option<bool>,
    /// Stands in for `settings`, if that was a pipe.
    #[arg(skip)]
    piped_settings: Option<Piped>,
}

impl Config {
    /// The folders and the settings that hold under these options.
    pub fn load(&self, folders: Folders) -> Result<(Folders, Settings)> {
        self.load_with(folders, self.chosen()?.as_ref())
    }

    /// Also leaves these options so that they give the same again later, and from another folder.
    pub fn load_for_run(&mut self, folders: Folders) -> Result<(Folders, Settings)> {
        let chosen = self.chosen()?;
        let (folders, settings) = self.load_with(folders, chosen.as_ref())?;
        self.backend = Some(settings.backend.clone());
        if let Some(path) = self.settings.take() {
            self.piped_settings = chosen.filter(|_| files::is_stream(&path)).map(Piped::of).transpose()?;
            self.settings = path::absolute(path).ok().filter(|_| self.piped_settings.is_none());
        }
        Ok((folders, settings))
    }

    fn load_with(&self, folders: Folders, chosen: Option<&Source>) -> Result<(Folders, Settings)> {
        let folders = Folders { trusts_project: !self.no_project_config, pi_trust: self.pi_trust, ..folders };
        let settings = Settings::load(&folders, chosen)?;
        Ok((folders, Settings { backend: self.backend.clone().unwrap_or(settings.backend), ..settings }))
    }

    fn chosen(&self) -> Result<Option<Source>> {
        match (&self.settings, &self.piped_settings) {
            (Some(path), _) => files::read_source(path).map(Some),
            (None, Some(Piped::Text(text))) => Ok(Some(Source::new("the run's settings", text))),
            (None, Some(Piped::Withheld)) => {
                bail!(
                    "the run's settings were piped and may hold a secret, so they aren't stored; pass `--settings` again"
                )
            }
            (None, None) => Ok(None),
        }
    }
}
