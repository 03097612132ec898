//! The items of a fan-out share one folder, so tools that may write need an ownership rationale.

use crate::compiler::spec::List;
use crate::compiler::{Context, Model};
use crate::plan::tools::{self, MCP_PREFIX, is_shareable};
use crate::text::{Code, Report, words};

pub(super) fn check(model: &Model, context: &Context, report: &mut Report) {
    let shareable = |tool: &str| is_shareable(tool, &context.fanout_allowlist);
    for phase in model.phases().filter(|phase| phase.lacks_isolation()) {
        let offenders: Vec<_> = phase.step.tools.each().filter(|tool| !shareable(tool)).collect();
        let Some(first) = offenders.first() else { continue };
        let names = words::list(offenders.iter().map(|tool| tool.as_str()), "and");
        let message = format!("a fan-out with {names} needs `writeIsolation`");
        let diagnostic = report.add(Code::MissingWriteIsolation, first.span, message);
        match words::closest(first, tools::BUILT_IN).filter(|meant| shareable(meant.name)) {
            Some(meant) => diagnostic.suggest(first.span.inner(), meant),
            None if first.starts_with(MCP_PREFIX) => diagnostic.help("if it only reads, add it to the setting `fanoutToolAllowlist`; else say in `writeIsolation` what each item owns"),
            None => {
                diagnostic.help("say in the phase's `writeIsolation` what each item alone owns, or remove the tool")
            }
        };
    }
}
