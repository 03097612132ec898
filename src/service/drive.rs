//! Takes a prepared run to its end.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Map, Value};

use super::cluster::ClusterRun;
use super::dry_run;
use super::ending::{Ending, Refusal};
use super::events::{Event, Reporter};
use super::gate::Gate;
use super::launch::Launch;
use super::local::LocalRun;
use crate::runner::Invocation;
use crate::system::signals::Interruption;

pub struct PreparedRun {
    pub(super) mode: Mode,
    pub(super) gate: Gate,
    pub(super) reporter: Reporter,
}

pub(super) enum Mode {
    Local(Box<LocalRun>),
    Cluster(Box<ClusterRun>),
    /// With the user's answers, if there are any.
    Dry(Box<Launch>, Option<Map<String, Value>>),
}

impl PreparedRun {
    /// `stop` ends if the run is to be stopped. An error means that no agent has started.
    async fn drive(self, stop: impl Future<Output = Interruption>) -> Result<Ending> {
        let Self { mode, gate, reporter } = self;
        let aggregate = match mode {
            Mode::Dry(launch, answers) => dry_run::run(*launch, answers).await?,
            Mode::Cluster(run) => return run.submit(&gate, stop).await,
            Mode::Local(run) => {
                let LocalRun { invocation, lock: _lock } = *run;
                let Invocation { job, options, stored, .. } = &invocation;
                let folder = &stored.journal.folder;
                reporter(Event::Started { id: &folder.id, folder: Some(folder), job, options });
                let observer = Arc::new(move |event| reporter(Event::Run(&event)));
                invocation.drive(observer, async { stop.await.to_string() }).await?
            }
        };
        let verdict = gate.judge(&aggregate);
        Ok(Ending::Ended(Box::new(aggregate), verdict))
    }
}

/// Drives the run once it is prepared. `stop` is first polled when something must be waited for.
pub async fn run(
    prepared: impl Future<Output = Result<PreparedRun, Refusal>>,
    stop: impl Future<Output = Interruption>,
) -> Result<Ending, Refusal> {
    let mut stop = pin!(stop);
    tokio::select! {
        biased;
        prepared = prepared => Ok(prepared?.drive(stop).await?),
        _ = &mut stop => Ok(Ending::Interrupted),
    }
}
