//! A workflow as a service task: its arguments and its result against the operation's shapes, and its tools.

use super::checker::Checker;
use super::types::Type;
use crate::app::feel::Kind;
use crate::app::graph::Node;
use crate::app::model::Field;
use crate::compiler::shape::{Kinds, Shape};
use crate::compiler::spec::{self, List};
use crate::compiler::{self, Model, Site};
use crate::plan::tools::{BUILT_IN, OUTPUT, is_of_server};
use crate::plan::{PhaseId, Source};
use crate::text::words::{self, ticked};
use crate::text::{Code, Diagnostic, Report, Span, Spanned};

impl<'g> Checker<'g> {
    pub(super) fn workflow(&mut self, operation: Node<'g>, workflow: Node<'g>) {
        let context = self.context;
        let is_known =
            |name: &str| BUILT_IN.contains(&name) || context.mcp_servers.iter().any(|it| is_of_server(name, it));
        for tool in workflow.all("ultra:tool").into_iter().filter(|tool| !is_known(tool.text())) {
            let (name, message) = (Spanned::new(tool.text(), tool.span), format!("there is no tool {tool} to grant"));
            self.report.add_unknown(Code::UnknownTool, name, message, || BUILT_IN).fix = None;
        }
        let Some(payload) = self.payload(workflow.one("ultra:spec")) else { return };
        let (analysis, report) = (compiler::analyse(&payload.source.text, context), &mut payload.report);
        let is_sound = !analysis.diagnostics.iter().any(Diagnostic::is_error);
        report.extend(analysis.diagnostics);
        let Some(model) = analysis.model else { return };
        check_tools(&model, workflow, report);
        let [accepts, returns] = ["seam:acceptsShape", "seam:returnsShape"].map(|it| operation.one(it));
        if accepts.has_facts() || !accepts.exists() {
            check_arguments(&model, operation, report);
        }
        if is_sound && returns.has_facts() {
            check_result(&model, returns, report);
        }
    }
}

fn check_tools(model: &Model, workflow: Node, report: &mut Report) {
    let granted: Vec<&str> = workflow.all("ultra:tool").into_iter().map(Node::text).collect();
    for phase in model.phases() {
        for tool in phase.step.tools.each().filter(|tool| tool.value != OUTPUT && !granted.contains(&tool.as_str())) {
            let message = format!("{workflow} has no `ultra:tool` {}", ticked(tool.value));
            report
                .add(Code::UngrantedTool, tool.span, message)
                .help("a request's words reach this agent; grant it only if that is safe");
        }
        if phase.uses_extensions() {
            report.add(
                Code::Unsupported,
                phase.spec.id.span,
                "an app's workflow can't use `flags` or `dynamicExtensions`",
            );
        }
    }
}

fn check_arguments(model: &Model, operation: Node, report: &mut Report) {
    let accepts = operation.one("seam:acceptsShape");
    let mut named: Vec<(&str, Span)> =
        model.params().into_iter().flatten().map(|it| (it.value.as_str(), it.span)).collect();
    for found in model.uses().filter(|found| found.site != Site::IgnoredOver) {
        let Some(selector) = &found.selector else { continue };
        let Source::Arg(name) = &selector.source else { continue };
        named.push((name, found.token.span));
        if let Some(field) = accepts.field(name).filter(|_| found.site == Site::Over || !selector.filters.is_empty()) {
            report.add(
                Code::TypeClash,
                found.token.span,
                format!("this needs an array, and in {accepts} `{name}` is {}", field.kind()),
            );
        }
    }
    for (name, span) in named.into_iter().filter(|(name, _)| accepts.field(name).is_none()) {
        if !accepts.exists() {
            report.add(
                Code::MissingEdge,
                span,
                format!("{operation} has no `seam:acceptsShape` to give {}", ticked(name)),
            );
            continue;
        }
        let help = format!("it has {}", words::list(accepts.fields().iter().map(|field| field.name), "and"));
        report
            .add(Code::TypeClash, span, format!("{accepts} has no field {}, so this would be empty", ticked(name)))
            .help(help);
    }
}

fn check_result(model: &Model, returns: Node, report: &mut Report) {
    let (record, span) = match the_one_result(model) {
        Ok((record, span)) => (record, model.shapes.origin(record).unwrap_or(span)),
        Err(span) => {
            let message =
                format!("the result must be one object that fits {returns}, and this may give several or none");
            report
                .add(Code::TypeClash, span, message)
                .help("return the results of a `single` phase that has no `when`");
            return;
        }
    };
    let mut clash = |message: String| _ = report.add(Code::TypeClash, span, message);
    if !(model.shapes.kinds(record) - Kinds::NULL).is_only(Kinds::OBJECT) {
        return clash(format!(
            "the result must be an object that fits {returns}, and is {}",
            model.shapes.kinds(record)
        ));
    }
    for name in model.shapes.field_names(record).iter().filter(|name| returns.field(name).is_none()) {
        clash(format!("the result has {}, and {returns} has no such field", ticked(name)));
    }
    for field in returns.fields() {
        misfit(model, record, field).into_iter().for_each(|why| clash(format!("the result's `{}` {why}", field.name)));
    }
}

/// The shape of the one element of `return`. Both answers have the place that decides that.
fn the_one_result(model: &Model) -> Result<(Shape, Span), Span> {
    let last = model.phase(PhaseId(model.facts.len() - 1));
    let (phase, record, span) = match model.outputs.iter().find(|found| found.site == Site::Return) {
        None => (last, last.facts.result, last.spec.id.span),
        Some(found) => match found.selector.as_ref().filter(|it| it.filters.is_empty()).map(|it| &it.source) {
            Some(Source::Results(id)) => (model.phase(*id), model.facts[id.0].result, found.token.span),
            Some(Source::Project(id, _)) => (model.phase(*id), model.shapes.element(found.shape), found.token.span),
            _ => return Err(found.token.span),
        },
    };
    if phase.is(spec::Kind::Single) && phase.at(Site::When).next().is_none() { Ok((record, span)) } else { Err(span) }
}

fn misfit(model: &Model, record: Shape, field: Field) -> Option<String> {
    let member = model.shapes.member(record, field.name);
    let kinds = model.shapes.kinds(member.shape);
    if field.is_needed() && (!member.required || kinds.meets(Kinds::NULL)) {
        return Some(format!("may be missing or null, and {} requires it", field.shape));
    }
    let wanted = match field.kind() {
        Kind::Boolean => Kinds::BOOLEAN,
        Kind::Number => Kinds::NUMBER,
        _ => Kinds::STRING,
    };
    if !member.declared {
        return None;
    } else if kinds - wanted - Kinds::NULL != Kinds::NONE {
        return Some(format!("may be {}, and in {} it is {}", kinds - wanted - Kinds::NULL, field.shape, field.kind()));
    }
    match model.shapes.strings(member.shape) {
        None if Type::of_field(field).strings.is_some() => Some(format!(
            "may be any string, and in {} it is {}; give it that `enum`",
            field.shape,
            words::list(field.options(), "or")
        )),
        strings => Type { kind: None, strings: strings.map(|it| (*it).clone()) }.clash_with(field),
    }
}
