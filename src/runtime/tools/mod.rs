//! The built-in tools, one file each, and those of MCP servers.
//!
//! What goes wrong in a tool is a result that the agent reads, never a failure.

mod bash;
mod companion;
mod edit;
mod find;
mod grep;
mod image;
mod listing;
mod ls;
pub mod mcp;
mod processes;
mod read;
mod sandbox;
mod workspace;
mod write;

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use companion::Companion;
pub use image::Image;
pub use processes::{RUN_MARK, end_orphans_of};
pub use sandbox::Sandbox;
pub use workspace::Workspace;

use super::keys;
use super::store::{self, Entry, EntryKind};

pub fn built_in() -> &'static [Arc<Tool>] {
    static TOOLS: LazyLock<[Arc<Tool>; 7]> = LazyLock::new(|| {
        [read::tool, grep::tool, find::tool, ls::tool, bash::tool, edit::tool, write::tool].map(|it| Arc::new(it()))
    });
    &*TOOLS
}

pub fn named(name: &str) -> Option<&'static Tool> {
    built_in().iter().map(Arc::as_ref).find(|tool| tool.name == name)
}

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    runner: Runner,
}

#[derive(Debug)]
enum Runner {
    BuiltIn(for<'a> fn(&'a str, &'a mut Workspace) -> BoxFuture<'a, Result<ToolOutput>>),
    Remote(mcp::RemoteTool),
}

/// The arguments of one tool, which know how to run it.
trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, workspace: &mut Workspace) -> impl Future<Output = Result<ToolOutput>> + Send;
}

#[derive(Clone, Debug)]
pub struct ToolOutput {
    pub text: String,
    pub image: Option<Image>,
    pub is_error: bool,
}

impl Tool {
    fn new<A: Arguments>(name: &str, description: &str) -> Self {
        let runner = Runner::BuiltIn(parse_and_run::<A>);
        Self { name: name.to_owned(), description: description.to_owned(), parameters: parameters::<A>(), runner }
    }

    pub async fn call(&self, arguments: &str, workspace: &mut Workspace) -> ToolOutput {
        let output = match &self.runner {
            Runner::BuiltIn(run) => run(arguments, workspace).await,
            Runner::Remote(tool) => tool.call(arguments).await,
        };
        let output = output.unwrap_or_else(|error| ToolOutput::error(format!("{error:#}")));
        ToolOutput { text: keys::redact(output.text), ..output }
    }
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

impl ToolOutput {
    /// As a transcript has it.
    pub fn entry(&self, tool: &str) -> Entry {
        let kind = if self.is_error { EntryKind::Error } else { EntryKind::Result };
        Entry {
            image_hash: self.image.as_ref().map(|it| store::hash(&it.base64)),
            ..Entry::of_tool(kind, tool, &self.text)
        }
    }

    pub fn error(text: String) -> Self {
        Self { text, image: None, is_error: true }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, image: None, is_error: false }
    }
}

/// Refuses folders, and devices and pipes, which may never end.
fn ensure_regular_file(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).with_context(|| format!("can't open {}", path.display()))?;
    ensure!(
        metadata.is_file(),
        "{} is {}",
        path.display(),
        if metadata.is_dir() { "a folder" } else { "no regular file" }
    );
    Ok(())
}
