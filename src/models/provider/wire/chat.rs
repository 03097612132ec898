//! Chat Completions, as OpenRouter and any compatible server speak it.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::chat_calls::{Calls, OpenCall};
use super::request::{Declaration, Message, Request, attached};
use super::response::{
    Decoder, Unfinished, append, arguments, count, elements, halted, refused, take, take_elements, text,
};
use crate::engine::Usage;
use crate::models::metering::Billing;
use crate::models::model::{Call, Draft, Reply, Stop};
use crate::models::provider::dialect::Dialect;
use crate::tools::Image;

/// Mistral's API and templates refuse a user's message right after a tool's.
const BRIDGE: &str = "I have read the results.";

pub(super) fn body(request: &Request) -> Value {
    let mut body = json!({"model": request.model, "stream": true, "stream_options": {"include_usage": true}});
    body["messages"] = messages(request).into();
    body["tools"] = request.tools.iter().map(tool).collect();
    if request.dialect == Dialect::Compat {
        request.thinking.inspect(|thinking| body["reasoning_effort"] = thinking.effort());
        return body;
    }
    // Without it, the steps of a phase may go to different upstreams, each with its own cache.
    body["session_id"] = request.cache_key.into();
    request.thinking.inspect(|thinking| body["reasoning"] = json!({"effort": thinking.effort()}));
    if request.caches_history() && request.model.starts_with("anthropic/") {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    if request.is_flex {
        body["service_tier"] = "flex".into();
    }
    body
}

pub(super) fn tool(tool: &Declaration) -> Value {
    let mut function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
    if tool.is_strict {
        function["strict"] = true.into();
    }
    Value::from_iter([("type", "function".into()), ("function", function)])
}

fn messages(request: &Request) -> Vec<Value> {
    let said = |role: &str, content: Value| Value::from_iter([("role", role.into()), ("content", content)]);
    let needs_bridge = request.dialect == Dialect::Compat || request.model.starts_with("mistral");
    let add_user = |messages: &mut Vec<Value>, content: Value| {
        if needs_bridge && messages.last().is_some_and(|last| last["role"] == "tool") {
            messages.push(said("assistant", BRIDGE.into()));
        }
        messages.push(said("user", content));
    };
    let mut messages = vec![said("system", request.system.into())];
    for message in request.messages() {
        match message {
            Message::User(shared, own, images) => {
                let parts = if request.dialect == Dialect::OpenRouter && !shared.is_empty() {
                    vec![json!({"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}}), plain(own)]
                } else if images.is_empty() {
                    add_user(&mut messages, [shared, own].concat().into());
                    continue;
                } else {
                    vec![plain(&[shared, own].concat())]
                };
                add_user(&mut messages, parts.into_iter().chain(attached(images, plain, image)).collect());
            }
            Message::Agent(reply, answers) => {
                messages.push(reply.clone());
                let calls = elements(&reply["tool_calls"]).iter().zip(&answers);
                messages.extend(
                    calls.map(
                        |(call, answer)| json!({"role": "tool", "tool_call_id": call["id"], "content": answer.text}),
                    ),
                );
                // A tool's message takes only text.
                let mut images = answers.iter().filter_map(|answer| answer.image).peekable();
                if images.peek().is_some() {
                    let label = plain("The images of those results:");
                    add_user(&mut messages, std::iter::once(label).chain(images.map(image)).collect());
                }
            }
        }
    }
    messages
}

fn plain(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": image.data_url()}})
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Completion {
    states_its_cost: bool,
    text: String,
    refusal: String,
    thinking: String,
    /// Thinking goes back under the name that it came with.
    thinking_key: Option<&'static str>,
    details: Vec<Value>,
    calls: Calls,
    finish_reason: Option<String>,
    is_flex: bool,
    usage: Value,
}

impl Completion {
    pub fn new(dialect: Dialect) -> Self {
        Self { states_its_cost: dialect == Dialect::OpenRouter, ..Self::default() }
    }

    fn read_delta(&mut self, mut delta: Value, draft: &mut dyn FnMut(Draft, &str)) {
        if let Some(key) = ["reasoning_content", "reasoning"].into_iter().find(|key| !text(&delta[*key]).is_empty()) {
            self.thinking_key = Some(key);
            self.thinking += text(&delta[key]);
            draft(Draft::Thinking, text(&delta[key]));
        }
        // Mistral sends a list of parts, with its thinking among them.
        let parts = elements(&delta["content"]);
        for thought in parts.iter().flat_map(|part| elements(&part["thinking"])) {
            self.thinking += text(&thought["text"]);
            draft(Draft::Thinking, text(&thought["text"]));
        }
        for said in parts.iter().map(|part| &part["text"]).chain([&delta["content"]]) {
            self.text += text(said);
            draft(Draft::Text, text(said));
        }
        self.refusal += text(&delta["refusal"]);
        for fragment in elements(&delta["tool_calls"]).iter().filter(|fragment| fragment["function"].is_object()) {
            draft(Draft::Arguments, &self.calls.add(fragment));
        }
        for detail in take_elements(&mut delta, "/reasoning_details") {
            self.add_detail(detail);
        }
    }

    /// OpenRouter sends a block of thinking in pieces, and wants it back whole.
    fn add_detail(&mut self, detail: Value) {
        let is_open = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && last["data"].is_null()
                && text(&last["signature"]).is_empty()
        };
        let Some(last) = self.details.last_mut().filter(is_open) else { return self.details.push(detail) };
        for key in ["text", "summary", "signature"] {
            detail[key].as_str().inspect(|more| append(last, key, more));
        }
    }
}

impl Decoder for Completion {
    fn read(&mut self, mut event: Value, draft: &mut dyn FnMut(Draft, &str)) -> bool {
        if let Some(usage) = event.get_mut("usage").filter(|usage| usage.is_object()) {
            self.usage = usage.take();
        }
        self.is_flex |= event["service_tier"] == "flex";
        let Some(choice) = event.get_mut("choices").and_then(|choices| choices.get_mut(0)) else { return false };
        if let Some(reason) = choice["finish_reason"].as_str().filter(|it| !it.is_empty()) {
            self.finish_reason = Some(reason.to_lowercase());
        }
        if choice["usage"].is_object() {
            self.usage = take(choice, "/usage");
        }
        self.read_delta(choice.get_mut("delta").map(Value::take).unwrap_or_default(), draft);
        false
    }

    /// With calls that aren't whole, the reply stays one that the server cut off.
    fn end(&mut self) {
        if self.finish_reason.is_none() && self.calls.all.iter().all(OpenCall::may_be_whole) {
            self.finish_reason = Some("stop".to_owned());
        }
    }

    fn finish(self: Box<Self>) -> Result<Reply, Unfinished> {
        let stop = match self.finish_reason.as_deref().ok_or(Unfinished::Cut)? {
            _ if !self.refusal.is_empty() => refused(&self.refusal),
            "error" | "network_error" | "abort" | "insufficient_system_resource" => return Err(Unfinished::Failed),
            "length" | "max_tokens" | "model_length" => Stop::OutputLimit,
            reason @ "content_filter" => halted(reason),
            _ => Stop::Complete,
        };
        let mut verbatim = json!({"role": "assistant", "content": Some(&self.text).filter(|it| !it.is_empty())});
        if !self.details.is_empty() {
            verbatim["reasoning_details"] = self.details.into();
        } else if let Some(key) = self.thinking_key {
            verbatim[key] = self.thinking.as_str().into();
        }
        if !self.calls.all.is_empty() {
            let mut ids = HashSet::new();
            verbatim["tool_calls"] = self.calls.all.iter().map(|call| call_as_sent_back(call, &mut ids)).collect();
        }
        let (usage, cached) = (&self.usage, &self.usage["prompt_tokens_details"]);
        let read = count(&cached["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
        let output = output_tokens(count(&usage["completion_tokens"]), usage);
        // With the user's own upstream key, `cost` is only OpenRouter's fee.
        let reported = usage["cost"].as_f64().filter(|_| self.states_its_cost && usage["is_byok"] != true);
        Ok(Reply {
            is_estimated: false,
            usage: Usage::of(count(&usage["prompt_tokens"]), output, read, count(&cached["cache_write_tokens"])),
            billing: Billing { is_half_price: self.is_flex && self.states_its_cost, reported, ..Billing::default() },
            calls: self
                .calls
                .all
                .into_iter()
                .map(|call| Call { tool: call.name, arguments: arguments(call.arguments) })
                .collect(),
            text: self.text,
            thinking: self.thinking,
            gauges: Vec::new(),
            stop,
            verbatim,
        })
    }
}

/// Servers refuse a history with two calls of one id, or with arguments that they can't parse.
fn call_as_sent_back<'a>(call: &'a OpenCall, ids: &mut HashSet<&'a str>) -> Value {
    // Mistral takes only nine letters or digits.
    let made_up = || std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
    let id = call.id.as_deref().filter(|id| ids.insert(id)).map_or_else(made_up, str::to_owned);
    let arguments = if call.is_whole() { &call.arguments } else { "{}" };
    let mut sent = json!({"id": id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    call.extra_content.as_ref().inspect(|&extra| sent["extra_content"] = extra.clone());
    sent
}

/// Some servers count reasoning beside the output and not within it, which their total then shows.
pub fn output_tokens(output: u64, usage: &Value) -> u64 {
    let places =
        ["/completion_tokens_details/reasoning_tokens", "/output_tokens_details/reasoning_tokens", "/reasoning_tokens"];
    let reasoning = places.into_iter().filter_map(|place| usage.pointer(place)?.as_u64()).max();
    let input = usage["prompt_tokens"].as_u64().or(usage["input_tokens"].as_u64());
    let beyond_input =
        usage["total_tokens"].as_u64().zip(input).map_or(0, |(total, input)| total.saturating_sub(input));
    match reasoning {
        Some(reasoning) if reasoning > output || beyond_input >= output.saturating_add(reasoning) => {
            output.saturating_add(reasoning)
        }
        // Gemini's Chat Completions has it only in the total.
        None if usage["prompt_tokens"].is_u64() => output.max(beyond_input),
        _ => output,
    }
}
