//! A cluster: its Temporal server and its store.

use crate::tools::Image;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use super::bucket::Bucket;
use super::layout::{Manifest, Start, StoredRun, Submission, VERSION};
use super::revision::Revision;
use super::temporal::{Server, Ticket};
use crate::journal::{RunFolder, RunHeader};

/// Where a cluster is. It has no secrets, so it may be stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub address: String,
    pub namespace: Option<String>,
    pub store: String,
}

#[derive(Clone)]
pub struct Cluster {
    /// With the namespace and the store's folder as they were resolved here.
    pub link: Link,
    pub(super) server: Server,
    pub(super) bucket: Bucket,
}

/// Connections outlive each call, so all calls share one runtime.
pub fn wait<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a process can start a few threads"));
    RUNTIME.block_on(work)
}

impl Cluster {
    pub async fn connect(link: &Link) -> Result<Self> {
        Self::with(Bucket::open(&link.store, false)?, link).await
    }

    /// Makes the store's folder if there is none.
    pub async fn connect_or_create(link: &Link) -> Result<Self> {
        Self::with(Bucket::open(&link.store, true)?, link).await
    }

    async fn with(bucket: Bucket, link: &Link) -> Result<Self> {
        let (server, ()) = tokio::try_join!(Server::connect(&link.address, link.namespace.clone()), bucket.reach())?;
        let link =
            Link { address: link.address.clone(), namespace: Some(server.namespace()), store: bucket.url.clone() };
        Ok(Self { link, server, bucket })
    }

    /// Gives the new run's id. Nothing happens until it is submitted.
    pub async fn create(
        &self,
        header: RunHeader,
        revision: Option<Revision>,
        start: Option<Start>,
        images: &[PathBuf],
    ) -> Result<String> {
        self.bucket.verify().await?;
        let run = self.run(&RunFolder::new_id());
        if let Some(start) = start {
            run.start().put(&start).await?;
        }
        for image in images {
            let hash = image.file_name().unwrap_or_default().to_string_lossy();
            run.image(&hash).put(&Image::new(&tokio::fs::read(image).await?)?.base64).await?;
        }
        let manifest = Manifest { version: VERSION, header, revision };
        ensure!(run.manifest().create(&manifest).await?, "the store has a run {} already", run.id);
        Ok(run.id)
    }

    /// `name` is an id, its prefix, or `last`.
    pub async fn find(&self, name: &str) -> Result<String> {
        RunFolder::pick(StoredRun::ids(&self.bucket).await?, name, &self.link.store)
    }

    pub(super) async fn submit(&self, ticket: Ticket, submission: &Submission) -> Result<()> {
        let is_first = self.run(&ticket.run).submission(ticket.submission).create(submission).await?;
        ensure!(is_first, "someone else has just resumed run {}", ticket.run);
        self.server.start_driver(ticket, submission).await
    }

    pub(super) fn run(&self, id: &str) -> StoredRun {
        StoredRun::new(self.bucket.clone(), id)
    }
}
