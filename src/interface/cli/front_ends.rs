//! `ultra guide`, `ultra mcp`, `ultra setup`, and the hidden `ultra pi` that the Pi extension calls.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::config::Config;
use super::load::SpecFile;
use super::options::Standing;
use super::{Exit, block_on};
use crate::interface::agents::{Delegate, guide, mcp, pi};
use crate::interface::view::terminal;
use crate::interface::{context_of, watch};
use crate::runtime::store::{Journal, RunFolder};
use crate::runtime::{Folders, workflows};

#[derive(Args)]
pub(super) struct Guide {
    #[command(flatten)]
    config: Config,
}

#[derive(Args)]
pub(super) struct Mcp {
    #[command(flatten)]
    standing: Standing,
}

#[derive(Subcommand)]
pub(super) enum Setup {
    /// Give Pi the `run_workflow` tool and the `/ultra` command
    Pi {
        /// Take them away again
        #[arg(long)]
        remove: bool,
    },
}

/// Only the extension of the same build calls these, so they may change.
#[derive(Subcommand)]
pub(super) enum ForPi {
    Describe,
    Sections(Config),
    Call(Standing),
    Overlay { run: String },
}

impl Guide {
    pub fn execute(self) -> Result<Exit> {
        let (folders, settings) = self.config.load()?;
        terminal::print(&block_on(guide::whole(&folders, &settings))?).map(|_| Exit::Success)
    }
}

impl Mcp {
    pub fn execute(self) -> Result<Exit> {
        let Standing { config, model, .. } = self.standing;
        ensure!(config.settings.as_ref().is_none_or(|it| it != "-"), "standard input is the client's");
        let (folders, _) = config.load()?;
        let delegate = Delegate { folders, run_options: arguments_after(1) };
        block_on(mcp::serve(mcp::Server::new(delegate, config.to_arguments(), model))).map(|()| Exit::Success)
    }
}

impl Setup {
    pub fn execute(self) -> Result<Exit> {
        let (Self::Pi { remove }, folders) = (self, Folders::here()?);
        terminal::tell(&if remove { pi::files::remove(&folders)? } else { pi::files::install(&folders)? });
        Ok(Exit::Success)
    }
}

impl ForPi {
    pub fn execute(self) -> Result<Exit> {
        match self {
            Self::Describe => pi::print(&pi::describe(&Folders::here()?))?,
            Self::Sections(config) => {
                let (folders, settings) = config.load()?;
                block_on(async { pi::print(&json!(guide::sections(&folders, &settings).await)) })?;
            }
            Self::Call(Standing { config, .. }) => {
                let (folders, settings) = config.load_quietly_in(Folders::here()?)?;
                let params_of = |name: &str| {
                    let file = SpecFile::read(&workflows::locate(Path::new(name), &folders).ok()?).ok()?;
                    file.analyse(&context_of(&settings)).plan(name)?.params
                };
                block_on(pi::call(&Delegate { folders: folders.clone(), run_options: arguments_after(2) }, params_of))?;
            }
            Self::Overlay { run } => watch::relay(Journal::open(RunFolder::find(&Folders::here()?, &run)?)?)?,
        }
        Ok(Exit::Success)
    }
}

/// They have been checked, and each run gets them as they were typed.
fn arguments_after(command_words: usize) -> Vec<OsString> {
    env::args_os().skip(1 + command_words).collect()
}
