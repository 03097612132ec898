//! A run on a thread of its own, for a caller that has other things to do.

use anyhow::{Context, Result};
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::drive::{PreparedRun, run};
use super::ending::{Ending, Refusal};
use crate::system::signals::Interruption;

/// Dropping it aborts the run, which can then be resumed.
pub struct BackgroundRun {
    thread: JoinHandle<Result<Ending, Refusal>>,
    abort: DropGuard,
}

impl BackgroundRun {
    /// It needs a tokio runtime. A run reads SQLite between its waits, so it can't be one of that runtime's tasks.
    pub fn start(prepare: impl AsyncFnOnce() -> Result<PreparedRun, Refusal> + Send + 'static) -> Self {
        let aborted = CancellationToken::new();
        let abort = aborted.clone().drop_guard();
        let stop = aborted.cancelled_owned().map(|()| Interruption::CALLER);
        Self { thread: spawn_blocking(move || Handle::current().block_on(run(prepare(), stop))), abort }
    }

    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub async fn ending(self) -> Result<Ending, Refusal> {
        let Self { thread, abort: _abort_if_dropped } = self;
        thread.await.context("the run crashed")?
    }

    /// Returns once the run's agents have ended, and its journal is closed.
    pub async fn abort(self) {
        drop(self.abort);
        let _ = self.thread.await;
    }
}
