//! A step's tools, under names that every agent takes.

use serde_json::{Value, json};

use crate::models::{ModelSetup, OutputTool};
use crate::plan::tools::{MCP_PREFIX, OUTPUT};
use crate::system::hash;

/// An agent adds its own prefix, and a provider takes 64 bytes in all.
const MAX_NAME_BYTES: usize = 50;

#[derive(Clone, Default)]
pub struct Served(pub Vec<ServedTool>);

#[derive(Clone)]
pub struct ServedTool {
    /// As the workflow has it.
    own_name: String,
    pub name: String,
    description: String,
    pub parameters: Value,
}

impl Served {
    pub fn of(setup: &ModelSetup) -> Self {
        let output = OutputTool::through_pi("anthropic", setup.schema.clone());
        let (description, parameters) = output.declaration(false);
        let tools = setup.tools.iter().map(|tool| (&*tool.name, &*tool.description, &tool.parameters));
        let serve = |(name, description, parameters): (&str, &str, &Value)| ServedTool {
            own_name: name.to_owned(),
            name: served_name(name),
            description: description.to_owned(),
            parameters: parameters.clone(),
        };
        Self(tools.chain([(OUTPUT, description, parameters)]).map(serve).collect())
    }

    pub fn own_name(&self, served: &str) -> Option<&str> {
        self.0.iter().find(|tool| tool.name == served).map(|tool| tool.own_name.as_str())
    }

    /// As MCP lists them.
    pub fn declarations(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|it| json!({"name": it.name, "description": it.description, "inputSchema": it.parameters}))
    }
}

/// Agents keep `mcp__` for their own servers.
fn served_name(name: &str) -> String {
    match name.strip_prefix(MCP_PREFIX).unwrap_or(name) {
        short if short.len() <= MAX_NAME_BYTES => short.to_owned(),
        long => format!("{}_{}", &long[..long.floor_char_boundary(MAX_NAME_BYTES - 9)], &hash(name)[..8]),
    }
}
