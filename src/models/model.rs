//! What the built-in agent needs of a model, in no provider's words.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::metering::{Billing, Gauge};
use crate::engine::Usage;
use crate::system::keys;
use crate::text::words::clip;
use crate::tools::{Image, Tool, ToolOutput};

/// A model, set up for the steps of one phase.
pub trait Model: Send + Sync {
    /// Sends one request. Dropping the future cancels it.
    fn reply<'a>(
        &'a self,
        history: &'a History,
        listener: &'a dyn Listener,
    ) -> BoxFuture<'a, Result<Reply, RequestError>>;
}

/// Hears how a request goes.
pub trait Listener: Sync {
    /// The model has read the request, so its start is in the cache.
    fn began(&self) {}

    /// Adds to the reply that is coming in.
    fn draft(&self, part: Draft, text: &str);

    /// The request waits behind others, until its first draft.
    #[cfg(feature = "local")]
    fn queued(&self) {}

    /// Whether the model's time now goes to other requests too.
    #[cfg(feature = "local")]
    fn set_shared(&self, _is_shared: bool) {}
}

/// What stays the same for all steps of a phase, so that providers can cache it.
#[derive(Clone)]
pub struct ModelSetup {
    /// Requests with the same one should go to the same cache.
    pub cache_key: String,
    /// How the system prompt starts.
    pub role: &'static str,
    /// Where the tools run, and what they may do.
    pub rules: String,
    pub context_files: Arc<str>,
    pub tools: Vec<Arc<Tool>>,
    /// The schema of the result. It says that it is of an object.
    pub schema: Arc<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// The first is the user's.
    pub turns: Vec<Turn>,
    /// How many bytes of that one are the same for the phase's other steps.
    pub shared: usize,
    /// They go with that one.
    pub attachments: Vec<Attachment>,
    /// Whether a turn was changed after the model had seen it.
    pub is_edited: bool,
}

/// An image of the run's inputs, with the label that stands for it in the prompt.
#[derive(Clone, Debug)]
pub struct Attachment {
    pub label: String,
    pub image: Image,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most turns are the agent's")]
pub enum Turn {
    User(String),
    /// A reply, and the answer to each of its calls.
    Agent(Reply, Vec<ToolOutput>),
}

/// A journal keeps it as JSON, so no field may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
    #[serde(skip)]
    pub usage: Usage,
    /// If so, a count of zero doesn't mean that it is missing.
    #[serde(skip)]
    pub is_estimated: bool,
    #[serde(skip)]
    pub billing: Billing,
    #[serde(skip)]
    pub gauges: Vec<Gauge>,
    /// The reply as its provider wants it back, with its thinking blocks and signatures.
    pub verbatim: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The text that the model wrote, which may not be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stop {
    #[default]
    Complete,
    OutputLimit,
    /// Why its call can't be read. Nothing else of the reply has come.
    Malformed(String),
    /// The provider's words for a conversation that is too long for it.
    ContextFull(String),
    /// A refusal, or anything else after which the session can't go on.
    Halted(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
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
    /// The server can't be reached, or says that it can't serve now.
    Unavailable(Option<Duration>),
    /// Worth sending again, though the request itself may be the cause.
    Transient(Option<Duration>),
    /// The same request would fail again.
    Final,
    /// Only a shorter request can succeed.
    ContextFull,
    /// The model wrote a call that can't be read.
    Malformed,
    /// A subscription is used up, until this time in seconds since 1970.
    Allowance(Option<i64>),
    /// The process that kept the conversation is gone.
    Lost,
}

impl ModelSetup {
    pub fn system_prompt(&self) -> String {
        format!("{}{}{}", self.role, self.rules, self.context_files)
    }

    /// About how much of each request it makes up.
    pub fn bytes(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
        self.role.len()
            + self.rules.len()
            + self.context_files.len()
            + self.schema.to_string().len()
            + tools.sum::<usize>()
    }
}

impl History {
    /// An image takes about as many tokens as this much text.
    pub const IMAGE_BYTES: usize = 6000;

    pub fn bytes(&self) -> usize {
        let of_turn = |turn: &Turn| match turn {
            Turn::User(text) => text.len(),
            Turn::Agent(reply, outputs) => reply.bytes() + outputs.iter().map(Self::bytes_of).sum::<usize>(),
        };
        self.turns.iter().map(of_turn).sum::<usize>() + self.attachments.len() * Self::IMAGE_BYTES
    }

    pub fn bytes_of(output: &ToolOutput) -> usize {
        output.text.len() + output.image.as_ref().map_or(0, |_| Self::IMAGE_BYTES)
    }
}

impl Reply {
    pub fn bytes(&self) -> usize {
        self.text.len() + self.thinking.len() + self.calls.iter().map(|call| call.arguments.len()).sum::<usize>()
    }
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

impl ErrorKind {
    pub fn asked_wait(self) -> Option<Duration> {
        match self {
            Self::RateLimit(asked) | Self::Unavailable(asked) | Self::Transient(asked) => asked,
            _ => None,
        }
    }

    pub fn may_pass(self) -> bool {
        matches!(self, Self::RateLimit(_) | Self::Unavailable(_) | Self::Transient(_))
    }
}

impl RequestError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// A part of the reply that is coming in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Draft {
    Thinking,
    Text,
    /// The JSON text of a call's arguments. In a step with no tools, that is the result.
    #[serde(rename = "result")]
    Arguments,
}
