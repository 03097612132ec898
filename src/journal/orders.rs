//! Steering and aborting from another process.

use std::fmt::Debug;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// An agent is named as `PHASE#INDEX`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Steer { agent: String, text: String },
    AbortAgent(String),
    AbortRun,
}

/// Takes orders to a driver on another machine.
pub trait OrderTransport: Debug + Send + Sync {
    fn send(&self, order: &Order) -> Result<()>;
}
