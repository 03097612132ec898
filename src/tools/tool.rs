//! A tool: its name and arguments as a model sees them, and the way to call it.

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::output::ToolOutput;
use crate::system::keys::{self, MASK};
use crate::workspace::Workspace;

pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    pub(super) runner: Runner,
}

impl Tool {
    pub(super) fn new<A: Arguments>(name: &str, description: &str) -> Self {
        let runner = Box::new(parse_and_run::<A>);
        Self { name: name.to_owned(), description: description.to_owned(), parameters: parameters::<A>(), runner }
    }

    pub async fn call(&self, arguments: &str, workspace: &mut Workspace) -> ToolOutput {
        let call = async {
            // `write` would make it again, empty.
            ensure!(workspace.folder.is_dir(), "the working folder {} is gone", workspace.folder.display());
            (self.runner)(arguments, workspace).await
        };
        let output = call.await.unwrap_or_else(|error| ToolOutput::error(format!("{error:#}")));
        ToolOutput { text: keys::redact(output.text), ..output }
    }
}

pub(super) type Runner =
    Box<dyn for<'a> Fn(&'a str, &'a mut Workspace) -> BoxFuture<'a, Result<ToolOutput>> + Send + Sync>;

/// The arguments of one tool, which know how to run it.
pub(super) trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, workspace: &mut Workspace) -> impl Future<Output = Result<ToolOutput>> + Send;
}

/// For a tool that may write its arguments anywhere.
pub(super) fn ensure_no_mask(arguments: &str) -> Result<()> {
    ensure!(
        !arguments.contains(MASK),
        "it didn't run: `{MASK}` stands for a key that you can't see, and would replace it"
    );
    Ok(())
}

fn parse_and_run<'a, A: Arguments>(
    arguments: &'a str,
    workspace: &'a mut Workspace,
) -> BoxFuture<'a, Result<ToolOutput>> {
    Box::pin(async move { serde_json::from_str::<A>(arguments).context("invalid arguments")?.run(workspace).await })
}

/// The plainest schema of the arguments, since some servers read no unions, formats or references.
pub fn parameters<A: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::default().with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<A>().to_value();
    let fields = schema.as_object_mut().expect("arguments are an object").entry("properties").or_insert(json!({}));
    for field in fields.as_object_mut().into_iter().flatten().filter_map(|(_, it)| it.as_object_mut()) {
        field.shift_remove("format");
        if let Some(kind) = field.get("type").and_then(|kinds| kinds.get(0)) {
            field["type"] = kind.clone();
        }
    }
    schema
}
