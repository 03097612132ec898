//! `ultra new`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::compiler::spec;
use crate::interface::view::terminal;
use crate::project::{Folders, workflows};
use crate::service::Exit;
use crate::system::{atomic, links};
use crate::text::json;

const SCHEMA: &str = "ultra.schema.json";

#[derive(Args)]
pub(super) struct New {
    /// A name, for .ultra/workflows/NAME.json, or a path that ends in .json
    name: String,
    /// What to start from
    #[arg(long, value_enum, default_value_t)]
    template: Template,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Template {
    /// One agent with a typed result
    Single,
    /// One agent for each item
    #[default]
    Fanout,
    /// Find things, then have each one checked
    Verify,
    /// A fan-out, and a second try for its dropped steps
    Recovery,
}

impl Template {
    fn text(self) -> &'static str {
        match self {
            Self::Single => include_str!("../../../examples/core/single.json"),
            Self::Fanout => include_str!("../../../examples/core/fanout.json"),
            Self::Verify => include_str!("../../../examples/pipelines/find-and-verify.json"),
            Self::Recovery => include_str!("../../../examples/safety-and-results/recovery.json"),
        }
    }
}

impl New {
    pub fn execute(self) -> Result<Exit> {
        let folders = Folders::here()?;
        // All of the project's `workflows` counts as workflows, so its schema stands one folder up.
        let (path, schema) = if self.name.ends_with(".json") {
            (PathBuf::from(&self.name), format!("./{SCHEMA}"))
        } else {
            let is_plain = self.name.starts_with(char::is_alphanumeric) && !self.name.contains('/');
            ensure!(is_plain, "a name starts with a letter or a digit and has no `/`; a path ends in .json");
            workflows::check_free(&self.name, &folders)?;
            let project = folders.project.strip_prefix(&folders.working).unwrap_or(&folders.project);
            (project.join(format!("workflows/{}.json", self.name)), format!("../{SCHEMA}"))
        };
        ensure!(!path.ends_with(SCHEMA), "{SCHEMA} is the name of the schema that comes with it");
        let mut text = self.template.text().to_owned();
        let root = json::salvage(&text);
        let name = root.member("name").expect("each template has a name");
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        text.replace_range(
            name.key.span.start..name.node.span.end,
            &format!("\"$schema\": \"{schema}\",\n  \"name\": {}", json!(stem)),
        );

        let schema = path.with_file_name(schema);
        for path in [&path, &schema] {
            links::check(folders.boundary(), path)?;
        }
        ensure!(path.symlink_metadata().is_err(), "can't make {}: it exists already", path.display());
        atomic::write(&path, text.as_bytes())?;
        atomic::update(&schema, format!("{:#}\n", spec::json_schema()).as_bytes())?;
        terminal::print(&format!("{}\n", terminal::one_line(&path.display().to_string())))?;
        terminal::tell(&format!("Edit it, then try `ultra plan {0}` and `ultra run {0} --dry-run`.", self.name));
        Ok(Exit::Success)
    }
}
