//! From TriG to a graph with spans. The parser gives no positions, so it is fed one token at a time: a fact's terms are
//! then the latest tokens that spell them.

use std::collections::HashMap;
use std::sync::LazyLock;

use oxrdf::{Quad, Term, Triple};
use oxttl::trig::LowLevelTriGParser;
use oxttl::{TriGParser, TurtleSyntaxError};
use regex::Regex;

use super::facts::{Fact, Graph, TYPE};
use super::names::{self, BASE};
use crate::text::{Code, Report, Span};

const MAX_FACTS: usize = 100_000;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let strings = r#""""(?:\\.|[^\\])*?"""|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#;
    Regex::new(&format!(r#"(?s)#[^\n\r]*|<[^>\s]*>|{strings}|(?:\\.|[^\s#<>"'\[\](){{}},;^])+|\S"#))
        .expect("it is valid")
});

struct Reader {
    parser: LowLevelTriGParser,
    graph: Graph,
    /// By an IRI or a literal's text as it is written, the latest token.
    latest: HashMap<String, Span>,
    latest_literal: Span,
    current: Span,
}

/// Stops at the first mistake, since what follows one is seldom read as it was meant.
pub fn read(text: &str, report: &mut Report) -> Option<Graph> {
    let parser = TriGParser::new().with_base_iri(BASE).expect("it is an IRI").low_level();
    let (latest, latest_literal, current, graph) = Default::default();
    let mut reader = Reader { parser, graph, latest, latest_literal, current };
    let mut fed = 0;
    for token in TOKEN.find_iter(text).map(Some).chain([None]) {
        let end = token.map_or(text.len(), |token| token.end());
        reader.parser.extend_from_slice(&text.as_bytes()[std::mem::replace(&mut fed, end)..end]);
        match token {
            Some(token) => reader.note(token.as_str(), token.start()),
            None => reader.parser.end(),
        }
        if let Err(error) = reader.take_facts() {
            let range = error.location();
            let [start, end] = [range.start, range.end].map(|at| text.floor_char_boundary(at.offset as usize));
            report.add(
                Code::InvalidSyntax,
                Span::new(start, end.max(start)),
                format!("this isn't TriG: {}", error.message()),
            );
            return None;
        }
        if reader.graph.facts.len() > MAX_FACTS {
            report.add(Code::LimitExceeded, reader.current, format!("a model has at most {MAX_FACTS} facts"));
            return None;
        }
    }
    reader.graph.prefixes = reader.parser.prefixes().map(|(prefix, iri)| (prefix.to_owned(), iri.to_owned())).collect();
    Some(reader.graph)
}

impl Reader {
    fn note(&mut self, token: &str, start: usize) {
        let token = token.trim_end_matches('.');
        self.current = Span::new(start, start + token.len());
        let prefixed = |(prefix, local): (&str, &str)| {
            self.parser.prefixes().find(|it| it.0 == prefix).map(|(_, namespace)| format!("{namespace}{local}"))
        };
        let key = match token.chars().next() {
            None | Some('#' | '@' | '^' | '[' | ']' | '(' | ')' | '{' | '}' | ',' | ';') => None,
            Some('<') if token.contains(':') => Some(token.trim_matches(['<', '>']).to_owned()),
            Some('<') => Some(format!("{BASE}{}", token.trim_matches(['<', '>']).trim_start_matches("./"))),
            _ if token == "a" => Some(names::expanded(TYPE)),
            Some(first) if !"\"'".contains(first) && token.contains(':') => token.split_once(':').and_then(prefixed),
            _ => {
                self.latest_literal = self.current;
                Some(token.trim_matches(['"', '\'']).to_owned())
            }
        };
        self.latest.extend(key.map(|key| (key, self.current)));
    }

    fn take_facts(&mut self) -> Result<(), TurtleSyntaxError> {
        while let Some(quad) = self.parser.parse_next() {
            let Quad { subject, predicate, object, .. } = quad?;
            if !self.graph.written.insert(&Triple::new(subject.clone(), predicate.clone(), object.clone())) {
                continue;
            }
            let verb = self.latest.get(predicate.as_str()).copied().unwrap_or(self.current);
            let span = |term: &Term| match term {
                Term::NamedNode(node) => self.latest.get(node.as_str()).copied().unwrap_or(verb),
                Term::Literal(literal) => self.latest.get(literal.value()).copied().unwrap_or(self.latest_literal),
                Term::BlankNode(_) => verb,
            };
            let subject = Term::from(subject);
            let spans = [span(&subject), verb, span(&object)];
            let [subject, object] = [subject, object].map(|term| self.graph.terms.insert_full(term).0);
            self.graph.add(Fact { subject, predicate: names::compact(predicate.as_str()), object, spans });
        }
        Ok(())
    }
}
