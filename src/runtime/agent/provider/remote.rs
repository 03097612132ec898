//! A model behind HTTP: turns to a request, and a stream to a reply.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::StreamExt;
use futures::future::BoxFuture;
use rig_core::completion::{
    CacheRetention, CompletionRequest, CompletionResponse, FinishReason, Reasoning, ToolDefinition,
};
use rig_core::message::{AssistantContent, Image, ImageMediaType, Message, MimeType, StopReason, ToolCall, ToolName};
use rig_core::message::{DocumentSourceKind, ToolResult, ToolResultContent};
use rig_core::operation::Completion;
use rig_core::streaming::{Item, StreamEvent};
use rig_core::{DynModel, ProviderError};
use serde_json::{Value, json};

use super::output_tool::OutputTool;
use super::{Dialect, errors, thinking};
use crate::engine::Usage;
use crate::plan::ThinkingLevel;
use crate::plan::tools::OUTPUT;
use crate::runtime::agent::briefing::ROLE;
use crate::runtime::agent::model::{Brief, Call, ErrorKind, Model, Reply, RequestError, Stop, Turn};
use crate::runtime::agent::{Control, Draft};
use crate::runtime::tools::ToolOutput;

/// No model writes this much, so a longer stream is a broken server's.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// Ollama's own default is a few thousand tokens, which a tool's output fills at once.
const OLLAMA_CONTEXT_TOKENS: u64 = 32_768;

pub(super) struct Remote {
    wire: DynModel<Completion>,
    dialect: Dialect,
    /// The scheme, host and port, for messages.
    server: String,
    brief: Brief,
    output: OutputTool,
    thinking_level: Option<ThinkingLevel>,
    reasoning: Option<Reasoning>,
    /// Cleared for the whole phase once the provider turns the strict schema down.
    strict: AtomicBool,
}

impl Model for Remote {
    fn reply<'a>(&'a self, turns: &'a [Turn], control: &'a Control) -> BoxFuture<'a, Result<Reply, RequestError>> {
        Box::pin(async move {
            let strict = self.strict.load(Ordering::Relaxed);
            let mut sent = self.send(turns, strict, control).await;
            if strict && sent.as_ref().is_err_and(|error| error.provider_response().is_some_and(errors::blames_schema))
            {
                self.strict.store(false, Ordering::Relaxed);
                sent = self.send(turns, false, control).await;
            }
            sent.map_err(|error| errors::classify(&error, &self.server))?
        })
    }
}

impl Remote {
    pub fn new(
        wire: DynModel<Completion>,
        dialect: Dialect,
        server: String,
        thinking_level: Option<ThinkingLevel>,
        brief: Brief,
    ) -> anyhow::Result<Self> {
        let output = OutputTool::new(dialect, brief.schema.clone());
        let strict = AtomicBool::new(output.can_be_strict());
        let reasoning =
            thinking_level.filter(|_| dialect != Dialect::Compat).and_then(|it| thinking::nearest(it, &wire));
        let remote = Self { wire, dialect, server, brief, output, thinking_level, reasoning, strict };
        // A stream sends nothing until it is polled, so this only shows that requests can be written.
        remote.wire.stream(remote.request(&[Turn::User("?".to_owned())], false))?;
        Ok(remote)
    }

