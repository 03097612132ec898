//! What the store holds of a run, and where. This is a stored format: a new field needs a default.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Revision;
use super::bucket::{Bucket, Object};
use crate::engine::Fault;
use crate::runtime::runner::{Notice, Report};
use crate::runtime::store::{Change, Order, Part, RunOptions, Seed};

/// Of all that is in a run's folder.
pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub version: u32,
    pub seed: Seed,
    pub revision: Option<Revision>,
}

/// One `ultra run` or `ultra resume`. It takes several sittings if drivers die.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    pub queue: String,
    pub options: RunOptions,
    pub retry_dropped: bool,
    /// The submitter's settings that bear on results. Those for endpoints are each worker's own.
    pub concurrency: usize,
    pub max_retries: u32,
    pub max_turns: u32,
    pub lost_after: Duration,
    pub shares_folder: bool,
}

/// The next stretch of the journal, with what its driver would have shown on a terminal.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Segment {
    pub submission: usize,
    /// Tells apart two drivers that write the same.
    pub driver: u64,
    pub changes: Vec<Change>,
    pub notices: Vec<Notice>,
}

/// For a run's driver.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Letter {
    Order(Order),
    Declined { worker: String, reason: String, is_for_files: bool },
}

/// The next news of a step. Whoever creates the first one has claimed the step.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub worker: String,
    /// Tells apart two deliveries to one worker.
    pub claim: u64,
    pub reports: Vec<Report>,
    /// How many requests the step has asked leave for, in a run with a limit.
    pub wanted: usize,
    pub end: Option<End>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum End {
    /// As JSON text, so that wrapping it doesn't add to its depth.
    Result(String),
    Fault(Fault),
    /// It was aborted, and the run wasn't.
    AbortedAlone(Fault),
    Lost(String),
}

/// All that the driver has told a step.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mail {
    pub steering: Vec<String>,
    pub granted: usize,
    /// Why no further request may start.
    pub refusal: Option<String>,
    pub abort_reason: Option<String>,
    pub is_cancelled: bool,
}

#[derive(Clone)]
pub(super) struct StoredRun {
    pub id: String,
    bucket: Bucket,
}

impl StoredRun {
    pub fn new(bucket: Bucket, id: &str) -> Self {
        Self { id: id.to_owned(), bucket }
    }

    pub async fn ids(bucket: &Bucket) -> Result<Vec<String>> {
        bucket.list("runs").await
    }

    pub fn manifest(&self) -> Object<Manifest> {
        self.object("run.json")
    }

    pub async fn read_manifest(&self) -> Result<Manifest> {
        #[derive(Serialize, Deserialize)]
        struct Head {
            version: u32,
        }
        let Head { version } = self.object("run.json").require().await?;
        ensure!(
            version <= VERSION,
            "run {} was stored by a newer Ultra: it has version {version}, and this one reads up to {VERSION}",
            self.id
        );
        self.manifest().require().await
    }

    pub fn submission(&self, number: usize) -> Object<Submission> {
        self.object(&format!("submissions/{number}/terms.json"))
    }

    /// Why a submission is to be aborted. It stays, so that a driver that takes over finds it too.
    pub fn abort(&self, submission: usize) -> Object<String> {
        self.object(&format!("submissions/{submission}/abort.json"))
    }

    pub async fn letters(&self, submission: usize) -> Result<Vec<String>> {
        self.bucket.list(&format!("runs/{}/submissions/{submission}/letters", self.id)).await
    }

    pub fn letter(&self, submission: usize, name: &str) -> Object<Letter> {
        self.object(&format!("submissions/{submission}/letters/{name}"))
    }

    /// Why a letter's order was refused, if it was.
    pub fn answer(&self, submission: usize, name: &str) -> Object<Option<String>> {
        self.object(&format!("submissions/{submission}/answers/{name}"))
    }

    pub fn segment(&self, number: usize) -> Object<Segment> {
        self.object(&format!("journal/{number:08}.json"))
    }

    pub fn text(&self, hash: &str) -> Object<String> {
        self.object(&format!("texts/{hash}.json"))
    }

    pub fn prompt(&self, step: &str) -> Object<Vec<Part>> {
        self.object(&format!("steps/{step}/prompt.json"))
    }

    pub fn chunk(&self, step: &str, number: usize) -> Object<Chunk> {
        self.object(&format!("steps/{step}/{number}.json"))
    }

    pub fn mail(&self, step: &str) -> Object<Mail> {
        self.object(&format!("steps/{step}/mail.json"))
    }

    fn object<T>(&self, path: &str) -> Object<T> {
        self.bucket.object(format!("runs/{}/{path}", self.id))
    }
}
