//! What is declared or paid for, and then never read.

use std::collections::HashSet;

use crate::compiler::spec::{Kind, Lookup, Over, SchemaRef};
use crate::compiler::template::Head;
use crate::compiler::{Context, Model, Site};
use crate::plan::{Effect, is_name};
use crate::text::words::ticked;
use crate::text::{Code, Report};

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    // A misspelt name would also leave the right one unused.
    if !model.has_gaps && !report.has_any(&[Code::UndeclaredArg]) {
        [arguments, schemas, phases, items].iter().for_each(|check| check(model, report));
    }
}

fn arguments(model: &Model, report: &mut Report) {
    let name_of = |head: &Head| if let Head::Arg(name) = head { Some(name.value.clone()) } else { None };
    let used: HashSet<String> = model.uses().filter_map(|found| name_of(&found.token.head)).collect();
    for param in model.params().into_iter().flatten().filter(|param| is_name(param) && !used.contains(param.value)) {
        let diagnostic =
            report.add(Code::UnusedArg, param.span, format!("nothing reads the argument {}", ticked(&param)));
        diagnostic.help(format!("put `{{args.{}}}` in a prompt, or remove it from `params`", param.value));
    }
}

fn schemas(model: &Model, report: &mut Report) {
    // A broken `$ref` may have been meant to use one.
    if report.has_any(&[Code::InvalidSchema]) {
        return;
    }
    let name_of = |schema: &SchemaRef| if let SchemaRef::Name(name) = schema { Some(name.clone()) } else { None };
    let used: HashSet<String> = model.phases().filter_map(|phase| name_of(phase.step.schema.get()?)).collect();
    for (name, schema) in model.spec.schemas.get().into_iter().flatten().filter(|(name, _)| !used.contains(*name)) {
        let message = format!("no step uses the schema {}", ticked(name));
        report
            .add(Code::UnusedSchema, model.key_span(schema.span), message)
            .help("name it in a step's `schema`, or remove it");
    }
}

fn phases(model: &Model, report: &mut Report) {
    let mut used: HashSet<&str> = model.uses().filter_map(|found| Some(found.token.phase()?.as_str())).collect();
    if model.spec.result.is_none() {
        used.extend(model.phases().last().map(|phase| phase.name()));
    }
    for phase in model.phases().filter(|phase| phase.effect() != Effect::Writing && !used.contains(phase.name())) {
        let message = format!("{} changes nothing, and nothing reads its results", ticked(phase.name()));
        let help = format!("read `{{{}.results}}` in a later prompt, `return` or `report`, or remove it", phase.name());
        report.add(Code::UnusedPhase, phase.spec.id.span, message).help(help);
    }
}

fn items(model: &Model, report: &mut Report) {
    for phase in model.phases().filter(|phase| phase.is(Kind::Fanout)) {
        // A list of numbers asks for that many samples of one prompt.
        let samples =
            matches!(phase.spec.over.get(), Some(Over::Items(items)) if items.iter().all(|it| it.is_number()));
        if !samples && !phase.at(Site::Prompt).any(|found| matches!(found.token.head, Head::Item(_))) {
            let span = model.key_span(phase.step.prompt.span);
            let diagnostic = report.add(Code::UnusedItem, span, "every agent of this fan-out gets the same prompt");
            diagnostic.help("put `{item}` in the prompt");
        }
    }
}
