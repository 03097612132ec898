//! Progress of the work before a run.

use std::sync::Arc;

/// How the work before a run goes, such as a download.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "local"), expect(dead_code, reason = "only the embedded model needs preparing"))]
pub enum Preparation {
    Started { what: String, total_bytes: Option<u64> },
    Advanced { bytes: u64 },
    Ended,
}

pub type OnPreparation = Arc<dyn Fn(Preparation) + Send + Sync>;