    fn request(&self, turns: &[Turn], strict: bool) -> CompletionRequest {
        let system = Message::system(format!("{ROLE}{}{}", self.brief.rules, self.brief.context_files));
        let messages: Vec<Message> = std::iter::once(system).chain(turns.iter().flat_map(messages)).collect();
        let define = |name: &str, description: &str, parameters: &Value| {
            ToolDefinition::new(ToolName::new(name).expect("tools have names"), description, parameters.clone())
        };
        let mut request = CompletionRequest::from(messages).accept_unknown_finish_reasons(true);
        request.tools = self.brief.tools.iter().map(|it| define(&it.name, &it.description, &it.parameters)).collect();
        request.options.reasoning = self.reasoning;

        let (description, parameters) = self.output.declaration(strict);
        let mut extra = json!({});
        // rig's own strict mode loses optional fields, so a strict tool is written out here.
        match self.dialect {
            Dialect::Anthropic if strict => {
                extra["tools"] =
                    json!([{"name": OUTPUT, "description": description, "input_schema": parameters, "strict": true}]);
            }
            Dialect::OpenAi => {
                extra["tools"] = json!([{"type": "function", "name": OUTPUT, "description": description,
                                         "parameters": parameters, "strict": strict}]);
            }
            Dialect::OpenRouter | Dialect::Compat if strict => {
                let function =
                    json!({"name": OUTPUT, "description": description, "parameters": parameters, "strict": true});
                extra["tools"] = json!([{"type": "function", "function": function}]);
            }
            _ => request.tools.push(define(OUTPUT, description, parameters)),
        }
        match (self.dialect, self.thinking_level) {
            // Writing a conversation to the cache costs extra, and pays only if there is a second turn.
            (Dialect::Anthropic, _) if !self.brief.tools.is_empty() => {
                request.options.cache = Some(CacheRetention::Short)
            }
            (Dialect::OpenRouter, _) => request.options.cache = Some(CacheRetention::Short),
            (Dialect::OpenAi, _) => extra["store"] = false.into(),
            (Dialect::Google, _) if strict => {
                extra["toolConfig"] = json!({"functionCallingConfig": {"mode": "VALIDATED"}})
            }
            (Dialect::Ollama, _) => {
                let chosen = std::env::var("OLLAMA_CONTEXT_LENGTH").ok().and_then(|tokens| tokens.parse().ok());
                extra["options"] = json!({"num_ctx": chosen.unwrap_or(OLLAMA_CONTEXT_TOKENS)});
                extra["truncate"] = false.into();
            }
            (Dialect::Compat, Some(ThinkingLevel::Off)) => extra["reasoning_effort"] = "none".into(),
            (Dialect::Compat, Some(level)) => extra["reasoning_effort"] = json!(level),
            _ => {}
        }
        request.additional_params(extra)
    }

    async fn send(
        &self,
        turns: &[Turn],
        strict: bool,
        control: &Control,
    ) -> Result<Result<Reply, RequestError>, ProviderError> {
        let mut stream = self.wire.stream(self.request(turns, strict))?;
        // rig repairs broken arguments, so the text that the model really wrote is collected here.
        let mut fragments: HashMap<usize, String> = HashMap::new();
        let mut written: Vec<(ToolCall, String)> = Vec::new();
        let (mut bytes, mut thinking) = (0, String::new());
        while let Some(item) = stream.next().await {
            let Item::Event(event) = item? else { continue };
            let (draft, text) = match event {
                StreamEvent::Reasoning { text, .. } => (Draft::Thinking, text),
                StreamEvent::Text { text, .. } => (Draft::Text, text),
                StreamEvent::Arguments { part, json } => {
                    fragments.entry(part.index()).or_default().push_str(&json);
                    (Draft::Arguments, json)
                }
                StreamEvent::End { part, content: AssistantContent::ToolCall(call) } => {
                    written.extend(fragments.remove(&part.index()).map(|text| (call, text)));
                    continue;
                }
                _ => continue,
            };
            control.draft(draft, &text);
            thinking += if draft == Draft::Thinking { &text } else { "" };
            bytes += text.len();
            if bytes > MAX_REPLY_BYTES {
                let message = format!("the reply is larger than the limit of {} MiB", MAX_REPLY_BYTES >> 20);
                return Ok(Err(RequestError::new(ErrorKind::Final, message)));
            }
        }
        Ok(self.read(&stream.finish().await?, written, strict).map(|reply| Reply { thinking, ..reply }))
    }

