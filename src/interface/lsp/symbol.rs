//! What a cursor is on.

use crate::compiler::shape::Shape;
use crate::compiler::spec::{Lookup, SchemaRef};
use crate::compiler::template::Head;
use crate::compiler::{Model, Use};
use crate::plan::PhaseId;
use crate::text::{Span, Spanned};

#[derive(Clone, Copy)]
pub(super) enum Symbol<'a> {
    /// A phase's id, or its name in a token.
    Phase(PhaseId),
    Argument(&'a str),
    /// The `item` of this phase.
    Item(PhaseId),
    /// A field of records of this shape.
    Field(Shape, &'a str),
    /// The name in this phase's `schema`.
    Schema(PhaseId, &'a str),
    /// No name, but some other part of a token.
    Token,
}

/// The symbol at `offset`, and the token that it is part of.
pub(super) fn at(model: &Model, offset: usize) -> Option<(Spanned<Symbol<'_>>, Option<&Use>)> {
    for phase in model.phases() {
        if phase.spec.id.get().is_some() && phase.spec.id.span.touches(offset) {
            return Some((Spanned::new(Symbol::Phase(phase.id), phase.spec.id.span.inner()), None));
        }
        if let Some(Spanned { value: SchemaRef::Name(name), span }) = phase.step.schema.spanned()
            && span.touches(offset)
        {
            return Some((Spanned::new(Symbol::Schema(phase.id, name), span.inner()), None));
        }
    }
    let in_phases = model.phases().flat_map(|phase| phase.facts.uses.iter().map(move |found| (Some(phase.id), found)));
    let mut uses = in_phases.chain(model.outputs.iter().map(|found| (None, found)));
    let (user, found) = uses.find(|(_, found)| found.token.span.range().contains(&offset))?;
    let named = names(model, user, found).find(|(span, _)| span.touches(offset));
    let (span, symbol) = named.unwrap_or((found.token.span, Symbol::Token));
    Some((Spanned::new(symbol, span), Some(found)))
}

fn names<'a>(model: &Model, user: Option<PhaseId>, found: &'a Use) -> impl Iterator<Item = (Span, Symbol<'a>)> {
    let token = &found.token;
    let (head, projected) = match &token.head {
        Head::Arg(name) => (Some((name.span, Symbol::Argument(name))), None),
        Head::Item(span) => (user.map(|user| (*span, Symbol::Item(user))), None),
        Head::Results { field, .. } => (None, field.as_ref()),
        Head::Failures(_) => (None, None),
    };
    let phase = token.phase().and_then(|name| Some((name.span, Symbol::Phase(*model.ids.get(&name.value)?))));
    let fields = projected.into_iter().chain(token.filters.iter().map(|filter| &filter.field)).zip(&found.records);
    head.into_iter().chain(phase).chain(fields.map(|(name, &record)| (name.span, Symbol::Field(record, name))))
}
