//! From the SPEC of a command to a checked file, or to a plan.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use crate::compiler::{self, Analysis, Context, Model};
use crate::interface::context_of;
use crate::interface::view::diagnostics;
use crate::plan::{Plan, tools};
use crate::runtime::files::{self, ReadError};
use crate::runtime::workflows::{self, Location};
use crate::runtime::{Folders, Settings};
use crate::text::words::ticked;
use crate::text::{Checked, Code, Report, Source, Span, json};

pub(super) struct Workflow {
    pub plan: Plan,
    /// A stored plan comes without one.
    pub model: Option<Model>,
}

/// Prints the spec's diagnostics to standard error, and gives `None` if there are errors among them.
pub(super) fn workflow(spec: &Path, folders: &Folders, settings: &Settings) -> Result<Option<Workflow>> {
    let location = workflows::locate(spec, folders)?;
    let file = SpecFile::read(&location)?;
    if file.is_plan() {
        let plan = stored_plan(&file.source, settings).with_context(|| format!("can't use {}", file.source.name))?;
        return Ok(Some(Workflow { plan, model: None }));
    }
    let analysis = file.analyse(&context_of(settings));
    let plan = analysis.plan(&location.stem());
    diagnostics::tell(&[Checked { source: file.source, diagnostics: analysis.diagnostics }], "workflow");
    Ok(plan.map(|plan| Workflow { plan, model: analysis.model }))
}

pub(super) struct SpecFile {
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
        Ok(Self { source: Source::new(name, text), unreadable })
    }

    /// A plan that was cut short is still told from a spec.
    pub fn is_plan(&self) -> bool {
        self.source.text.contains(Plan::MARKER) && json::salvage(&self.source.text).member(Plan::MARKER).is_some()
    }

    pub fn analyse(&self, context: &Context) -> Analysis {
        let Some((code, message)) = &self.unreadable else { return compiler::analyse(&self.source.text, context) };
        let mut report = Report::default();
        report.add(*code, Span::default(), message);
        Analysis { model: None, diagnostics: report.into_sorted() }
    }
}

/// The plan may have been made under other settings, so the fan-out policy is asked again.
fn stored_plan(source: &Source, settings: &Settings) -> Result<Plan> {
    let plan = files::parse_plan(source)?;
    for phase in plan.phases.iter().filter(|phase| phase.lacks_isolation()) {
        if let Some(tool) = phase.step.tools.iter().find(|it| !tools::is_shareable(it, &settings.fanout_allowlist)) {
            bail!("the fan-out `{}` shares {}, which `fanoutToolAllowlist` doesn't list here", phase.id, ticked(tool));
        }
    }
    Ok(plan)
}
