//! What holds for any text at all.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::simulate::simulate;
use crate::compiler::{self, Context, fix, template};
use crate::plan::draw::{self, Picture};
use crate::plan::{Plan, Route};
use crate::text::{Diagnostic, Report, Source, Span, Spanned, json};

/// Each token that is found in a prompt parses alone too, and each span points at what it names.
pub fn tokens_parse_safely(prompt: &str) {
    let source = json!(prompt).to_string();
    let mut report = Report::default();
    for token in template::tokens(&source, Spanned::new(prompt, Span::new(0, source.len())), &mut report) {
        let written = &prompt[token.range.clone()];
        assert_eq!(format!("\"{}\"", &source[token.span.range()]), json!(written).to_string());
        assert!(template::parse(written).is_some(), "{written}");
        for name in token.phase().into_iter().chain(token.filters.iter().map(|filter| &filter.field)) {
            assert_eq!(source[name.span.range()], name.value);
        }
    }
    check_spans(&source, &report.into_sorted());
}

/// A text has errors or else a plan, which survives a round trip. A fix never breaks the JSON.
pub fn spec_compiles_safely(text: &str) {
    let context = Context::default();
    let analysis = compiler::analyse(text, &context);
    check_spans(text, &analysis.diagnostics);
    let salvaged = compiler::salvage(text, &context);
    salvaged.uses().for_each(|found| assert!(!salvaged.shapes.describe(found.shape).is_empty()));
    if let (fixed, 1..) = fix::apply(text, &context) {
        assert!(compiler::analyse(&fixed, &context).model.is_some(), "{fixed}");
    }
    let Some(plan) = analysis.plan("generated") else {
        return assert!(analysis.diagnostics.iter().any(Diagnostic::is_error), "neither a plan nor an error");
    };
    assert_eq!(Plan::from_file(parse(&plan.to_file()).expect("a plan is JSON")).expect("a fresh plan loads"), plan);
    draw_every_way(&plan);
}

/// Whatever the loader accepts can be run and drawn. The hash is forged, since anyone can compute one.
pub fn plan_loader_is_safe(text: &str) {
    let Some(mut file) = parse(text) else { return };
    if let Ok(forged) = serde_json::from_value::<Plan>(file["plan"].clone()) {
        file["hash"] = forged.hash().into();
    }
    if let Ok(mut plan) = Plan::from_file(file) {
        draw_every_way(&plan);
        // The made-up agents know only the schemas that are generated.
        plan.schemas.fill(json!({"type": "object"}));
        simulate(&Arc::new(plan), 3, false, |running| running - 1);
    }
}

fn parse(text: &str) -> Option<Value> {
    json::parse_or_first_error(text, json::MAX_DEPTH + Plan::EXTRA_DEPTH).ok().map(|root| root.to_value())
}

fn check_spans(text: &str, diagnostics: &[Diagnostic]) {
    let source = Source::new("spec", text);
    for Diagnostic { span, related, fix, .. } in diagnostics {
        for span in [*span].into_iter().chain(related.as_ref().map(|it| it.span)).chain(fix.as_ref().map(|it| it.span))
        {
            assert!(text.get(span.range()).is_some(), "{span:?} is no part of the text");
            assert!(source.position(span.start).line <= source.position(span.end).line);
        }
    }
}

fn draw_every_way(plan: &Plan) {
    let routes = vec![Route { model: "local".to_owned(), thinking_level: None }; plan.phases.len()];
    let picture = Picture::new(plan, &routes, &HashMap::new());
    let page = draw::html(&picture).unwrap_or_default();
    for drawn in [draw::text(&picture, None), draw::mermaid(&picture), draw::dot(&picture), page] {
        assert!(!drawn.contains(|letter| draw::is_unprintable(letter) && !matches!(letter, '\n' | '\t')));
    }
}