    fn read(
        &self,
        response: &CompletionResponse,
        mut written: Vec<(ToolCall, String)>,
        strict: bool,
    ) -> Result<Reply, RequestError> {
        let call = |call: &ToolCall| {
            let streamed = written.iter().position(|(ended, _)| ended.id == call.id).map(|at| written.remove(at).1);
            let arguments = (streamed.filter(|text| !text.trim().is_empty()))
                .or_else(|| call.function.invalid_arguments.clone())
                .unwrap_or_else(|| call.function.arguments_value().to_string());
            let tool = call.function.name.as_str().to_owned();
            let arguments =
                if strict && tool == OUTPUT { self.output.without_added_nulls(arguments) } else { arguments };
            Call { tool, arguments }
        };
        let usage = &response.usage;
        Ok(Reply {
            text: response.text(),
            thinking: String::new(),
            calls: response.tool_calls().map(call).collect(),
            stop: self.stop(response)?,
            usage: Usage {
                input_tokens: usage.input_tokens.unwrap_or(0),
                output_tokens: usage.output_tokens.unwrap_or(0),
                cache_read_tokens: usage.cached_input_tokens.unwrap_or(0),
                cache_write_tokens: usage.cache_creation_input_tokens.unwrap_or(0),
            },
            verbatim: Some(Box::new(response.continued(response.choice.clone()))),
        })
    }

    fn stop(&self, response: &CompletionResponse) -> Result<Stop, RequestError> {
        let transient = |what: &str| RequestError::new(ErrorKind::Transient(None), format!("{} {what}", self.server));
        let other = match response.finish_reason() {
            Some(FinishReason::Other(reason)) => reason.to_lowercase(),
            None => return Err(transient("ended its reply with no finish reason")),
            _ => String::new(),
        };
        if let Some(refusal) = refusal(&response.raw) {
            return Ok(Stop::Halted(format!("the model refused: {refusal}")));
        }
        Ok(match (response.stop(), other.as_str()) {
            (_, "error" | "network_error") => return Err(transient("ended its reply with an error")),
            // Such a reply has no call, and gets a reminder.
            (_, "malformed_function_call" | "unexpected_tool_call" | "schema_enforcement_failed") => Stop::Complete,
            _ if response.raw["stop_reason"] == "model_context_window_exceeded" => {
                Stop::Halted("the conversation is longer than the model's context".to_owned())
            }
            (StopReason::Length, _) => Stop::OutputLimit,
            (StopReason::Error(why) | StopReason::Aborted(why), _) => Stop::Halted(format!("the model stopped: {why}")),
            _ => Stop::Complete,
        })
    }
}

/// rig reads OpenAI's refusals as ordinary text.
fn refusal(raw: &Value) -> Option<&str> {
    let in_responses = raw["output"].as_array().into_iter().flatten().filter_map(|item| item["content"].as_array());
    let parts = in_responses.flatten().chain([&raw["choices"][0]["message"]]);
    parts.filter_map(|part| part["refusal"].as_str()).find(|refusal| !refusal.is_empty())
}

fn messages(turn: &Turn) -> Vec<Message> {
    let (reply, outputs) = match turn {
        Turn::User(text) => return vec![Message::user(text)],
        Turn::Agent(reply, outputs) => (reply, outputs),
    };
    let Some(said) = reply.verbatim.as_deref() else { return vec![Message::assistant(&reply.text)] };
    let results: Vec<ToolResult> = said.tool_calls().zip(outputs).map(|(call, output)| result(call, output)).collect();
    let answered = (!results.is_empty()).then(|| Message::tool_results(results));
    std::iter::once(Message::Assistant(said.clone())).chain(answered).collect()
}

fn result(call: &ToolCall, output: &ToolOutput) -> ToolResult {
    let mut content = vec![ToolResultContent::text(&output.text)];
    content.extend(output.image.as_ref().map(|image| {
        ToolResultContent::Image(Image {
            data: DocumentSourceKind::base64(&image.base64),
            media_type: ImageMediaType::from_mime_type(image.media_type),
            ..Image::default()
        })
    }));
    if output.is_error { call.error_result(content) } else { call.result(content) }
}
