//! Removes the runs that have long been idle.

use std::time::Duration;

use anyhow::Result;

use crate::journal::{Journal, Overview, RunFolder};
use crate::system::clock;

/// Providers keep a batch's results for this long.
const BATCH_LIFE: Duration = Duration::from_secs(30 * 86_400);

/// Gives the runs that stay. A damaged or newer journal is among them, and a run with a batch to collect.
pub fn prune(runs: Vec<RunFolder>, age: Duration) -> Result<Vec<RunFolder>> {
    let is_due = |run: &RunFolder| {
        let journal = Journal::open(run.clone())?;
        let idle = u128::try_from(clock::now() - Overview::read(&journal)?.last_active)?;
        let has_batch = idle < BATCH_LIFE.as_millis() && journal.batched_requests()? > 0;
        anyhow::Ok(idle >= age.as_millis() && !has_batch && journal.verify().is_ok())
    };
    let mut kept = Vec::new();
    for run in runs {
        if is_due(&run).unwrap_or(false)
            && let Some(lock) = run.lock()?
        {
            run.remove(lock)?;
        } else {
            kept.push(run);
        }
    }
    Ok(kept)
}
