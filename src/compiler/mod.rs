//! Spec text to [`Plan`]: read, resolve, infer, run the rules, lower.
//!
//! Each pass reports what it finds and hands on what it could read, so one run shows every mistake. Only a model
//! without errors is lowered. Pure: settings come in as a [`Context`].

mod context;
mod dialects;
pub mod fix;
mod infer;
mod keywords;
mod lower;
mod model;
mod plain;
mod resolve;
mod rules;
mod schemas;
pub mod selector;
pub mod shape;
pub mod spec;
pub mod template;

pub use context::Context;
pub use model::{Model, Site, Use};

use crate::plan::Plan;
use crate::text::json::{self, Node};
use crate::text::{Diagnostic, Report};

#[derive(Debug)]
pub struct Analysis {
    /// What could be read, even if there are errors. Only broken JSON leaves none.
    pub model: Option<Model>,
    pub diagnostics: Vec<Diagnostic>,
}

pub fn analyse(text: &str, context: &Context) -> Analysis {
    let mut report = Report::default();
    let model = json::parse(text, &mut report).map(|root| build_model(text, root, context, &mut report));
    Analysis { model, diagnostics: report.into_sorted() }
}

/// The model of a half-typed file.
pub fn salvage(text: &str, context: &Context) -> Model {
    build_model(text, json::salvage(text), context, &mut Report::default())
}

fn build_model(text: &str, root: Node, context: &Context, report: &mut Report) -> Model {
    let mut model = resolve::resolve(text, root, context, report);
    schemas::check(&mut model, report);
    infer::infer(&mut model, report);
    rules::check(&model, context, report);
    model
}

impl Analysis {
    /// The plan, if there are no errors. `default_name` stands in for a missing `name`.
    pub fn plan(&self, default_name: &str) -> Option<Plan> {
        let model = self.model.as_ref().filter(|_| !self.diagnostics.iter().any(Diagnostic::is_error))?;
        lower::lower(model, default_name)
    }
}
