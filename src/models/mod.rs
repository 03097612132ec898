//! Providers, their prices and the embedded model, behind one [`Model`] trait. It knows nothing of steps.

pub mod catalog;
mod connect;
mod context;
#[cfg(feature = "local")]
pub mod local;
pub mod metering;
mod model;
mod preparation;
pub mod provider;

pub use connect::{Connected, Connector};
pub use context::context_tokens;
pub use metering::Gauge;
pub use model::{Attachment, Call, Draft, ErrorKind, History, Listener, ModelSetup, Reply, RequestError, Stop, Turn};
pub use preparation::{OnPreparation, Preparation};
pub use provider::{OutputTool, Provider, Remote};
