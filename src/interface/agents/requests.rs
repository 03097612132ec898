//! What a model may ask for. The comments on the fields are what it reads.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::compiler::spec;
use crate::runtime::agent::submission;
use crate::runtime::tools;
use crate::text::words::{self, ticked};

#[derive(Default, Deserialize, JsonSchema)]
pub struct Workflow {
    /// A saved workflow's name, or a spec file's path. Give this or `spec`.
    pub name: Option<String>,
    /// The workflow itself.
    pub spec: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Run {
    #[serde(flatten)]
    pub workflow: Workflow,
    /// The values of `{args.NAME}`.
    pub args: Option<Map<String, Value>>,
    /// An earlier run's id. Each step that would be asked the same takes its result, at no cost.
    pub reuse: Option<String>,
    #[serde(skip)]
    pub tokens: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resume {
    /// The run's id.
    pub run_id: String,
    /// Run the dropped steps again too.
    pub retry_dropped: Option<bool>,
}

impl Workflow {
    /// The SPEC of a command, and its standard input. An inline spec is spread over lines, for its diagnostics.
    pub fn for_command(&self) -> Result<(&str, String)> {
        match (self.name.as_deref(), &self.spec) {
            (Some(name), None) => Ok((name, String::new())),
            (None, Some(Value::String(text))) => Ok(("-", text.clone())),
            (None, Some(spec)) => Ok(("-", format!("{spec:#}"))),
            (Some(_), Some(_)) => bail!("give `name` or `spec`, not both; an inline spec has its own `name` inside"),
            (None, None) => bail!("give `name`, for a saved workflow, or `spec`"),
        }
    }
}

/// The schema of a tool's arguments. With `has_format`, its `spec` has the whole format's, which is long.
pub fn schema<A: JsonSchema>(has_format: bool) -> Value {
    let mut schema = tools::parameters::<A>();
    schema.as_object_mut().expect("arguments are an object").shift_remove("title");
    if schema["properties"].get("spec").is_some() {
        let mut format = if has_format { spec::json_schema() } else { json!({"type": "object"}) };
        let keywords = format.as_object_mut().expect("a spec is an object");
        keywords.shift_remove("$schema");
        // References start at the root.
        for key in ["$defs", "definitions"] {
            keywords.shift_remove(key).into_iter().for_each(|definitions| schema[key] = definitions);
        }
        schema["properties"]["spec"]["anyOf"] =
            json!([format, {"type": "string", "description": "The same, as JSON text."}]);
    }
    schema
}

/// A misspelt argument would otherwise start a run that wasn't meant.
pub fn read<A: JsonSchema + DeserializeOwned>(mut arguments: Map<String, Value>) -> Result<A> {
    // Some models fill in every argument.
    arguments.retain(|_, value| !value.is_null() && value != "");
    let schema = schema::<A>(false);
    let known = || schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    if let Some(unknown) = arguments.keys().find(|key| known().all(|it| it != *key)) {
        bail!("there is no argument {}, only {}", ticked(unknown), words::list(known(), "and"));
    }
    submission::arguments(&Value::from(arguments).to_string(), &schema)
}
