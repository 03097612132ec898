//! Finds a cluster's run, by the options or by the link in its local copy.

use std::collections::HashMap;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};

use super::placement::{Access, Address};
use crate::cluster::{Cluster, Link, Mirror, wait};
use crate::journal::RunFolder;
use crate::project::Folders;

pub(super) const POLL: Duration = Duration::from_millis(250);

pub fn queue(given: Option<String>) -> String {
    given.or(env::var("TEMPORAL_TASK_QUEUE").ok()).filter(|name| !name.is_empty()).unwrap_or("ultra".to_owned())
}

/// Updates the copies of the runs that were going on when they were last seen.
pub fn refresh_running(folders: &Folders, warn: impl Fn(&str)) -> Result<()> {
    let mut clusters: HashMap<Link, Option<Cluster>> = HashMap::new();
    let warn = |error: &anyhow::Error| warn(&format!("some runs are as they were last seen: {error:#}"));
    for folder in RunFolder::all(folders)?.iter().filter(|folder| folder.is_driven()) {
        let Ok(Some(link)) = Mirror::link_of(folder) else { continue };
        let cluster =
            clusters.entry(link).or_insert_with_key(|link| wait(Cluster::connect(link)).inspect_err(warn).ok());
        if let Some(cluster) = cluster.clone() {
            let _ = wait(async { Mirror::open(cluster, &folder.id, &folders.runs).await?.refresh(drop).await })
                .inspect_err(warn);
        }
    }
    Ok(())
}

impl Address {
    pub fn link(&self) -> Result<Link> {
        let (address, store) =
            self.temporal.clone().zip(self.store.clone()).context("name `--temporal` and `--store`")?;
        Ok(Link { address, namespace: self.namespace.clone(), store })
    }

    /// Also gives whether the run is going on.
    pub(super) async fn mirror(&self, folders: &Folders, name: &str) -> Result<(Mirror, bool)> {
        let (cluster, id) = if self.temporal.is_some() {
            let cluster = Cluster::connect(&self.link()?).await?;
            (cluster.clone(), cluster.find(name).await?)
        } else {
            let folder = RunFolder::find(folders, name)?;
            (Cluster::connect(&Mirror::link_of(&folder)?.context("it is a local run")?).await?, folder.id)
        };
        let mut mirror = Mirror::open(cluster, &id, &folders.runs).await?;
        mirror.refresh(drop).await.map(|is_running| (mirror, is_running))
    }
}

pub fn fetch(
    address: &Address,
    folders: &Folders,
    name: &str,
    access: Access,
    warn: impl Fn(&str),
) -> Result<RunFolder> {
    let mut mirror = match wait(address.mirror(folders, name)) {
        Err(error) if access == Access::Read && address.temporal.is_none() => {
            warn(&format!("this is the run as it was last seen: {error:#}"));
            return RunFolder::find(folders, name);
        }
        found => found?.0,
    };
    let folder = mirror.folder();
    if access == Access::Diff {
        wait(mirror.pull_changes())?;
    }
    if access == Access::Follow {
        // The view has the screen, and simply stands still during an outage.
        thread::spawn(move || {
            loop {
                thread::sleep(2 * POLL);
                let _ = wait(mirror.refresh(drop));
            }
        });
    }
    Ok(folder)
}
