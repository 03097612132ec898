//! What bridge.ts asks, and what it is answered.

use std::collections::BTreeMap;

use rig_core::ProviderResponseError;
use rig_core::http_client::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::Usage;
use crate::runtime::ContextFiles;
use crate::runtime::agent::model::{Call, ErrorKind, Reply, RequestError, Stop};
use crate::runtime::agent::provider::errors;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Question {
    /// Answered by a [`Setup`].
    Ready(Ready),
    /// Answered by whether it stays in the history.
    Reply(Box<Relayed>),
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
        errors::blames_schema(&self.response())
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
        let usage = Usage {
            input_tokens: input.saturating_add(cache_read).saturating_add(cache_write),
            output_tokens: output,
            cache_read_tokens: cache_read,
            cache_write_tokens: cache_write,
        };
        Ok(Reply { text: self.text, thinking: self.thinking, calls: self.calls, stop, usage, verbatim: None })
    }

    fn failure(&self, provider: &str) -> RequestError {
        let error = errors::of_response(&self.response(), &format!("`{provider}`"));
        // Pi knows the words of more providers.
        if self.is_overflow { RequestError { kind: ErrorKind::Final, ..error } } else { error }
    }

    /// Pi's message is the body, after a few words of its own.
    fn response(&self) -> ProviderResponseError {
        let status = self.status.and_then(|it| StatusCode::from_u16(it).ok()).unwrap_or(StatusCode::OK);
        let body = &self.error_message[self.error_message.find('{').unwrap_or(0)..];
        let mut response = ProviderResponseError::new(status, body);
        let headers = self.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        response.headers = Some(headers.collect());
        response
    }
}
