//! A `single` phase accepts `over` and does nothing with it.

use crate::compiler::spec::{Kind, Lookup};
use crate::compiler::template::Head;
use crate::compiler::{Context, Model};
use crate::text::{Code, Report};

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    for phase in model.phases().filter(|phase| phase.is(Kind::Single)) {
        // With an `{item}`, the wrong kind has had its error.
        let has_item = phase.facts.uses.iter().any(|found| matches!(found.token.head, Head::Item(_)));
        if let Some(over) = phase.spec.over.spanned().filter(|_| !has_item) {
            let diagnostic =
                report.add(Code::IgnoredOver, model.key_span(over.span), "a `single` phase ignores `over`");
            diagnostic.help("make the phase a `fanout`, or remove `over`");
        }
    }
}
