//! What any program needs of its machine: files, links, git, clocks, signals and secrets. It knows nothing of workflows.

pub mod atomic;
pub mod clock;
pub mod files;
pub mod git;
mod hash;
pub mod http;
pub mod keys;
mod line_limit;
pub mod links;
pub mod memory;
pub mod signals;
mod sync;
pub mod walk;

pub use files::ReadError;
pub use git::boundary_of;
pub use hash::hash;
pub use line_limit::LineLimit;
pub use sync::lock;

/// A task that is dropped leaves this work to go on to its end.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
