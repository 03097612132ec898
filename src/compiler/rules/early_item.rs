//! Providers cache only what requests start with, so shared text after `{item}` is paid for in full by every step.

use crate::compiler::model::Site;
use crate::compiler::spec::{Kind, Lookup};
use crate::compiler::template::Head;
use crate::compiler::{Context, Model};
use crate::text::{Code, Report};

/// About 500 tokens.
const LONG_BYTES: usize = 2000;

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    for phase in model.phases().filter(|phase| phase.is(Kind::Fanout)) {
        let Some(first) = phase.at(Site::Prompt).find(|found| matches!(found.token.head, Head::Item(_))) else {
            continue;
        };
        let Some(prompt) = phase.step.prompt.get() else { continue };
        let later = phase.at(Site::Prompt).filter(|found| found.token.range.start >= first.token.range.start);
        let after =
            prompt.0.len() - first.token.range.start - later.map(|found| found.token.range.len()).sum::<usize>();
        if after >= LONG_BYTES {
            let message =
                format!("{after} bytes of shared text come after `{{item}}`, where no provider can cache them");
            report.add(Code::EarlyItem, first.token.span, message).help("move `{item}` to the end of the prompt");
        }
    }
}
