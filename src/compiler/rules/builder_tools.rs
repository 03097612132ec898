//! A builder lists all four builder tools.

use crate::compiler::spec::List;
use crate::compiler::{Context, Model};
use crate::plan::tools::BUILDER;
use crate::text::{Code, Report, words};

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    for phase in model.phases() {
        let tools = &phase.step.tools;
        let Some(first) = tools.each().find(|tool| BUILDER.contains(&tool.as_str())) else { continue };
        let missing: Vec<&str> = BUILDER.into_iter().filter(|&it| tools.each().all(|tool| tool.value != it)).collect();
        if !missing.is_empty() {
            let diagnostic =
                report.add(Code::IncompleteBuilderTools, first.span, "a builder needs all four builder tools");
            diagnostic.help(format!("add {}", words::list(missing, "and")));
        }
    }
}
