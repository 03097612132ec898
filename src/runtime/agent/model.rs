//! What the built-in agent needs of a model, in no provider's words.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use super::Control;
use crate::engine::Usage;
use crate::runtime::keys;
use crate::runtime::tools::{Tool, ToolOutput};
use crate::text::words::clip;

/// A model, set up for the steps of one phase.
pub trait Model: Send + Sync {
    /// Sends one request. Dropping the future cancels it.
    fn reply<'a>(&'a self, turns: &'a [Turn], control: &'a Control) -> BoxFuture<'a, Result<Reply, RequestError>>;
}

/// What stays the same for all steps of a phase, so that providers can cache it.
#[derive(Clone, Debug)]
pub struct Brief {
    /// Where the tools run, and what they may do.
    pub rules: String,
    pub context_files: Arc<str>,
    pub tools: Vec<Arc<Tool>>,
    /// The schema of the result. It says that it is of an object.
    pub schema: Arc<Value>,
}

#[derive(Clone, Debug)]
pub enum Turn {
    User(String),
    /// A reply, and the answer to each of its calls.
    Agent(Reply, Vec<ToolOutput>),
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
    pub usage: Usage,
    /// The reply as a provider wants it back, with its thinking blocks and signatures.
    pub verbatim: Option<Box<rig_core::message::AssistantMessage>>,
}

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Call {
    pub tool: String,
    /// The text that the model wrote, which may not be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stop {
    #[default]
    Complete,
    OutputLimit,
    /// A refusal, or anything else after which the session can't go on.
    Halted(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestError {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// A bad key, or no money or quota left.
    Account,
    /// A 429, with the wait that the provider asks for.
    RateLimit(Option<Duration>),
    /// Worth sending again.
    Transient(Option<Duration>),
    /// The same request would fail again.
    Final,
    /// The process that kept the conversation is gone.
    Lost,
}

impl Call {
    /// The tool's name and its main argument.
    pub fn headline(&self) -> String {
        let arguments: Value = serde_json::from_str(&self.arguments).unwrap_or_default();
        let keys = ["command", "pattern", "query", "path", "url", "name"];
        let main = keys.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
        format!("{} {}", self.tool, clip(&keys::redact(main.to_owned()), 80))
    }
}

impl RequestError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
