//! From the workflow that a request names to a checked file, or to a plan.

use crate::text::MAX_FILE_BYTES;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::ending::Refusal;
use crate::compiler::{self, Analysis, Context, Model};
use crate::plan::{Plan, tools};
use crate::project::workflows::{self, Location};
use crate::project::{Folders, Settings};
use crate::system::{ReadError, files};
use crate::text::words::ticked;
use crate::text::{Checked, Code, Report, Source, Span, json};

#[derive(Clone, Debug)]
pub enum Workflow {
    /// A spec or plan file, the name of a saved workflow, or `-` for standard input.
    Named(PathBuf),
    /// The text of a spec or a plan.
    Text(String),
    Plan(Arc<Plan>),
}

pub struct Loaded {
    pub plan: Arc<Plan>,
    /// A stored plan comes with neither of these.
    pub model: Option<Model>,
    pub checked: Option<Checked>,
}

impl Workflow {
    pub fn path(&self) -> Option<&Path> {
        if let Self::Named(path) = self { Some(path) } else { None }
    }

    pub fn load(&self, folders: &Folders, settings: &Settings) -> Result<Loaded, Refusal> {
        let stored =
            |plan: Arc<Plan>| check_policy(&plan, settings).map(|()| Loaded { plan, model: None, checked: None });
        if let Self::Plan(plan) = self {
            return Ok(stored(plan.clone())?);
        }
        let file = self.read(folders)?;
        if file.is_plan() {
            let loaded = files::parse_plan(&file.source).map(Arc::new).and_then(stored);
            return Ok(loaded.with_context(|| format!("can't use {}", file.source.name))?);
        }
        let analysis = file.analyse(&settings.for_checker());
        let plan = analysis.plan(&file.stem);
        let checked = Checked { source: file.source, diagnostics: analysis.diagnostics };
        match plan {
            Some(plan) => Ok(Loaded { plan: Arc::new(plan), model: analysis.model, checked: Some(checked) }),
            None => Err(Refusal::InvalidSpec(Box::new(checked))),
        }
    }

    pub fn read(&self, folders: &Folders) -> Result<SpecFile> {
        let text = match self {
            Self::Named(name) => return SpecFile::read(&workflows::locate(name, folders)?),
            Self::Text(text) => text.trim_start_matches('\u{feff}').to_owned(),
            Self::Plan(plan) => plan.to_file(),
        };
        ensure!(text.len() <= MAX_FILE_BYTES, "can't read the spec: {}", ReadError::TooLarge);
        Ok(SpecFile { source: Source::new("<spec>", text), stem: "workflow".to_owned(), unreadable: None })
    }
}

pub struct SpecFile {
    /// The name of a workflow that gives itself none.
    stem: String,
    pub source: Source,
    /// Why the file has no text. That is a mistake in the spec, as broken JSON is.
    unreadable: Option<(Code, String)>,
}

impl SpecFile {
    pub fn read(location: &Location) -> Result<Self> {
        let (name, read) = match location {
            Location::File(path) => (files::name_of(path), files::read_text(path)),
            Location::Bundled { name, text } => ((*name).to_owned(), Ok((*text).to_owned())),
        };
        let (text, unreadable) = match read {
            Ok(text) => (text, None),
            Err(ReadError::Io(error)) => return Err(error).context(format!("can't read {name}")),
            Err(error @ ReadError::TooLarge) => (String::new(), Some((Code::LimitExceeded, error))),
            Err(error @ ReadError::NotText(_)) => (String::new(), Some((Code::InvalidJson, error))),
        };
        let unreadable = unreadable.map(|(code, error)| (code, format!("can't read this file: {error}")));
        Ok(Self { source: Source::new(name, text), stem: location.stem(), unreadable })
    }

    /// A plan that was cut short is still told from a spec.
    fn is_plan(&self) -> bool {
        self.source.text.contains(Plan::MARKER) && json::salvage(&self.source.text).member(Plan::MARKER).is_some()
    }

    pub fn check(self, context: &Context) -> Result<Checked> {
        ensure!(!self.is_plan(), "{} is a plan; check the spec that it was made from", self.source.name);
        Ok(Checked { diagnostics: self.analyse(context).diagnostics, source: self.source })
    }

    fn analyse(&self, context: &Context) -> Analysis {
        let Some((code, message)) = &self.unreadable else { return compiler::analyse(&self.source.text, context) };
        let mut report = Report::default();
        report.add(*code, Span::default(), message);
        Analysis { model: None, diagnostics: report.into_sorted() }
    }
}

/// A stored plan may have been made under other settings, so the fan-out policy is asked again.
fn check_policy(plan: &Plan, settings: &Settings) -> Result<()> {
    for phase in plan.phases.iter().filter(|phase| phase.lacks_isolation()) {
        if let Some(tool) = phase.step.tools.iter().find(|it| !tools::is_shareable(it, &settings.fanout_allowlist)) {
            bail!("the fan-out `{}` shares {}, which `fanoutToolAllowlist` doesn't list here", phase.id, ticked(tool));
        }
    }
    Ok(())
}
