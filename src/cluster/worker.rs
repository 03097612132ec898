//! A process that drives runs and takes their steps, with its own checkout, endpoints and keys.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Cluster;
use crate::models::OnPreparation;
use crate::project::{Folders, Settings};
use crate::system::signals;

pub struct Worker {
    pub name: String,
    pub(super) cluster: Cluster,
    pub(super) queue: String,
    /// The most steps at once.
    pub(super) concurrency: usize,
    pub(super) folders: Folders,
    pub(super) settings: Settings,
    pub(super) log: Arc<dyn Log>,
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

impl Worker {
    pub async fn new(
        cluster: Cluster,
        queue: String,
        folders: Folders,
        settings: Settings,
        log: Arc<dyn Log>,
    ) -> Result<Arc<Self>> {
        cluster.bucket.verify().await?;
        signals::raise_open_file_limit();
        Ok(Arc::new(Self {
            name: format!("{}@{}", std::process::id(), rustix::system::uname().nodename().to_string_lossy()),
            concurrency: settings.concurrency,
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
}
