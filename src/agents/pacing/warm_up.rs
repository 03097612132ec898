//! Lets one step write what its phase shares to the provider's cache, before the others ask for the same.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::agents::events::Activity;
use crate::agents::handle::AttemptHandle;
use crate::models::{Draft, Listener};

/// It is closed once the cache is written.
pub struct WarmUp(Semaphore);

/// The right to go first. Dropped, it passes to the next step.
pub struct Lead<'a> {
    warm_up: &'a WarmUp,
    handle: &'a AttemptHandle,
    _permit: SemaphorePermit<'a>,
}

impl Default for WarmUp {
    fn default() -> Self {
        Self(Semaphore::new(1))
    }
}

impl WarmUp {
    /// Ends when this step may send. Gives a lead if it is the first.
    pub async fn enter<'a>(&'a self, handle: &'a AttemptHandle) -> Option<Lead<'a>> {
        if self.0.available_permits() == 0 && !self.0.is_closed() {
            handle.report(Activity::Waiting("the first request to write the cache".to_owned()));
        }
        Some(Lead { warm_up: self, handle, _permit: self.0.acquire().await.ok()? })
    }
}

impl Lead<'_> {
    /// A provider has read a prompt by then, even if it shows no sign of that.
    const PATIENCE: Duration = Duration::from_secs(15);

    /// `request` is one that has this as its listener.
    pub async fn during<T>(&self, request: impl Future<Output = T>) -> T {
        let mut request = std::pin::pin!(request);
        match tokio::time::timeout(Self::PATIENCE, &mut request).await {
            Ok(ended) => ended,
            Err(_) => {
                self.warm_up.0.close();
                request.await
            }
        }
    }
}

impl Listener for Lead<'_> {
    fn began(&self) {
        self.warm_up.0.close();
        self.handle.began();
    }

    fn draft(&self, part: Draft, text: &str) {
        self.handle.draft(part, text);
    }
}
