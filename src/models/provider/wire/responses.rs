//! OpenAI's Responses. Nothing is stored there, so each request has the whole conversation.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::request::{Answer, Declaration, Message, Request, attached};
use super::response::{Decoder, Unfinished, arguments, count, elements, halted, refused, take, take_elements, text};
use crate::engine::Usage;
use crate::models::metering::Billing;
use crate::models::model::{Call, Draft, Reply, Stop};
use crate::tools::Image;

pub(super) fn body(request: &Request) -> Value {
    let takes_marks = request.listed.is_some_and(|it| it.takes_cache_marks);
    let tool = |tool: &Declaration| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": tool.is_strict});
    let mut body = json!({"model": request.model, "instructions": request.system, "store": false});
    body["tools"] = request.tools.iter().map(tool).collect();
    body["input"] = request.messages().into_iter().flat_map(|message| items(message, takes_marks)).collect();
    if !takes_marks {
        // Older models find their cache by this.
        body["prompt_cache_key"] = request.cache_key.into();
    } else if !request.caches_history() {
        body["prompt_cache_options"] = json!({"mode": "explicit"});
    }
    if request.may_think && request.listed.is_none_or(|it| it.thinking.is_some()) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(thinking) = request.thinking {
        body["reasoning"] = json!({"effort": thinking.effort()});
    }
    if request.is_flex {
        body["service_tier"] = "flex".into();
    }
    if !request.is_batched {
        body["stream"] = true.into();
    }
    body
}

fn items(message: Message, takes_marks: bool) -> Vec<Value> {
    match message {
        Message::User(shared, own, images) => {
            let mut content = match takes_marks && !shared.is_empty() {
                true => vec![
                    json!({"type": "input_text", "text": shared, "prompt_cache_breakpoint": {"mode": "explicit"}}),
                    plain(own),
                ],
                false => vec![plain(&format!("{shared}{own}"))],
            };
            content.extend(attached(images, plain, image));
            vec![Value::from_iter([
                ("type", "message".into()),
                ("role", "user".into()),
                ("content", Value::from(content)),
            ])]
        }
        Message::Agent(said, answers) => {
            let calls = elements(said).iter().filter(|item| item["type"] == "function_call");
            elements(said)
                .iter()
                .cloned()
                .chain(calls.zip(answers).map(|(call, answer)| result(call, &answer)))
                .collect()
        }
    }
}

fn plain(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"})
}

fn result(call: &Value, answer: &Answer) -> Value {
    let output = answer.image.map_or_else(|| json!(answer.text), |it| json!([plain(&answer.text), image(it)]));
    json!({"type": "function_call_output", "call_id": call["call_id"], "output": output})
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Response {
    /// Some gateways leave these out of the last event, and the arguments out of their item.
    items: Vec<Value>,
    streamed: HashMap<String, String>,
    whole: Value,
}

impl Decoder for Response {
    fn read(&mut self, mut event: Value, draft: &mut dyn FnMut(Draft, &str)) -> bool {
        match text(&take(&mut event, "/type")) {
            "response.output_text.delta" => draft(Draft::Text, text(&event["delta"])),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                draft(Draft::Thinking, text(&event["delta"]))
            }
            "response.function_call_arguments.delta" => {
                *self.streamed.entry(text(&event["item_id"]).to_owned()).or_default() += text(&event["delta"]);
                draft(Draft::Arguments, text(&event["delta"]));
            }
            "response.output_item.done" => self.items.push(take(&mut event, "/item")),
            "response.completed" | "response.incomplete" => self.whole = take(&mut event, "/response"),
            _ => {}
        }
        !self.whole.is_null()
    }

    fn finish(mut self: Box<Self>) -> Result<Reply, Unfinished> {
        let stop = match (text(&self.whole["status"]), text(&self.whole["incomplete_details"]["reason"])) {
            _ if self.whole.is_null() => return Err(Unfinished::Cut),
            ("failed" | "cancelled", _) => return Err(Unfinished::Failed),
            ("incomplete", "max_output_tokens" | "max_tokens" | "") => Stop::OutputLimit,
            ("incomplete", "schema_enforcement_failed") => Stop::Complete,
            ("incomplete", reason) => halted(reason),
            _ => Stop::Complete,
        };
        let mut reply = Reply { stop, ..Reply::default() };
        let mut items =
            Some(take_elements(&mut self.whole, "/output")).filter(|it| !it.is_empty()).unwrap_or(self.items);
        for item in &mut items {
            for part in elements(&item["content"]).iter().chain(elements(&item["summary"])) {
                match text(&part["type"]) {
                    "output_text" => reply.text += text(&part["text"]),
                    "summary_text" | "reasoning_text" => reply.thinking += text(&part["text"]),
                    "refusal" => reply.stop = refused(text(&part["refusal"])),
                    _ => {}
                }
            }
            if item["type"] == "function_call" {
                let whole = Some(text(&item["arguments"]).to_owned()).filter(|it| !it.is_empty());
                let written = arguments(whole.or_else(|| self.streamed.remove(text(&item["id"]))).unwrap_or_default());
                item["arguments"] = written.as_str().into();
                reply.calls.push(Call { tool: text(&item["name"]).to_owned(), arguments: written });
            }
        }
        // Without its content, such an item would be looked for among the stored ones.
        items.retain(|item| {
            item["type"] != "reasoning"
                || item["encrypted_content"].is_string()
                || !elements(&item["content"]).is_empty()
        });
        let (usage, cached) = (&self.whole["usage"], &self.whole["usage"]["input_tokens_details"]);
        let output = super::chat::output_tokens(count(&usage["output_tokens"]), usage);
        Ok(Reply {
            usage: Usage::of(
                count(&usage["input_tokens"]),
                output,
                count(&cached["cached_tokens"]),
                count(&cached["cache_write_tokens"]),
            ),
            billing: Billing { is_half_price: self.whole["service_tier"] == "flex", ..Billing::default() },
            verbatim: items.into(),
            ..reply
        })
    }
}
