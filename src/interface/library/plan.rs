//! Compiling a spec, and looking at its plan.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Error;
use crate::compiler;
use crate::plan;
use crate::project::Settings;
use crate::system::files;
use crate::text::Source;

/// Checks a spec's text and lowers it, as `ultra plan` does when no setting is made.
///
/// `name` stands in if the spec has none.
///
/// # Errors
///
/// If the spec has an error, this gives all its errors and warnings, in the order of the text.
pub fn compile(name: &str, spec: &str) -> Result<Plan, Vec<Diagnostic>> {
    let source = Source::new(name, spec.trim_start_matches('\u{feff}'));
    let analysis = compiler::analyse(&source.text, &Settings::default().for_checker());
    let diagnostics = analysis.diagnostics.iter().map(|found| {
        let start = source.position(found.span.start);
        let (code, is_error) = (found.code.name(), found.is_error());
        Diagnostic { code, is_error, message: found.in_one_line(), line: start.line, column: start.column }
    });
    match analysis.plan(name) {
        Some(plan) => Ok(Plan { inner: Arc::new(plan), warnings: diagnostics.collect() }),
        None => Err(diagnostics.collect()),
    }
}

/// An error or a warning about a spec.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Such as `unknown-phase`. `ultra explain` describes each.
    pub code: &'static str,
    /// Otherwise it is a warning.
    pub is_error: bool,
    /// What is wrong, and what may mend it. Its words may change between releases.
    pub message: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

/// A checked workflow. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) inner: Arc<plan::Plan>,
    warnings: Vec<Diagnostic>,
}

/// One phase of a [`Plan`].
#[derive(Clone, Copy, Debug)]
pub struct Phase<'a> {
    pub(super) plan: &'a plan::Plan,
    pub(super) phase: &'a plan::Phase,
}

impl Plan {
    /// Reads what [`Self::to_json`] or `ultra plan --format json` wrote.
    ///
    /// # Errors
    ///
    /// If the text is damaged, or from a newer Ultra.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let plan = files::parse_plan(&Source::new("the plan", text)).map_err(Error)?;
        Ok(Self { inner: Arc::new(plan), warnings: Vec::new() })
    }

    /// The plan as a file that `ultra run` takes.
    pub fn to_json(&self) -> String {
        self.inner.to_file()
    }

    /// The workflow's name.
    pub fn name(&self) -> &str {
        &self.inner.name
    }

    /// The phases, in the spec's order.
    pub fn phases(&self) -> impl ExactSizeIterator<Item = Phase<'_>> {
        self.inner.phases.iter().map(|phase| Phase { plan: &self.inner, phase })
    }

    /// What [`compile`] warned of.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
}

impl<'a> Phase<'a> {
    /// The name that the spec gives it.
    pub fn id(self) -> &'a str {
        &self.phase.id
    }

    /// Whether it has a step for each item of a list. Otherwise it has one step.
    pub fn is_fanout(self) -> bool {
        self.phase.over.is_some()
    }

    /// The earlier phases that it waits for, or takes items from while they run.
    pub fn after(self) -> impl Iterator<Item = Self> {
        self.phase.after.iter().map(move |edge| Self { phase: &self.plan[edge.phase], ..self })
    }

    /// The tier or the `PROVIDER/MODEL` that the spec names, if any.
    pub fn model(self) -> Option<&'a str> {
        self.phase.step.model.as_deref()
    }

    /// The names of the tools that its agents get.
    pub fn tools(self) -> &'a [String] {
        &self.phase.step.tools
    }

    /// The JSON Schema of each step's result. Without one, any object will do.
    pub fn schema(self) -> Option<&'a Value> {
        self.plan.schema_of(self.phase)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { code, is_error, message, line, column } = self;
        write!(out, "{line}:{column}: {}[{code}]: {message}", if *is_error { "error" } else { "warning" })
    }
}
