//! What the store holds of a run, and where. This is a stored format: a new field needs a default.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::bucket::{Bucket, Object};
use super::revision::Revision;
use crate::agents::AttemptEvent;
use crate::engine::Fault;
use crate::journal::{Change, Order, Part, RunHeader};
use crate::project::RunOptions;
use crate::runner::RunEvent;
use crate::workspace::checkpoint::Pack;

/// Of all that is in a run's folder.
pub(super) const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub version: u32,
    #[serde(rename = "seed")]
    pub header: RunHeader,
    pub revision: Option<Revision>,
}

/// One `ultra run` or `ultra resume`. It takes several invocations if drivers die.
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
    /// What the submitter warned of.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// The next stretch of the journal, with what its driver would have shown on a terminal.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Segment {
    pub submission: usize,
    /// Tells apart two drivers that write the same.
    pub driver: u64,
    pub changes: Vec<Change>,
    #[serde(rename = "notices")]
    pub events: Vec<RunEvent>,
}

/// For a run's driver.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum WorkerMessage {
    Order(Order),
    Declined { worker: String, reason: String, is_for_files: bool },
}

/// The next events of a step. Whoever creates the first one has claimed the step.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub worker: String,
    /// Tells apart two deliveries to one worker.
    pub claim: u64,
    pub reports: Vec<AttemptEvent>,
    /// How many requests the step has asked to send, in a run with a limit.
    pub wanted: usize,
    /// About how long the last of them is.
    #[serde(default)]
    pub bytes: usize,
    /// The number of the turn to land that it waits for or holds, or else 0.
    #[serde(default)]
    pub turn: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    pub end: Option<End>,
}

/// A step's result and changes, for the driver to land.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Offer {
    /// It grows with each of the step's offers.
    pub number: usize,
    /// How many landings its changes follow.
    pub after: usize,
    /// If so, it lands only on the files that it was verified with.
    pub is_verified: bool,
    pub result: String,
    pub changes: Pack,
}

/// Once this is stored, the step has its result, whatever becomes of its worker or the driver.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredLanding {
    pub step: String,
    pub result: String,
    pub changes: Pack,
}

/// The submitter's files, which the landings follow.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub(super) commit: String,
    pub(super) uncommitted: Pack,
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
pub(super) struct StepOrders {
    pub steering: Vec<String>,
    /// How many requests the driver has heard of, and how many it has allowed.
    #[serde(default)]
    pub heard: usize,
    pub granted: usize,
    /// The last turn to land that it was given, and the last of its offers that came too late.
    #[serde(default)]
    pub turn: usize,
    #[serde(default)]
    pub refused: usize,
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

    pub async fn messages(&self, submission: usize) -> Result<Vec<String>> {
        self.bucket.list(&format!("runs/{}/submissions/{submission}/letters", self.id)).await
    }

    pub fn message(&self, submission: usize, name: &str) -> Object<WorkerMessage> {
        self.object(&format!("submissions/{submission}/letters/{name}"))
    }

    /// Why a message's order was refused, if it was.
    pub fn answer(&self, submission: usize, name: &str) -> Object<Option<String>> {
        self.object(&format!("submissions/{submission}/answers/{name}"))
    }

    pub fn segment(&self, number: usize) -> Object<Segment> {
        self.object(&format!("journal/{number:08}.json"))
    }

    pub fn text(&self, hash: &str) -> Object<String> {
        self.object(&format!("texts/{hash}.json"))
    }

    /// In base64.
    pub fn image(&self, hash: &str) -> Object<String> {
        self.object(&format!("images/{hash}.json"))
    }

    pub fn prompt(&self, step: &str) -> Object<Vec<Part>> {
        self.object(&format!("steps/{step}/prompt.json"))
    }

    /// Only for a verify command.
    pub fn item(&self, step: &str) -> Object<String> {
        self.object(&format!("steps/{step}/item.json"))
    }

    pub fn chunk(&self, step: &str, number: usize) -> Object<Chunk> {
        self.object(&format!("steps/{step}/{number}.json"))
    }

    pub fn orders(&self, step: &str) -> Object<StepOrders> {
        self.object(&format!("steps/{step}/mail.json"))
    }

    /// Only a run with `--isolate` has one.
    pub fn start(&self) -> Object<Start> {
        self.object("changes/start.json")
    }

    pub fn landing(&self, number: usize) -> Object<StoredLanding> {
        self.object(&format!("changes/landed/{number:08}.json"))
    }

    /// What a step had changed when it ended without a result.
    pub fn left(&self, step: &str) -> Object<Pack> {
        self.object(&format!("changes/left/{step}.json"))
    }

    pub async fn steps_that_left_changes(&self) -> Result<Vec<String>> {
        let names = self.bucket.list(&format!("runs/{}/changes/left", self.id)).await?;
        Ok(names.iter().filter_map(|name| Some(name.strip_suffix(".json")?.to_owned())).collect())
    }

    fn object<T>(&self, path: &str) -> Object<T> {
        self.bucket.object(format!("runs/{}/{path}", self.id))
    }
}
