//! `ultra guide`, `ultra mcp`, `ultra setup`, and the hidden `ultra pi` that the Pi extension calls.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::executor::block_on;
use super::settings;
use crate::interface::clients::{Session, guide, mcp, pi};
use crate::interface::view::terminal;
use crate::interface::watch;
use crate::journal::{Journal, RunFolder};
use crate::project::{Config, Folders, RunOptions};
use crate::service::Exit;

#[derive(Args)]
pub(super) struct Guide {
    #[command(flatten)]
    config: Config,
}

#[derive(Args)]
pub(super) struct Mcp {
    #[command(flatten)]
    options: RunOptions,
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
    Call(Box<RunOptions>),
    Overlay { run: String },
}

impl Guide {
    pub fn execute(self) -> Result<Exit> {
        let (folders, settings) = settings::load(&self.config)?;
        terminal::print(&block_on(guide::whole(&folders, &settings))?).map(|_| Exit::Success)
    }
}

impl Mcp {
    pub fn execute(self) -> Result<Exit> {
        let session = Session::new(self.options)?;
        settings::load(&session.options.config)?;
        block_on(mcp::serve(session)).map(|()| Exit::Success)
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
                let (folders, settings) = settings::load(&config)?;
                block_on(async { pi::print(&json!(guide::sections(&folders, &settings).await)) })?;
            }
            Self::Call(options) => block_on(pi::call(&Session::new(*options)?))?,
            Self::Overlay { run } => watch::relay(Journal::open(RunFolder::find(&Folders::here()?, &run)?)?)?,
        }
        Ok(Exit::Success)
    }
}
