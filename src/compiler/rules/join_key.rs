//! Results of a fan-out over another phase's records can be joined back only through an `id` in both schemas.

use crate::compiler::shape::{Kinds, Shape};
use crate::compiler::{Context, Model, Site};
use crate::plan::Source;
use crate::text::{Code, Report};

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    let shapes = &model.shapes;
    // People leave `type` out beside `properties`.
    let is_record = |shape: Shape| match shapes.kinds(shape) {
        Kinds::ALL => !shapes.field_names(shape).is_empty(),
        kinds => kinds - Kinds::NULL == Kinds::OBJECT,
    };
    let lacks_id = |shape: Shape| {
        let id = shapes.member(shape, "id");
        is_record(shape) && !id.required && id.shape != Shape::UNKNOWN
    };
    for phase in model.phases() {
        let Some(over) = phase.at(Site::Over).next() else { continue };
        let flattens =
            over.selector.as_ref().is_some_and(|it| matches!(it.source, Source::Flatten(..)) && !it.groups());
        if !flattens || !is_record(phase.facts.item) {
            continue;
        }
        let (message, culprit) = match (lacks_id(phase.facts.item), lacks_id(phase.facts.result)) {
            (true, true) => ("neither these records nor this phase's results require an `id`", phase.facts.item),
            (true, false) => ("these records don't require an `id`", phase.facts.item),
            (false, true) => ("this phase's results don't require the `id` of their items", phase.facts.result),
            (false, false) => continue,
        };
        let diagnostic = report.add(Code::MissingJoinKey, over.token.span, message);
        diagnostic.help("require a unique `id` in both schemas, and tell the agent to echo it");
        diagnostic.related(shapes.origin(culprit), "this schema doesn't require `id`");
    }
}
