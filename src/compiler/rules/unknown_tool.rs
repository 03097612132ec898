//! A tool that Ultra doesn't know may still come from an extension, so this is only a warning.

use crate::compiler::spec::List;
use crate::compiler::{Context, Model};
use crate::plan::tools::{BUILDER, BUILT_IN, MCP_PREFIX, is_of_server, is_shareable};
use crate::text::words::ticked;
use crate::text::{Code, Report, Spanned};

pub(super) fn check(model: &Model, context: &Context, report: &mut Report) {
    let allowlist = &context.fanout_allowlist;
    let is_known = |tool: &str| {
        context.has_extensions
            || BUILT_IN.contains(&tool)
            || BUILDER.contains(&tool)
            || is_shareable(tool, allowlist)
            || context.mcp_servers.iter().any(|it| is_of_server(tool, it))
    };
    // In a fan-out that lacks isolation, such a tool has had its error.
    for phase in model.phases().filter(|phase| !phase.uses_extensions() && !phase.lacks_isolation()) {
        for tool in phase.step.tools.each().filter(|tool| !is_known(tool)) {
            if tool.starts_with(MCP_PREFIX) {
                let diagnostic =
                    report.add(Code::UnknownTool, tool.span.inner(), format!("no MCP server has {}", ticked(&tool)));
                diagnostic
                    .help("add its server to `mcpServers` in your own settings; `ultra tools` lists what there is");
                continue;
            }
            let message = format!("{} isn't a built-in tool", ticked(&tool));
            let known = || BUILT_IN.into_iter().chain(allowlist.iter().map(String::as_str));
            report.add_unknown(Code::UnknownTool, Spanned::new(&tool, tool.span.inner()), message, known);
        }
    }
}
