//! Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::request::{Answer, Declaration, Message as Said, Request, attached};
use super::response::{
    Decoder, Unfinished, append, arguments, as_object, count, elements, refused, take, take_elements, text,
};
use crate::engine::Usage;
use crate::models::catalog::ThinkingForm;
use crate::models::metering::Billing;
use crate::models::model::{Call, Draft, Reply, Stop};
use crate::models::provider::thinking::Thinking;
use crate::tools::Image;

/// New models bind their thinking to all that came before it. This lets a request drop what no longer fits.
pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
/// A limit is demanded. Every current model takes this one.
const UNLISTED_MAX_TOKENS: u64 = 64_000;

pub(super) fn body(request: &Request) -> Value {
    // A batch's rows may run more than five minutes apart.
    let mark =
        if request.is_batched { json!({"type": "ephemeral", "ttl": "1h"}) } else { json!({"type": "ephemeral"}) };
    let mut system = json!({"type": "text", "text": request.system});
    if request.caches_history() || request.history.shared > 0 {
        system["cache_control"] = mark.clone();
    }
    let mut body = json!({
        "model": request.model,
        "max_tokens": request.listed.map_or(UNLISTED_MAX_TOKENS, |it| it.output),
        "system": [system],
    });
    body["tools"] = request.tools.iter().map(tool).collect();
    body["messages"] = messages(request, &mark).into();
    if request.caches_history() {
        body["cache_control"] = mark;
    }
    match request.thinking {
        Some(Thinking::Off) => body["thinking"] = json!({"type": "disabled"}),
        Some(Thinking::Budget(tokens)) => body["thinking"] = json!({"type": "enabled", "budget_tokens": tokens}),
        Some(Thinking::Effort(level)) => {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"] = json!({"effort": level});
        }
        None => {}
    }
    let is_adaptive = request.listed.is_none_or(|it| it.thinking == Some(ThinkingForm::Effort))
        && request.thinking != Some(Thinking::Off);
    if request.may_think && is_adaptive && request.is_edited() {
        body["thinking"] = json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    }
    if !request.is_batched {
        body["stream"] = true.into();
    }
    body
}

fn tool(tool: &Declaration) -> Value {
    let mut declared = json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
    if tool.is_strict {
        declared["strict"] = true.into();
    }
    declared
}

fn messages(request: &Request, mark: &Value) -> Vec<Value> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role: &'static str, blocks: Vec<Value>| match messages.last_mut() {
        Some((last, all)) if *last == role => all.extend(blocks),
        _ if blocks.is_empty() => {}
        _ => messages.push((role, blocks)),
    };
    for message in request.messages() {
        match message {
            Said::User(shared, own, images) => {
                let shared =
                    (!shared.is_empty()).then(|| json!({"type": "text", "text": shared, "cache_control": mark}));
                let plain = |text: &str| json!({"type": "text", "text": text});
                add("user", shared.into_iter().chain([plain(own)]).chain(attached(images, plain, image)).collect());
            }
            Said::Agent(blocks, answers) => {
                add("assistant", elements(blocks).to_vec());
                let calls = elements(blocks).iter().filter(|block| block["type"] == "tool_use");
                add("user", calls.zip(answers).map(|(call, answer)| result(&call["id"], &answer)).collect());
            }
        }
    }
    messages
        .into_iter()
        .map(|(role, blocks)| Value::from_iter([("role", role.into()), ("content", Value::from(blocks))]))
        .collect()
}

fn result(id: &Value, answer: &Answer) -> Value {
    let said = (!answer.text.trim().is_empty()).then(|| json!({"type": "text", "text": answer.text}));
    json!({"type": "tool_result", "tool_use_id": id, "content": Vec::from_iter(said.into_iter().chain(answer.image.map(image))), "is_error": answer.is_error})
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Message {
    /// By index, each with the text of its arguments.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: Map<String, Value>,
    stop_reason: Value,
    explanation: Value,
}

impl Message {
    /// `message` is a whole one, or what has changed in it.
    fn update(&mut self, message: &mut Value, usage: Value) {
        if let Value::Object(counts) = usage {
            self.usage.extend(counts.into_iter().filter(|(_, count)| !count.is_null()));
        }
        if message["stop_reason"].is_string() {
            (self.stop_reason, self.explanation) =
                (take(message, "/stop_reason"), take(message, "/stop_details/explanation"));
        }
    }
}

impl Decoder for Message {
    fn read(&mut self, mut event: Value, draft: &mut dyn FnMut(Draft, &str)) -> bool {
        let index = count(&event["index"]);
        match text(&take(&mut event, "/type")) {
            "message_start" => {
                let mut message = take(&mut event, "/message");
                self.blocks = (0..)
                    .zip(take_elements(&mut message, "/content").into_iter().map(|it| (it, String::new())))
                    .collect();
                let usage = take(&mut message, "/usage");
                self.update(&mut message, usage);
            }
            "content_block_start" => {
                drop(self.blocks.insert(index, (take(&mut event, "/content_block"), String::new())))
            }
            "content_block_delta" if let Some((block, arguments)) = self.blocks.get_mut(&index) => {
                let delta = &event["delta"];
                for (key, part) in
                    [("text", Some(Draft::Text)), ("thinking", Some(Draft::Thinking)), ("signature", None)]
                {
                    if let Some(more) = delta[key].as_str() {
                        append(block, key, more);
                        part.inspect(|part| draft(*part, more));
                    }
                }
                if let Some(more) = delta["partial_json"].as_str() {
                    *arguments += more;
                    draft(Draft::Arguments, more);
                }
            }
            "message_delta" => self.update(&mut take(&mut event, "/delta"), take(&mut event, "/usage")),
            "message_stop" => return true,
            _ => {}
        }
        false
    }

    fn finish(self: Box<Self>) -> Result<Reply, Unfinished> {
        let stop = match self.stop_reason.as_str().ok_or(Unfinished::Cut)? {
            "max_tokens" => Stop::OutputLimit,
            "refusal" => refused(text(&self.explanation)),
            "model_context_window_exceeded" => {
                Stop::ContextFull("the conversation is longer than the model's context".to_owned())
            }
            _ => Stop::Complete,
        };
        let (mut reply, mut kept) = (Reply { stop, ..Reply::default() }, Vec::new());
        for (mut block, streamed) in self.blocks.into_values() {
            match text(&block["type"]) {
                "text" if text(&block["text"]).trim().is_empty() => continue,
                "text" => reply.text += text(&block["text"]),
                "thinking" => reply.thinking += text(&block["thinking"]),
                "tool_use" => {
                    let written = if streamed.is_empty() && !block["input"].is_null() {
                        block["input"].to_string()
                    } else {
                        arguments(streamed)
                    };
                    block["input"] = as_object(&written);
                    reply.calls.push(Call { tool: text(&block["name"]).to_owned(), arguments: written });
                }
                _ => {}
            }
            kept.push(block);
        }
        let usage = Value::Object(self.usage);
        let [fresh, read, written, output] =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
                .map(|key| count(&usage[key]));
        Ok(Reply {
            usage: Usage::of(fresh.saturating_add(read).saturating_add(written), output, read, written),
            billing: Billing {
                hour_write_tokens: count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]),
                ..Billing::default()
            },
            verbatim: kept.into(),
            ..reply
        })
    }
}
