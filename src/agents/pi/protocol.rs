//! What bridge.ts asks, and what it is answered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::Usage;
use crate::models::provider::errors::{Extra, Refusal};
use crate::models::provider::output_tokens;
use crate::models::{Call, ErrorKind, Reply, RequestError, Stop};
use crate::project::ContextFiles;
use crate::tools::{self, Tool};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Question {
    /// Answered by a [`Setup`].
    Ready(Ready),
    /// Answered by whether it stays in the history.
    Reply(Box<Relayed>),
    /// Answered by the tool's output. Pi or an extension may have changed the arguments that the model wrote.
    Call { tool: String, changed_arguments: Option<String> },
    /// Answered by what the model is to read instead.
    Result { text: String, is_error: bool },
    /// From probe.ts.
    Report(Value),
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Ready {
    pub model: Option<String>,
    pub tools: Vec<PiTool>,
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PiTool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    /// The extension's file, or `builtin:NAME`.
    pub owner: String,
    pub is_active: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Setup<'a> {
    pub declare: Vec<Declaration>,
    pub activate: Vec<String>,
    pub instructions: &'a str,
    pub context_files: &'a ContextFiles,
    pub key_variables: Vec<String>,
    pub mask: &'a str,
}

/// A tool that Pi offers to the model, and Ultra runs.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Declaration {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    pub strict: bool,
}

/// A model's reply or a request's failure, in Pi's words.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Relayed {
    text: String,
    thinking: String,
    calls: Vec<Call>,
    usage: PiUsage,
    raw_usage: Value,
    stop_reason: String,
    raw_stop_reason: String,
    error_message: String,
    is_overflow: bool,
    refusal: String,
    status: Option<u16>,
    headers: BTreeMap<String, String>,
}

/// `input` leaves the cached tokens out.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PiUsage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl PiTool {
    /// Ultra's tool that takes the place of this one, so that writes, keys and limits are the same on every back end.
    pub fn replacement(&self) -> Option<&'static Tool> {
        tools::named(&self.name).filter(|_| self.owner.starts_with("builtin:"))
    }

    /// Pi keeps some of its own tools off only to save room, so listing one switches it on.
    pub fn is_usable(&self) -> bool {
        self.is_active || self.owner.starts_with("builtin:")
    }
}

impl Declaration {
    pub fn new(name: &str, description: &str, parameters: Value) -> Self {
        Self { name: name.to_owned(), description: description.to_owned(), parameters, strict: false }
    }
}

impl Relayed {
    pub fn blames_schema(&self) -> bool {
        self.response().blames(Extra::StrictSchema)
    }

    pub fn read(self, provider: &str) -> Result<Reply, RequestError> {
        let stop = match (self.stop_reason.as_str(), self.raw_stop_reason.as_str()) {
            _ if !self.refusal.is_empty() => Stop::Halted(format!("the model refused: {}", self.refusal)),
            ("error", "" | "error" | "network_error") => return Err(self.failure(provider)),
            ("error", _) => Stop::Halted(format!("the model stopped: {}", self.error_message)),
            ("aborted", _) => Stop::Halted("an extension aborted the request".to_owned()),
            ("length", _) => Stop::OutputLimit,
            _ => Stop::Complete,
        };
        let PiUsage { input, output, cache_read, cache_write } = self.usage;
        let input = input.saturating_add(cache_read).saturating_add(cache_write);
        let usage = Usage::of(input, output_tokens(output, &self.raw_usage), cache_read, cache_write);
        Ok(Reply { text: self.text, thinking: self.thinking, calls: self.calls, stop, usage, ..Reply::default() })
    }

    fn failure(&self, provider: &str) -> RequestError {
        let error = self.response().classify(&format!("`{provider}`"));
        // Pi knows the words of more providers.
        if self.is_overflow { RequestError { kind: ErrorKind::ContextFull, ..error } } else { error }
    }

    /// Pi's message is the body, after a few words of its own.
    fn response(&self) -> Refusal {
        let body = self.error_message[self.error_message.find('{').unwrap_or(0)..].to_owned();
        let headers = self.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        Refusal { status: self.status.unwrap_or(200), headers: headers.collect(), body }
    }
}
