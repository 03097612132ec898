//! `ultra plan`

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::settings;
use crate::interface::view::{diagnostics, picture, terminal};
use crate::plan::draw;
use crate::project::Config;
use crate::service::{Exit, Workflow};
use crate::system::atomic;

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
        let (folders, settings) = settings::load(&self.config)?;
        let loaded = match Workflow::Named(self.spec).load(&folders, &settings) {
            Ok(loaded) => loaded,
            Err(refusal) => return Ok(diagnostics::tell_refusal(&refusal)),
        };
        diagnostics::tell(loaded.checked.as_slice(), "workflow");
        let (picture, warnings) = picture::of(&loaded, self.model, &settings)?;
        for warning in &warnings {
            terminal::warn(warning);
        }
        let text = match self.format.or(Format::from_str(&extension, false).ok()).unwrap_or(Format::Text) {
            Format::Text => draw::text(&picture, terminal::width().filter(|_| self.output.is_none())),
            Format::Json => loaded.plan.to_file() + "\n",
            Format::Mermaid => draw::mermaid(&picture),
            Format::Dot => draw::dot(&picture),
            Format::Svg => draw::svg(&picture)?,
            Format::Html => draw::html(&picture)?,
        };
        match &self.output {
            Some(path) => atomic::write(path, text.as_bytes())?,
            None => drop(terminal::print(&text)?),
        }
        Ok(Exit::Success)
    }
}
