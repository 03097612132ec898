//! One token as it is written, with the span of each part.

use std::ops::Range;

use pest::Parser;
use pest::iterators::Pair;

use crate::text::{Span, Spanned};

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/template.pest"]
struct Grammar;

pub type Name = Spanned<String>;

#[derive(Clone, Debug)]
pub struct Token {
    pub span: Span,
    /// Where it stands in the decoded string.
    pub range: Range<usize>,
    pub head: Head,
    pub filters: Vec<FilterSyntax>,
}

#[derive(Clone, Debug)]
pub enum Head {
    Arg(Name),
    Item(Span),
    Results { phase: Name, field: Option<Name>, flatten: Option<Span> },
    Failures(Name),
}

#[derive(Clone, Debug)]
pub struct FilterSyntax {
    pub field: Name,
    pub kind: FilterKind,
}

#[derive(Clone, Debug)]
pub enum FilterKind {
    Truthy,
    Equals(Spanned<String>),
    GroupBy,
}

impl Token {
    pub fn phase(&self) -> Option<&Name> {
        match &self.head {
            Head::Results { phase, .. } | Head::Failures(phase) => Some(phase),
            Head::Arg(_) | Head::Item(_) => None,
        }
    }
}

/// Parses `text[range]` as one token. `locate` turns offsets in `text` into a span.
pub(super) fn parse(text: &str, range: Range<usize>, locate: impl Fn(usize, usize) -> Span) -> Option<Token> {
    let token = Grammar::parse(Rule::token, &text[range.clone()]).ok()?.next()?;
    let span_of = |pair: &Pair<Rule>| locate(range.start + pair.as_span().start(), range.start + pair.as_span().end());
    let parts = |pair: &Pair<Rule>, rule: Rule| -> std::vec::IntoIter<Name> {
        let matching = pair.clone().into_inner().filter(|part| part.as_rule() == rule);
        matching.map(|part| Name::new(part.as_str().to_owned(), span_of(&part))).collect::<Vec<_>>().into_iter()
    };
    if token.as_str().len() != range.len() {
        return None;
    }

    let span = span_of(&token);
    let mut pairs = token.into_inner();
    let source = pairs.next()?;
    let mut names = parts(&source, Rule::name);
    let head = match source.as_rule() {
        Rule::argument => Head::Arg(names.next()?),
        Rule::failures => Head::Failures(names.next()?),
        Rule::results => {
            let flatten = parts(&source, Rule::flatten).next().map(|brackets| brackets.span);
            Head::Results { phase: names.next()?, field: names.next(), flatten }
        }
        _ => Head::Item(span_of(&source)),
    };
    let filter = |pair: Pair<Rule>| {
        let kind = match (pair.as_rule(), parts(&pair, Rule::string).next()) {
            (_, Some(literal)) => FilterKind::Equals(Spanned::new(serde_json::from_str(&literal).ok()?, literal.span)),
            (Rule::group_by, _) => FilterKind::GroupBy,
            _ => FilterKind::Truthy,
        };
        Some(FilterSyntax { field: parts(&pair, Rule::name).next()?, kind })
    };
    let filters = pairs.map(filter).collect::<Option<_>>()?;
    Some(Token { span, range, head, filters })
}

pub(super) fn is_token(text: &str) -> bool {
    parse(text, 0..text.len(), Span::new).is_some()
}
