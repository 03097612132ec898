//! Runs async work from a command.

use anyhow::Result;

pub(super) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = tokio.block_on(work);
    // A search that an abort cut off may still be walking a large folder.
    tokio.shutdown_background();
    done
}
