//! A build without the `temporal` feature. It can still read the copy of a cluster's run.

use anyhow::{Result, bail, ensure};

use super::{Address, NO_FEATURE, Placement, Wish, Work};
use crate::interface::cli::Exit;
use crate::interface::cli::launch::Launch;
use crate::interface::cli::models::Choice;
use crate::interface::cli::options::Flags;
use crate::interface::view::terminal;
use crate::runtime::Folders;
use crate::runtime::store::RunFolder;

pub fn refresh_running(_: &Folders) -> Result<()> {
    Ok(())
}

impl Address {
    pub(super) fn fetch(&self, folders: &Folders, name: &str, wish: Wish) -> Result<RunFolder> {
        ensure!(self.temporal.is_none() && wish == Wish::Read, NO_FEATURE);
        terminal::warn(&format!("this is the run as it was last seen, since {NO_FEATURE}"));
        RunFolder::find(folders, name)
    }
}

impl Placement {
    pub fn start(&self, _: Launch, _: Choice, _: &Flags) -> Result<Exit> {
        bail!(NO_FEATURE)
    }

    pub fn resume(&self, _: Folders, _: &str, _: &Flags, _: bool) -> Result<Exit> {
        bail!(NO_FEATURE)
    }
}

impl Work {
    pub fn execute(self) -> Result<Exit> {
        bail!(NO_FEATURE)
    }
}
