//! The built-in tools, one file each. What goes wrong in a tool is a result that the agent reads, never a failure.

mod bash;
mod edit;
mod find;
mod grep;
mod listing;
mod ls;
mod processes;
mod read;
mod write;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::JoinSet;

use self::processes::Processes;
use super::keys;
use super::store::{self, Entry, EntryKind};
use crate::text::words::clip;

static TOOLS: [&Tool; 7] = [&read::TOOL, &grep::TOOL, &find::TOOL, &ls::TOOL, &bash::TOOL, &edit::TOOL, &write::TOOL];

pub fn named(name: &str) -> Option<&'static Tool> {
    TOOLS.into_iter().find(|tool| tool.name == name)
}

#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    parameters: LazyLock<Value>,
    run: for<'a> fn(&'a str, &'a mut Workspace) -> BoxFuture<'a, Result<ToolOutput>>,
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

#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: &'static str,
    pub base64: String,
}

/// What one step's tools share. Dropping it ends what they left running.
#[derive(Debug)]
pub struct Workspace {
    folder: PathBuf,
    processes: Processes,
    /// Whole outputs of commands, which the agent may read until its step ends.
    logs: Vec<tempfile::TempPath>,
    drains: JoinSet<std::io::Result<u64>>,
}

impl Tool {
    const fn new<A: Arguments>(name: &'static str, description: &'static str) -> Self {
        Self { name, description, parameters: LazyLock::new(parameters::<A>), run: parse_and_run::<A> }
    }

    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    pub async fn call(&self, arguments: &str, workspace: &mut Workspace) -> ToolOutput {
        let output =
            (self.run)(arguments, workspace).await.unwrap_or_else(|error| ToolOutput::error(format!("{error:#}")));
        ToolOutput { text: keys::redact(output.text), ..output }
    }

    /// The tool's name and its main argument.
    pub fn headline(&self, arguments: &str) -> String {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let main = ["command", "pattern", "path"].iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
        format!("{} {}", self.name, clip(&keys::redact(main.to_owned()), 80))
    }
}

fn parse_and_run<'a, A: Arguments>(
    arguments: &'a str,
    workspace: &'a mut Workspace,
) -> BoxFuture<'a, Result<ToolOutput>> {
    Box::pin(async move { serde_json::from_str::<A>(arguments).context("invalid arguments")?.run(workspace).await })
}

/// The plainest schema of the arguments, since some servers read no unions, formats or references.
fn parameters<A: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::default().with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<A>().to_value();
    for field in schema["properties"].as_object_mut().into_iter().flatten().filter_map(|(_, it)| it.as_object_mut()) {
        field.shift_remove("format");
        if let Some(kind) = field["type"].get(0) {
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

impl Workspace {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, processes: Processes::default(), logs: Vec::new(), drains: JoinSet::new() }
    }

    fn resolve(&self, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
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
