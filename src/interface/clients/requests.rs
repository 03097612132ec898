//! What a model may ask for. The comments on the fields are what it reads.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::session::refuse_streams;
use crate::agents::validation;
use crate::compiler::spec;
use crate::project::RunOptions;
use crate::service::{self, NewRun, Reruns, Work};
use crate::text::words::{self, ticked};
use crate::tools;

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
    /// An earlier run's id, or `all` for any run of this project. Each step that would be asked the same takes its result, at no cost.
    pub reuse: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resume {
    /// The run's id.
    pub run_id: String,
    #[serde(flatten)]
    pub again: Again,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Again {
    /// For a run that is resumed: run the dropped steps again too.
    retry_dropped: Option<bool>,
    /// For a run that is resumed: agents such as `verify#3`, or phases, whose steps run again even if they finished. Their earlier edits stay.
    redo: Option<Vec<String>>,
    /// What to tell the steps of `redo`.
    hint: Option<String>,
}

impl Run {
    pub fn into_request(self) -> Result<(Work, RunOptions)> {
        let options = RunOptions { reuse: self.reuse, ..RunOptions::default() };
        Ok((Work::New(NewRun::of(self.workflow.resolve()?, self.args)), options))
    }
}

impl Resume {
    pub fn into_request(self) -> (Work, RunOptions) {
        (Work::Resume { run: self.run_id, reruns: self.again.into_reruns() }, RunOptions::default())
    }
}

impl Again {
    pub fn into_reruns(self) -> Reruns {
        let Self { retry_dropped, redo, hint } = self;
        Reruns {
            retry_dropped: retry_dropped.unwrap_or(false),
            redo: redo.unwrap_or_default(),
            hint,
            ..Reruns::default()
        }
    }
}

impl Workflow {
    /// An inline spec is spread over lines, for its diagnostics.
    pub fn resolve(&self) -> Result<service::Workflow> {
        match (&self.name, &self.spec) {
            (Some(name), None) => refuse_streams([name.as_ref()]).map(|()| service::Workflow::Named(name.into())),
            (None, Some(Value::String(text))) => Ok(service::Workflow::Text(text.clone())),
            (None, Some(spec)) => Ok(service::Workflow::Text(format!("{spec:#}"))),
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
            if let Some(definitions) = keywords.shift_remove(key) {
                schema[key] = definitions;
            }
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
    if let Some(number) = arguments.values().find_map(doubtful_integer) {
        bail!("{number} may have been rounded on its way here; put such a long integer in quotes");
    }
    let schema = schema::<A>(false);
    let known = || schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    if let Some(unknown) = arguments.keys().find(|key| known().all(|it| it != *key)) {
        bail!("there is no argument {}, only {}", ticked(unknown), words::list(known(), "and"));
    }
    validation::arguments(&Value::from(arguments).to_string(), &schema)
}

/// Most clients are written in JavaScript, whose integers are exact up to 53 bits.
fn doubtful_integer(value: &Value) -> Option<&Value> {
    const EXACT: std::ops::Range<f64> = 0.0..(1u64 << 53) as f64;
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|it| !EXACT.contains(&it.abs())).then_some(value),
        Value::Array(elements) => elements.iter().find_map(doubtful_integer),
        Value::Object(fields) => fields.values().find_map(doubtful_integer),
        _ => None,
    }
}
