//! What a run reports while it goes on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::agents::Activity;
use crate::engine::{AgentId, News};
use crate::models::Draft;

/// Gets the events of an invocation.
pub type Observer = Arc<dyn Fn(RunEvent) + Send + Sync>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunEvent {
    News(News),
    /// An attempt has started. `why` says why an earlier outcome didn't serve.
    Started {
        agent: AgentId,
        summary: String,
        why: Option<String>,
        #[serde(default)]
        model: String,
    },
    Activity(AgentId, Activity),
    Draft(AgentId, Draft, String),
    Warning(String),
}
