//! How a step ends.

use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Value;
use super::eval::Producer;
use crate::plan::{Route, ThinkingLevel};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub result: Result<serde_json::Value, Fault>,
    pub usage: Usage,
}

/// Why a step was dropped, as its back end tells it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fault {
    pub code: FailureCode,
    pub message: String,
    /// 1 plus the reminders sent.
    pub attempts: u32,
    pub transcript_tail: Option<String>,
    /// The model that it ran on, if that may not be its phase's present one.
    #[serde(skip)]
    pub route: Option<Route>,
    #[serde(skip)]
    pub provider: Health,
}

/// What a step's end shows of its provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    Answering,
    Failing,
    /// As after a timeout, or the loss of a worker.
    #[default]
    Unknown,
}

impl Fault {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        let provider = code.health();
        Self { code, message: message.into(), attempts: 1, transcript_tail: None, route: None, provider }
    }
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        Self { result: Err(fault), usage: Usage::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureCode {
    Auth,
    Transport,
    Schema,
    MissingOutput,
    Aborted,
    Session,
    #[serde(rename = "dynamic_extension_builder_failure")]
    Builder,
}

impl FailureCode {
    pub fn health(self) -> Health {
        match self {
            Self::Auth | Self::Transport => Health::Failing,
            Self::Aborted => Health::Unknown,
            _ => Health::Answering,
        }
    }

    pub fn is_retryable(self) -> bool {
        matches!(self, Self::Transport | Self::Schema | Self::MissingOutput)
    }
}

impl fmt::Display for FailureCode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// A record of `{PHASE.failures}`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub agent_id: String,
    pub index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<Value>,
    pub code: FailureCode,
    pub message: String,
    pub retryable: bool,
    pub attempts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_level: Option<ThinkingLevel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript_tail: Option<String>,
    /// The step's summary.
    #[serde(skip)]
    pub task: String,
}

impl Failure {
    /// The message of a step that only holds its place, since a later one has an outcome.
    pub const NO_OUTCOME: &str = "it has no outcome yet";

    pub fn is_pending(&self) -> bool {
        self.message == Self::NO_OUTCOME
    }

    /// The record, with what came from an agent quoted. Once the agent has spoken, the message may repeat its words.
    pub fn to_value(&self) -> Value {
        let Value::Object(fields) = Value::of(self) else { unreachable!("it is a struct") };
        let producer = Arc::new(Producer { agent: self.agent_id.as_str().into(), task: self.task.as_str().into() });
        let quoted = |name: &str, value: &Value| match (name, &self.item) {
            ("item", Some(item)) => item.clone(),
            ("message" | "transcriptTail", _) if self.transcript_tail.is_some() => {
                value.clone().quoted(producer.clone())
            }
            _ => value.clone(),
        };
        Value::Object(fields.iter().map(|(name, value)| (name.clone(), quoted(name, value))).collect())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// All input, the cached part too.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// How much more they cost than at the model's base price, in billionths of a dollar: as for a long context, or,
    /// below zero, in a batch.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub extra_nanodollars: i64,
    /// A reply came with no counts, so these are too low.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl Usage {
    pub(crate) fn of(input_tokens: u64, output_tokens: u64, cache_read_tokens: u64, cache_write_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, ..Self::default() }
    }

    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(more.cache_write_tokens);
        self.extra_nanodollars = self.extra_nanodollars.saturating_add(more.extra_nanodollars);
        self.incomplete = self.incomplete || more.incomplete;
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|usage| sum += usage);
        sum
    }
}
