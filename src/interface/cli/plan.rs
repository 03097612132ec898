//! `ultra plan`

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::config::Config;
use super::{Exit, load, models};
use crate::compiler::{Model, Site};
use crate::interface::view::terminal;
use crate::plan::Selector;
use crate::plan::draw::{self, Picture};

#[derive(Args)]
pub(super) struct ShowPlan {
    /// A spec or plan file, the name of a saved workflow, or - for standard input
    spec: PathBuf,
    /// How to show the plan [default: by the extension of --output, else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The model of each step that names none
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A graph and a list, for the terminal
    Text,
    /// The plan itself, which `ultra run` takes
    Json,
    /// A Mermaid flowchart
    #[value(alias = "mmd")]
    Mermaid,
    /// A Graphviz graph
    #[value(alias = "gv")]
    Dot,
    /// A picture
    Svg,
    /// One page, where a click on a phase shows its prompt and schema
    #[value(alias = "htm")]
    Html,
}

impl ShowPlan {
    pub fn execute(mut self) -> Result<Exit> {
        self.output.take_if(|path| path == "-");
        let extension = self.output.as_ref().and_then(|it| it.extension()?.to_str()).unwrap_or_default().to_lowercase();
        ensure!(
            !["png", "jpg", "jpeg", "gif", "webp", "pdf"].contains(&extension.as_str()),
            "Ultra writes no `.{extension}` files; for a picture, use `.svg`"
        );
        if let Some(Ok(output)) = self.output.as_ref().map(fs::canonicalize) {
            ensure!(
                fs::canonicalize(&self.spec).ok() != Some(output),
                "`--output` is the spec itself, and would replace it"
            );
        }
        let (folders, settings) = self.config.load()?;
        let Some(load::Workflow { plan, model }) = load::workflow(&self.spec, &folders, &settings)? else {
            return Ok(Exit::InvalidSpec);
        };
        let routes = models::choose(&plan, self.model, &settings, None)?.0.resolved_routes();
        models::warn_of_providers(&routes, &settings);
        let picture = || Picture::new(&plan, &routes, &model.as_ref().map(types).unwrap_or_default());
        let text = match self.format.or(Format::from_str(&extension, false).ok()).unwrap_or(Format::Text) {
            Format::Text => draw::text(&picture(), terminal::width().filter(|_| self.output.is_none())),
            Format::Json => plan.to_file() + "\n",
            Format::Mermaid => draw::mermaid(&picture()),
            Format::Dot => draw::dot(&picture()),
            Format::Svg => draw::svg(&picture())?,
            Format::Html => draw::html(&picture())?,
        };
        match &self.output {
            Some(path) => fs::write(path, text).with_context(|| format!("can't write {}", path.display()))?,
            None => drop(terminal::print(&text)?),
        }
        Ok(Exit::Success)
    }
}

/// The type of each selector that reads a phase.
fn types(model: &Model) -> HashMap<Selector, String> {
    let uses = model.uses().filter(|found| found.site != Site::IgnoredOver && found.token.phase().is_some());
    uses.filter_map(|found| Some((found.selector.clone()?, model.shapes.describe_briefly(found.shape)))).collect()
}
