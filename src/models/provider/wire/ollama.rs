//! Ollama's own API, which alone can set the size of the context.

use serde_json::{Value, json};

use super::chat::tool;
use super::request::{Message as Said, Request};
use super::response::{Decoder, Unfinished, count, elements, take_elements, text};
use crate::engine::Usage;
use crate::models::model::{Call, Draft, Reply, Stop};
use crate::models::provider::thinking::Thinking;

/// Ollama's own default is a few thousand tokens, which a tool's output fills at once.
const CONTEXT_TOKENS: u64 = 32_768;

pub fn context() -> u64 {
    std::env::var("OLLAMA_CONTEXT_LENGTH").ok().and_then(|tokens| tokens.parse().ok()).unwrap_or(CONTEXT_TOKENS)
}

pub(super) fn body(request: &Request) -> Value {
    let mut body =
        json!({"model": request.model, "stream": true, "truncate": false, "options": {"num_ctx": context()}});
    let system = json!({"role": "system", "content": request.system});
    body["tools"] = request.tools.iter().map(tool).collect();
    body["messages"] = std::iter::once(system).chain(request.messages().into_iter().flat_map(messages)).collect();
    if let Some(thinking) = request.thinking {
        body["think"] = if thinking == Thinking::Off { false.into() } else { thinking.effort() };
    }
    body
}

fn messages(message: Said) -> Vec<Value> {
    match message {
        Said::User(shared, own, images) => {
            let mut message = json!({"role": "user", "content": format!("{shared}{own}")});
            if !images.is_empty() {
                message["images"] = images.iter().map(|it| it.image.base64.as_str()).collect();
            }
            vec![message]
        }
        Said::Agent(said, answers) => {
            let results = elements(&said["tool_calls"]).iter().zip(answers).map(|(call, answer)| {
                let images = Vec::from_iter(answer.image.map(|image| &image.base64));
                json!({"role": "tool", "tool_name": call["function"]["name"], "content": answer.text, "images": images})
            });
            std::iter::once(said.clone()).chain(results).collect()
        }
    }
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Message {
    reply: Reply,
    calls: Vec<Value>,
    is_done: bool,
}

impl Decoder for Message {
    fn read(&mut self, mut event: Value, draft: &mut dyn FnMut(Draft, &str)) -> bool {
        let reply = &mut self.reply;
        for (key, part, whole) in
            [("thinking", Draft::Thinking, &mut reply.thinking), ("content", Draft::Text, &mut reply.text)]
        {
            *whole += text(&event["message"][key]);
            draft(part, text(&event["message"][key]));
        }
        for call in take_elements(&mut event, "/message/tool_calls") {
            let function = &call["function"];
            let arguments = function.get("arguments").map_or_else(|| "{}".to_owned(), Value::to_string);
            draft(Draft::Arguments, &arguments);
            reply.calls.push(Call { tool: text(&function["name"]).to_owned(), arguments });
            self.calls.push(call);
        }
        self.is_done = event["done"] == true;
        reply.stop = if event["done_reason"] == "length" { Stop::OutputLimit } else { Stop::Complete };
        reply.usage = Usage::of(
            count(&event["prompt_eval_count"]),
            count(&event["eval_count"]),
            count(&event["prompt_eval_cached_count"]),
            0,
        );
        self.is_done
    }

    fn finish(self: Box<Self>) -> Result<Reply, Unfinished> {
        let verbatim = json!({"role": "assistant", "content": self.reply.text, "thinking": self.reply.thinking, "tool_calls": self.calls});
        self.is_done.then_some(Reply { verbatim, ..self.reply }).ok_or(Unfinished::Cut)
    }
}
