//! Hover, go to definition, and renaming a phase.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use gen_lsp_types::{Hover, Location, MarkupContent, MarkupKind, Range, WorkspaceEdit};

use super::document::Document;
use super::symbol::{self, Symbol};
use crate::plan::is_phase_id;
use crate::text::words::ticked;
use crate::text::{Span, Spanned};

pub(super) fn hover(document: &Document, offset: usize) -> Option<Hover> {
    let (model, shapes) = (&document.model, &document.model.shapes);
    let (symbol, found) = symbol::at(model, offset)?;
    let named = match symbol.value {
        Symbol::Phase(id) => Some((format!("each result of {}", model.phase(id).name()), model.facts[id.0].result)),
        Symbol::Schema(id, name) => Some((name.to_owned(), model.facts[id.0].result)),
        Symbol::Field(record, name) => {
            let member = shapes.member(record, name);
            Some((format!("{name}{}", if member.required { "" } else { "?" }), member.shape))
        }
        Symbol::Item(id) if found.is_some_and(|found| !found.token.filters.is_empty()) => {
            Some(("item".to_owned(), model.facts[id.0].item))
        }
        Symbol::Item(_) | Symbol::Argument(_) | Symbol::Token => None,
    };
    let whole = found.map(|found| (document.text[found.token.span.range()].to_owned(), found.shape));
    // Each line is one line of code, so no name in it can end the fence.
    let line = |(name, shape): (String, _)| format!("{name}: {}", shapes.describe(shape)).replace(['\n', '\r'], " ");
    let lines: Vec<String> = named.into_iter().chain(whole).map(line).collect();
    let value = format!("```typescript\n{}\n```", lines.join("\n"));
    Some(Hover {
        contents: MarkupContent { kind: MarkupKind::Markdown, value }.into(),
        range: Some(document.range(symbol.span)),
    })
}

pub(super) fn definition(document: &Document, offset: usize) -> Option<Location> {
    let model = &document.model;
    let span = match symbol::at(model, offset)?.0.value {
        Symbol::Phase(id) => model.phase(id).spec.id.span.inner(),
        Symbol::Argument(name) => model.params()?.iter().find(|param| param.value == name)?.span.inner(),
        Symbol::Item(id) => model.key_span(model.phase(id).spec.over.as_ref()?.span),
        Symbol::Field(record, name) => model.shapes.origin(model.shapes.member(record, name).shape)?,
        Symbol::Schema(_, name) => model.root.child("schemas")?.member(name)?.key.span,
        Symbol::Token => return None,
    };
    Some(document.location(span))
}

pub(super) fn renamable(document: &Document, offset: usize) -> Option<Range> {
    let (symbol, _) = symbol::at(&document.model, offset)?;
    matches!(symbol.value, Symbol::Phase(_)).then(|| document.range(symbol.span))
}

pub(super) fn rename(document: &Document, offset: usize, new_name: &str) -> Result<WorkspaceEdit> {
    let model = &document.model;
    let Some((Spanned { value: Symbol::Phase(id), .. }, _)) = symbol::at(model, offset) else {
        bail!("only a phase can be renamed");
    };
    ensure!(new_name != "args", "`args` is reserved for the workflow's inputs");
    ensure!(is_phase_id(new_name), "{} can't be a phase id; use ASCII letters, digits and `_`", ticked(new_name));
    ensure!(model.ids.get(new_name).is_none_or(|&other| other == id), "there is a phase {} already", ticked(new_name));
    let names = model.uses().filter_map(|found| found.token.phase());
    let mut spans: BTreeSet<Span> =
        names.filter(|name| model.ids.get(&name.value) == Some(&id)).map(|name| name.span).collect();
    spans.insert(model.phase(id).spec.id.span.inner());
    // In half-typed JSON, a token may stand where the model has no place for it.
    if document.is_half_typed {
        spans.extend(mentions(&document.text, model.phase(id).name()));
    }
    Ok(document.edit(spans, new_name))
}

fn mentions(text: &str, phase: &str) -> impl Iterator<Item = Span> {
    let spans = text.match_indices(phase).map(|(at, _)| Span::new(at, at + phase.len()));
    spans.filter(|span| {
        let rest = text[span.end..].trim_start().strip_prefix('.').unwrap_or_default().trim_start();
        text[..span.start].trim_end().ends_with('{') && ["results", "failures"].iter().any(|it| rest.starts_with(it))
    })
}
