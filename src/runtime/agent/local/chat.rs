//! A conversation in the plain form that a small model can follow.
//!
//! With no tools, the whole reply is the result. With tools, it is one call: `{"name": …, "arguments": …}`.

use serde_json::{Value, json};

use super::generator::{Generated, Message};
use crate::plan::tools::OUTPUT;
use crate::runtime::agent::model::{Brief, Call, Reply, Stop, Turn};

pub(super) struct Chat {
    pub system: String,
    /// The schema of one reply.
    pub schema: Value,
    has_tools: bool,
}

impl Chat {
    pub fn new(brief: &Brief) -> Self {
        let context = format!("{}{}", brief.rules, brief.context_files);
        if brief.tools.is_empty() {
            let system = format!("Do the assignment. Answer with one JSON object.{context}");
            return Self { system, schema: (*brief.schema).clone(), has_tools: false };
        }
        // Its own id keeps the result schema's references pointing into itself.
        let mut result = (*brief.schema).clone();
        result["$id"] = result.get("$id").cloned().unwrap_or_else(|| "json-schema:///result".into());
        let tools = brief.tools.iter().map(|tool| (&*tool.name, &*tool.description, &tool.parameters));
        let tools = tools.chain([(OUTPUT, "Submit your result.", &result)]);
        let (list, calls): (String, Vec<Value>) = tools
            .map(|(name, description, arguments)| {
                let call = json!({"type": "object", "properties": {"name": {"const": name}, "arguments": arguments},
                                  "required": ["name", "arguments"], "additionalProperties": false});
                (format!("\n- {name}: {description}"), call)
            })
            .unzip();
        let system = format!(
            "Do the assignment. Answer with one tool call, as {{\"name\": TOOL, \"arguments\": OBJECT}}. \
             The tools:{list}{context}"
        );
        Self { system, schema: json!({"anyOf": calls}), has_tools: true }
    }

    pub fn messages(&self, turns: &[Turn]) -> Vec<Message> {
        let mut messages = Vec::new();
        for turn in turns {
            match turn {
                Turn::User(text) => messages.push(Message { role: "user", text: text.clone() }),
                Turn::Agent(reply, outputs) => {
                    let spell = |Call { tool, arguments }: &Call| match self.has_tools {
                        true => format!("{{\"name\": \"{tool}\", \"arguments\": {arguments}}}"),
                        false => arguments.clone(),
                    };
                    messages.push(Message { role: "assistant", text: reply.calls.iter().map(spell).collect() });
                    messages.extend(outputs.iter().map(|output| Message { role: "user", text: output.text.clone() }));
                }
            }
        }
        messages
    }

    pub fn read(&self, Generated { text, complete, usage }: Generated) -> Reply {
        if !complete {
            return Reply { text, stop: Stop::OutputLimit, usage, ..Reply::default() };
        }
        let call = if self.has_tools {
            let call: Value = serde_json::from_str(&text).unwrap_or_default();
            Call {
                tool: call["name"].as_str().unwrap_or_default().to_owned(),
                arguments: call["arguments"].to_string(),
            }
        } else {
            Call { tool: OUTPUT.to_owned(), arguments: text }
        };
        Reply { calls: vec![call], usage, ..Reply::default() }
    }
}
