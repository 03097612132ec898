//! Runs on a cluster. Temporal delivers work to workers, and the store holds all that is true of a run.
//!
//! ```text
//! submitter -> workflow -> driver (the usual Sitting) -> one activity for each step -> worker (the usual Backend)
//!     `------ follows the journal's segments ------´ `------ follows the step's chunks ------´
//! ```
//!
//! Segments and chunks are numbered and can only be created. So of two writers one loses, and knows it.

mod bucket;
mod dispatcher;
mod driver;
mod layout;
mod mirror;
mod mount;
mod revision;
mod step;
mod temporal;
mod worker;
mod workshop;

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

pub use layout::Submission;
pub use mirror::Mirror;
pub use revision::Revision;
pub use worker::{Log, Role, Worker};

use self::bucket::Bucket;
use self::layout::{Manifest, StoredRun};
use self::temporal::{Server, Ticket};
use super::store::{RunFolder, Seed};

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
    server: Server,
    bucket: Bucket,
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
    pub async fn create(&self, seed: Seed, revision: Option<Revision>) -> Result<String> {
        self.bucket.verify().await?;
        let run = self.run(&RunFolder::new_id());
        let manifest = Manifest { version: layout::VERSION, seed, revision };
        ensure!(run.manifest().create(&manifest).await?, "the store has a run {} already", run.id);
        Ok(run.id)
    }

    /// `name` is an id, its prefix, or `last`.
    pub async fn find(&self, name: &str) -> Result<String> {
        RunFolder::pick(StoredRun::ids(&self.bucket).await?, name, &self.link.store)
    }

    async fn submit(&self, ticket: Ticket, submission: &Submission) -> Result<()> {
        let is_first = self.run(&ticket.run).submission(ticket.submission).create(submission).await?;
        ensure!(is_first, "someone else has just resumed run {}", ticket.run);
        self.server.start_driver(ticket, submission).await
    }

    fn run(&self, id: &str) -> StoredRun {
        StoredRun::new(self.bucket.clone(), id)
    }
}
