//! `when` runs a phase on any non-empty array, even `[false]`.

use crate::compiler::shape::Kinds;
use crate::compiler::template::Head;
use crate::compiler::{Context, Model, Site};
use crate::text::{Code, Report};

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    for when in model.uses().filter(|found| found.site == Site::When && found.token.filters.is_empty()) {
        let Head::Results { phase, field: Some(field), flatten } = &when.token.head else { continue };
        let element = model.shapes.element(when.shape);
        if model.shapes.kinds(element) - Kinds::NULL != Kinds::BOOLEAN {
            continue;
        }
        let diagnostic =
            report.add(Code::AlwaysTrue, when.token.span, "this runs the phase even if every value is false");
        diagnostic.related(model.shapes.origin(element), "a boolean");
        let filtered = format!("{{{}.results | where {}}}", phase.value, field.value);
        match flatten {
            None => diagnostic.help(format!("filter instead: `{filtered}`")).fix(when.token.span, filtered, false),
            Some(_) => diagnostic.help("give each result one boolean field, and filter on it with `where`"),
        };
    }
}
