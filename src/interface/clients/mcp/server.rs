//! What the calls of one client share.

use std::collections::HashSet;
use std::sync::Mutex;

use futures::future::join_all;
use rmcp::model::RequestId;

use crate::interface::clients::session::Session;
use crate::service::BackgroundRun;
use crate::system::lock;

pub(super) struct Server {
    pub session: Session,
    /// The runs that this server drives, by id.
    pub drivers: Mutex<Vec<(String, BackgroundRun)>>,
    /// The calls that the client cancelled because they took too long.
    pub timed_out: Mutex<HashSet<RequestId>>,
}

impl Server {
    pub async fn abort_runs(&self, is_wanted: impl Fn(&str) -> bool) {
        let taken: Vec<_> = lock(&self.drivers).extract_if(.., |(id, run)| run.has_ended() || is_wanted(id)).collect();
        join_all(taken.into_iter().map(|(_, run)| run.abort())).await;
    }
}
