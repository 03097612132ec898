//! Gemini's `generateContent`. It caches the start of a request by itself.

use serde_json::{Value, json};

use super::request::{Answer, Declaration, Message, Request, attached};
use super::response::{Decoder, Unfinished, count, elements, halted, take, take_elements, text};
use crate::engine::Usage;
use crate::models::metering::Billing;
use crate::models::model::{Call, Draft, Reply, Stop};
use crate::models::provider::thinking::Thinking;
use crate::tools::Image;

pub(super) fn body(request: &Request) -> Value {
    let tool = |it: &Declaration| json!({"name": it.name, "description": it.description, "parametersJsonSchema": it.parameters});
    let mut body = json!({
        "systemInstruction": {"parts": [{"text": request.system}]},
        "tools": [{"functionDeclarations": request.tools.iter().map(tool).collect::<Value>()}],
    });
    body["contents"] = request.messages().into_iter().flat_map(contents).collect();
    if request.tools.iter().any(|tool| tool.is_strict) {
        body["toolConfig"] = json!({"functionCallingConfig": {"mode": "VALIDATED"}});
    }
    if let Some(thinking) = request.thinking {
        body["generationConfig"]["thinkingConfig"] = match thinking {
            Thinking::Off => json!({"thinkingBudget": 0}),
            Thinking::Budget(tokens) => json!({"thinkingBudget": tokens, "includeThoughts": true}),
            Thinking::Effort(_) => {
                json!({"thinkingLevel": text(&thinking.effort()).to_uppercase(), "includeThoughts": true})
            }
        };
    }
    if request.is_flex {
        body["serviceTier"] = "flex".into();
    }
    body
}

fn contents(message: Message) -> Vec<Value> {
    match message {
        Message::User(shared, own, images) => {
            let plain = |text: &str| json!({"text": text});
            let parts: Value =
                [plain(&format!("{shared}{own}"))].into_iter().chain(attached(images, plain, image)).collect();
            vec![json!({"role": "user", "parts": parts})]
        }
        Message::Agent(parts, answers) => {
            let calls = elements(parts).iter().filter_map(|part| part.get("functionCall"));
            let results: Vec<Value> = calls.zip(&answers).map(|(call, answer)| result(call, answer)).collect();
            // Only the newer models take an image inside a result.
            let images = answers.iter().filter_map(|answer| answer.image).map(image).collect();
            let all = [("model", elements(parts).to_vec()), ("user", results), ("user", images)];
            all.into_iter()
                .filter(|(_, parts)| !parts.is_empty())
                .map(|(role, parts)| json!({"role": role, "parts": parts}))
                .collect()
        }
    }
}

fn image(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

fn result(call: &Value, answer: &Answer) -> Value {
    let key = if answer.is_error { "error" } else { "output" };
    let mut response = json!({"name": call["name"], "response": {key: answer.text}});
    if let Some(id) = call.get("id") {
        response["id"] = id.clone();
    }
    json!({"functionResponse": response})
}

/// A reply so far.
#[derive(Default)]
pub(super) struct Candidate {
    reply: Reply,
    parts: Vec<Value>,
    finish_reason: Option<String>,
    usage: Value,
}

impl Decoder for Candidate {
    fn read(&mut self, mut event: Value, draft: &mut dyn FnMut(Draft, &str)) -> bool {
        for part in take_elements(&mut event, "/candidates/0/content/parts") {
            let said = text(&part["text"]);
            if let Some(call) = part.get("functionCall") {
                let arguments = call.get("args").map_or_else(|| "{}".to_owned(), Value::to_string);
                draft(Draft::Arguments, &arguments);
                self.reply.calls.push(Call { tool: text(&call["name"]).to_owned(), arguments });
            } else if part["thought"] == true {
                self.reply.thinking += said;
                draft(Draft::Thinking, said);
            } else if !said.is_empty() {
                self.reply.text += said;
                draft(Draft::Text, said);
            }
            if part["text"] != "" || part.get("thoughtSignature").is_some() {
                self.parts.push(part);
            }
        }
        let reason =
            event["candidates"][0]["finishReason"].as_str().or(event["promptFeedback"]["blockReason"].as_str());
        self.finish_reason = reason.map(str::to_owned).or(self.finish_reason.take());
        if event["usageMetadata"].is_object() {
            self.usage = take(&mut event, "/usageMetadata");
        }
        false
    }

    fn finish(self: Box<Self>) -> Result<Reply, Unfinished> {
        let stop = match self.finish_reason.as_deref().ok_or(Unfinished::Cut)? {
            "MAX_TOKENS" => Stop::OutputLimit,
            // The last two have no call, and get a reminder.
            "STOP" | "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => Stop::Complete,
            "OTHER" | "MALFORMED_RESPONSE" | "FINISH_REASON_UNSPECIFIED" => return Err(Unfinished::Failed),
            reason => halted(reason),
        };
        let sum = |keys: [&str; 2]| count(&self.usage[keys[0]]).saturating_add(count(&self.usage[keys[1]]));
        let (input, output) =
            (sum(["promptTokenCount", "toolUsePromptTokenCount"]), sum(["candidatesTokenCount", "thoughtsTokenCount"]));
        Ok(Reply {
            stop,
            usage: Usage::of(input, output, count(&self.usage["cachedContentTokenCount"]), 0),
            billing: Billing {
                is_half_price: text(&self.usage["serviceTier"]).eq_ignore_ascii_case("flex"),
                ..Billing::default()
            },
            verbatim: self.parts.into(),
            ..self.reply
        })
    }
}
