//! A conversation in the plain form that a small model can follow.
//!
//! With no tools, the whole reply is the result. With tools, it is one call: `{"name": …, "arguments": …}`.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::generator::Generated;
use super::vocabulary::Message;
use crate::engine::eval::prompt;
use crate::models::model::{Call, ModelSetup, Reply, Stop, Turn};
use crate::plan::tools::OUTPUT;

pub(super) struct Chat {
    system: String,
    /// The schema of one reply.
    pub schema: Arc<Value>,
    has_tools: bool,
}

impl Chat {
    pub fn new(setup: &ModelSetup) -> Self {
        let context = format!("{}{}", setup.rules, setup.context_files);
        if setup.tools.is_empty() {
            // Decoding alone would hold it to labels that it has never seen.
            let system =
                format!("Do the assignment. Answer with one JSON object of this schema:\n{}{context}", setup.schema);
            return Self { system, schema: setup.schema.clone(), has_tools: false };
        }
        // Its own id keeps the result schema's references pointing into itself.
        let mut result = (*setup.schema).clone();
        result["$id"] = result.get("$id").cloned().unwrap_or_else(|| "json-schema:///result".into());
        let tools = setup.tools.iter().map(|tool| (&*tool.name, &*tool.description, &tool.parameters));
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
        Self { system, schema: Arc::new(json!({"anyOf": calls})), has_tools: true }
    }

    pub fn messages(&self, turns: &[Turn]) -> Vec<Message> {
        let mut messages = vec![Message { role: "system", text: self.system.clone() }];
        for turn in turns {
            match turn {
                Turn::User(text) => messages.push(Message { role: "user", text: prompt::without_agent(text) }),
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
            // As text, so that the arguments are checked as they were written.
            let call: HashMap<&str, &RawValue> = serde_json::from_str(&text).unwrap_or_default();
            let field = |name: &str| call.get(name).map_or("", |raw| raw.get());
            Call { tool: field("name").trim_matches('"').to_owned(), arguments: field("arguments").to_owned() }
        } else {
            Call { tool: OUTPUT.to_owned(), arguments: text }
        };
        Reply { calls: vec![call], usage, ..Reply::default() }
    }
}
