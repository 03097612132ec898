//! A process that drives runs and takes their steps, with its own checkout, endpoints and keys.

use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use temporalio_sdk::Runtime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Cluster;
use super::workshop::Workshops;
use crate::runtime::agent::OnPreparation;
use crate::runtime::{Folders, Settings, runner};

pub struct Worker {
    pub name: String,
    pub(super) cluster: Cluster,
    pub(super) queue: String,
    /// The most steps at once.
    pub(super) concurrency: usize,
    pub(super) folders: Folders,
    pub(super) settings: Settings,
    pub(super) log: Arc<dyn Log>,
    pub(super) workshops: Workshops,
    /// Each running step holds a receiver.
    pub(super) steps: watch::Sender<()>,
    /// Once it is set, the worker takes nothing new, hands its runs to other drivers, and ends with its last step.
    pub draining: CancellationToken,
    /// Once it is set, the worker's steps end as lost.
    pub stopping: CancellationToken,
}

pub trait Log: Send + Sync {
    fn tell(&self, line: &str);
    fn warn(&self, message: &str);
    fn on_preparation(&self) -> OnPreparation;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Drive,
    Steps,
}

impl Role {
    /// Drivers have a queue of their own, so that steps can't starve them.
    pub(super) fn queue(self, name: &str) -> String {
        if self == Self::Drive { format!("{name}-drivers") } else { name.to_owned() }
    }
}

impl Worker {
    pub async fn new(
        cluster: Cluster,
        queue: String,
        (folders, settings): (Folders, Settings),
        log: Arc<dyn Log>,
    ) -> Result<Arc<Self>> {
        cluster.bucket.verify().await?;
        runner::raise_open_file_limit();
        Ok(Arc::new(Self {
            name: format!("{}@{}", std::process::id(), rustix::system::uname().nodename().to_string_lossy()),
            concurrency: settings.concurrency,
            workshops: Workshops::default(),
            steps: watch::Sender::new(()),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
            cluster,
            queue,
            folders,
            settings,
            log,
        }))
    }

    /// Ends once the worker has drained.
    pub async fn serve(self: &Arc<Self>, roles: &[Role]) -> Result<()> {
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let polling = try_join_all(roles.iter().map(|&role| self.cluster.server.serve(&runtime, self.clone(), role)));
        let served = tokio::select! {
            served = polling => served.map(drop),
            () = self.workshops.tend(self) => Ok(()),
        };
        self.workshops.put_away(self, |_| true).await;
        served
    }
}
