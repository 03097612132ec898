//! The library's one error.

use anyhow::anyhow;

use crate::engine::Aggregate;
use crate::interface::view::diagnostics;
use crate::service::{BackgroundRun, Ending, Refusal, Verdict};

/// Why a plan can't be read, or a run can't be stored or started. A step's failure is no such error.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(pub(super) anyhow::Error);

/// Gives what a run on this machine ended with.
pub(super) async fn finish(run: BackgroundRun) -> Result<(Box<Aggregate>, Verdict), Error> {
    match run.ending().await {
        Ok(Ending::Ended(aggregate, verdict)) => Ok((aggregate, verdict)),
        Ok(_) => Err(Error(anyhow!("the run didn't start"))),
        Err(Refusal::Other(error)) => Err(Error(error)),
        Err(refusal) => Err(Error(anyhow!(diagnostics::plain_refusal(&refusal)))),
    }
}
