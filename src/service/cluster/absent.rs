//! A build without the `temporal` feature. It can still read the copy of a cluster's run.

use anyhow::{Result, bail, ensure};

use super::placement::{Access, Address, NO_FEATURE, Placement};
use crate::journal::RunFolder;
use crate::project::{Folders, RunOptions};
use crate::service::ending::Ending;
use crate::service::events::Warnings;
use crate::service::gate::Gate;
use crate::service::launch::Launch;
use crate::service::models::Choice;
use crate::service::request::{Reruns, RunRequest};
use crate::system::signals::Interruption;

pub enum ClusterRun {}

impl ClusterRun {
    pub async fn submit(self, _: &Gate, _: impl Future<Output = Interruption>) -> Result<Ending> {
        match self {}
    }
}

pub fn refresh_running(_: &Folders, _: impl Fn(&str)) -> Result<()> {
    Ok(())
}

pub fn fetch(
    address: &Address,
    folders: &Folders,
    name: &str,
    access: Access,
    warn: impl Fn(&str),
) -> Result<RunFolder> {
    ensure!(address.temporal.is_none() && matches!(access, Access::Read | Access::Diff), NO_FEATURE);
    warn(&format!("this is the run as it was last seen, since {NO_FEATURE}"));
    RunFolder::find(folders, name)
}

pub async fn prepare_new(_: &Placement, _: &RunOptions, _: Launch, _: Choice) -> Result<ClusterRun> {
    bail!(NO_FEATURE)
}

pub async fn prepare_resumed(_: &RunRequest, _: &str, _: &Reruns, _: Warnings) -> Result<(ClusterRun, Gate)> {
    bail!(NO_FEATURE)
}
