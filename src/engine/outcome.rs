//! How a step ends.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Value;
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
    /// Its worker was lost, which says nothing about its provider.
    #[serde(skip)]
    pub is_lost: bool,
}

impl Fault {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), attempts: 1, transcript_tail: None, route: None, is_lost: false }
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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// All input, the cached part too.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
}

impl Usage {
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
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|usage| sum += usage);
        sum
    }
}
