//! The four tools with which a builder step finds, writes and publishes dynamic extensions.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::backend::Pi;
use super::flags::Flags;
use super::installation::Installation;
use super::protocol::Declaration;
use crate::agents::validation;
use crate::models::Call;
use crate::plan::tools::{BLOCKED, BUILDER, OUTPUT};
use crate::project::{Bundle, ENTRY_POINT, Published};
use crate::tools::{ToolOutput, parameters};

const SEARCH: &str = BUILDER[0];
const CREATE: &str = BUILDER[1];
const COPY: &str = BUILDER[2];
const VALIDATE: &str = BUILDER[3];
const STARTER: &str = "import type { ExtensionAPI } from \"@earendil-works/pi-coding-agent\";\n\n\
                       export default function (pi: ExtensionAPI): void {}\n";
const MAX_FOUND: usize = 50;

pub(super) struct Builder<'a> {
    pi: &'a Pi,
    /// Inside the run's folder, so that work that was never published isn't lost.
    folder: PathBuf,
    copies: HashMap<String, WorkingCopy>,
}

struct WorkingCopy {
    folder: PathBuf,
    description: String,
    /// The hash that stood under its name when the copy was made.
    base: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Words to look for in names, descriptions and tools. Leave it out to list everything.
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Create {
    /// The stable name: lower-case letters, digits, `-` and `_`.
    name: String,
    /// One sentence on what it does, for later searches.
    description: String,
    /// The text of index.ts. Without it, you get an empty extension to edit.
    source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Copy {
    /// The published extension.
    name: String,
    /// A name for a new extension that starts from it. Without one, the copy will replace the original.
    new_name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Validate {
    /// The working copy.
    name: String,
    /// A new description.
    description: Option<String>,
    /// False only reports. The default is true.
    publish: Option<bool>,
}

impl<'a> Builder<'a> {
    pub fn new(pi: &'a Pi, folder: PathBuf) -> Self {
        Self { pi, folder, copies: HashMap::new() }
    }

    pub fn declarations() -> [Declaration; 4] {
        [
            (SEARCH, "Search the catalog of published dynamic extensions.", parameters::<Search>()),
            (CREATE, "Start a working copy of a new extension, and get its folder.", parameters::<Create>()),
            (COPY, "Make a working copy of a published extension, and get its folder.", parameters::<Copy>()),
            (
                VALIDATE,
                "Load a working copy in Pi, report diagnostics, and publish it if it has none.",
                parameters::<Validate>(),
            ),
        ]
        .map(|(name, description, parameters)| Declaration::new(name, description, parameters))
    }

    pub fn has(tool: &str) -> bool {
        BUILDER.contains(&tool)
    }

    pub async fn call(&mut self, Call { tool, arguments }: &Call) -> ToolOutput {
        let done = async {
            match tool.as_str() {
                SEARCH => Ok(self.search(read(arguments)?)),
                CREATE => self.create(read(arguments)?),
                COPY => self.copy(read(arguments)?),
                _ => self.validate(read(arguments)?).await,
            }
        };
        done.await.map_or_else(|error| ToolOutput::error(format!("{error:#}")), |found| found.to_string().into())
    }

    fn search(&self, Search { query }: Search) -> Value {
        let (catalog, query) = (&self.pi.catalog, query.unwrap_or_default().to_lowercase());
        let hits = |it: &Published| {
            let text = format!("{} {} {}", it.name, it.description, it.tools.join(" ")).to_lowercase();
            query.split_whitespace().filter(|word| text.contains(word)).count()
        };
        let all = catalog.names().into_iter().flat_map(|name| catalog.get(&name));
        let mut found: Vec<Published> = all.filter(|it| query.trim().is_empty() || hits(it) > 0).collect();
        found.sort_by_key(|it| std::cmp::Reverse(hits(it)));
        let record = |it: &Published| {
            json!({"name": it.name, "description": it.description, "tools": it.tools, "flags": it.flags,
                   "needsRepair": catalog.verified(it).is_err()})
        };
        json!({"count": found.len(), "extensions": found.iter().take(MAX_FOUND).map(record).collect::<Value>()})
    }

    fn create(&mut self, Create { name, description, source }: Create) -> Result<Value> {
        ensure!(self.pi.catalog.find(&name)?.is_none(), "`{name}` is published already; change it through `{COPY}`");
        self.open(name, &Bundle::of_source(source.as_deref().unwrap_or(STARTER)), description, None)
    }

    fn copy(&mut self, Copy { name, new_name }: Copy) -> Result<Value> {
        let (catalog, target) = (&self.pi.catalog, new_name.unwrap_or_else(|| name.clone()));
        let published = catalog.get(&name)?;
        ensure!(target == name || catalog.find(&target)?.is_none(), "`{target}` is published already");
        let bundle = Bundle::read(&catalog.folder(&published)).unwrap_or_else(|_| Bundle::of_source(STARTER));
        let base = (target == name).then(|| published.hash.clone());
        let mut opened = self.open(target, &bundle, published.description, base)?;
        if bundle.hash() != published.hash {
            opened["warning"] =
                "These files aren't those that were published. Read them all before you validate.".into();
        }
        Ok(opened)
    }

    /// Each copy gets a new folder, so an earlier one of the same name can still be read.
    fn open(&mut self, name: String, bundle: &Bundle, description: String, base: Option<String>) -> Result<Value> {
        let folder = self.folder.join(format!("{name}-{:08x}", fastrand::u32(..)));
        bundle.write(&folder)?;
        let opened = json!({"name": name, "folder": folder, "entryPoint": folder.join(ENTRY_POINT)});
        self.copies.insert(name, WorkingCopy { folder, description, base });
        Ok(opened)
    }

    async fn validate(&mut self, Validate { name, description, publish }: Validate) -> Result<Value> {
        let copy = (self.copies.get_mut(&name))
            .with_context(|| format!("you have no working copy `{name}`; make one with `{CREATE}` or `{COPY}`"))?;
        copy.description = description.unwrap_or(std::mem::take(&mut copy.description));
        let bundle = Bundle::read(&copy.folder)?;
        // What is loaded is exactly what gets published, whatever happens to the working copy meanwhile.
        let scratch = tempfile::tempdir_in(fs::canonicalize(&self.folder)?)?;
        let trial = scratch.path().join(&name);
        bundle.write(&trial)?;
        let in_copy = |text: String| text.replace(&*trial.to_string_lossy(), &copy.folder.to_string_lossy());
        let added = [trial.join(ENTRY_POINT)];
        let command = self.pi.command(&added, &Flags::new(), false);
        let loaded = Installation::of_child(command, &self.pi.folders, &added).await;
        let loaded = loaded.map_err(|error| anyhow::anyhow!("Pi can't load it: {}", in_copy(format!("{error:#}"))))?;

        let owned = loaded.tools.iter().filter(|tool| added[0] == *tool.owner);
        let tools: Vec<String> = owned.clone().map(|tool| tool.name.clone()).collect();
        let thrown = loaded.extension_errors.into_iter().filter(|it| it.starts_with(&*trial.to_string_lossy()));
        let own = loaded.extensions.into_iter().find(|it| it.path == added[0]).context("Pi didn't load it")?;
        let misnamed = own.tools.iter().filter_map(|tool| fault_in_name(tool, &self.pi.installation));
        let diagnostics: Vec<String> = thrown.map(in_copy).chain(misnamed).collect();
        ensure!(diagnostics.is_empty(), "Pi loads it with errors:\n{}", diagnostics.join("\n"));

        let published = Published::new(&name, &bundle, &copy.description, tools, own.flags);
        let is_published = publish.unwrap_or(true);
        if is_published {
            self.pi.catalog.publish(&published, &bundle, copy.base.as_deref()).with_context(|| {
                let folder = copy.folder.display();
                format!("it is valid, but wasn't published. Your files stay in {folder}; `{COPY}` gets the newest")
            })?;
            copy.base = Some(published.hash.clone());
        }
        let inactive: Vec<&str> = owned.filter(|tool| !tool.is_active).map(|tool| tool.name.as_str()).collect();
        Ok(json!({"name": name, "published": is_published, "hash": published.hash, "tools": published.tools,
                  "inactiveWithoutFlags": inactive, "flags": published.flags}))
    }
}

fn read<A: DeserializeOwned + JsonSchema>(arguments: &str) -> Result<A> {
    validation::arguments(arguments, &parameters::<A>())
}

/// Pi lets an extension replace one of its own tools, and providers refuse a request with an odd name in it.
fn fault_in_name(tool: &str, pi: &Installation) -> Option<String> {
    let is_plain =
        (1..=64).contains(&tool.len()) && tool.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    let is_taken = Builder::has(tool)
        || [OUTPUT, BLOCKED, "run_workflow"].contains(&tool)
        || pi.tools.iter().any(|it| it.name == tool);
    let fault = if is_taken { "is taken" } else { "must be up to 64 letters, digits, `_` and `-`" };
    (is_taken || !is_plain).then(|| format!("the tool name `{tool}` {fault}"))
}
