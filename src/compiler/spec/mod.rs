//! What the author wrote, with spans. These types are the only definition of the format's fields: the reader takes
//! its keys from them, and their doc comments are the hints of `ultra schema`.

mod field;
mod reader;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use field::{Field, List, Lookup};
pub use reader::read;

use crate::plan::{Flag, ThinkingLevel};

/// An Ultra workflow: phases that fan agents out and join their typed results.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    _schema: Option<Field<String>>,
    /// The workflow's name. Default: the file's stem.
    pub name: Option<Field<String>>,
    /// What the workflow does.
    pub description: Option<Field<String>>,
    /// The inputs, which tokens read as {args.NAME}.
    pub args: Option<Field<Args>>,
    /// Output schemas that steps use by name.
    #[schemars(with = "Option<BTreeMap<String, OutputSchema>>")]
    pub schemas: Option<Field<BTreeMap<String, Field<Value>>>>,
    /// The phases. Each may read only those before it.
    #[schemars(extend("minItems" = 1, "maxItems" = crate::plan::MAX_PHASES))]
    pub phases: Field<Vec<Field<Phase>>>,
    /// One selector for the final value. Default: the last phase's results.
    #[serde(rename = "return")]
    pub result: Option<Field<String>>,
    /// One selector for what a person sees. Strings are shown as Markdown.
    pub report: Option<Field<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Names for the command line's tokens, in order. The last takes the rest.
    pub params: Option<Field<Vec<Field<String>>>>,
    /// What to pass.
    #[serde(rename = "description")]
    _description: Option<Field<String>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("if" = {"properties": {"kind": {"const": "fanout"}}}, "then" = {"required": ["over"]}))]
pub struct Phase {
    /// The unique name by which tokens read this phase. It can't be `args`.
    #[schemars(extend("pattern" = "^[A-Za-z_][A-Za-z0-9_]*$", "not" = {"const": "args"}))]
    pub id: Field<String>,
    /// `single` runs the step once, `fanout` once for each element of `over`.
    pub kind: Field<Kind>,
    /// What each agent of this phase does.
    pub step: Field<Step>,
    /// What the phase is for.
    pub description: Option<Field<String>>,
    /// A fan-out's items: an array, or one selector such as {scan.results[].findings[]}.
    pub over: Option<Field<Over>>,
    /// One selector. The phase is skipped if it is false, null, "" or [].
    pub when: Option<Field<String>>,
    /// The most steps of this phase that run at once.
    pub concurrency: Option<Field<NonZeroUsize>>,
    /// Why the items of this fan-out can't write the same things. Needed for tools that write.
    pub write_isolation: Option<Field<NonBlank>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Single,
    Fanout,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an array or one selector")]
pub enum Over {
    Items(Vec<Value>),
    Selector(String),
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Step {
    /// The assignment. Braces are only for tokens: {args.NAME}, {item}, {PHASE.results}, {PHASE.failures}.
    pub prompt: Field<NonBlank>,
    /// A short label for the agent, with the same tokens. Default: the phase id.
    pub summary: Option<Field<String>>,
    /// A tier, such as `fast`, or PROVIDER/MODEL. Default: the session model.
    pub model: Option<Field<String>>,
    /// Overrides the tier's thinking level.
    pub thinking_level: Option<Field<ThinkingLevel>>,
    /// The tools that the agent gets: read, grep, find, ls, bash, edit, write. Default: none.
    pub tools: Option<Field<Vec<Field<String>>>>,
    /// A name from `schemas`, or a JSON Schema, for the result. Without it, any object is accepted.
    pub schema: Option<Field<SchemaRef>>,
    /// Extension flags, by name without dashes.
    pub flags: Option<Field<BTreeMap<String, Field<Flag>>>>,
    /// Dynamic extensions to load, by stable name.
    pub dynamic_extensions: Option<Field<Vec<Field<NonBlank>>>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SchemaRef {
    Name(String),
    Inline(#[schemars(with = "OutputSchema")] Value),
}

/// A JSON Schema (2020-12 unless `$schema` says otherwise) that admits objects.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["object", "boolean"]))]
struct OutputSchema {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("pattern" = "\\S"))]
pub struct NonBlank(pub String);

impl TryFrom<String> for NonBlank {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("expected text that isn't blank") } else { Ok(Self(text)) }
    }
}

/// The JSON Schema of a spec.
pub fn json_schema() -> Value {
    schemars::schema_for!(Workflow).to_value()
}
