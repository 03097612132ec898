//! Each fact by itself, against the vocabulary.

use std::collections::{BTreeSet, HashSet};

use oxrdf::Term;
use oxrdf::vocab::{rdf, xsd};

use super::checker::Checker;
use super::vocabulary::{PLAIN_CLASSES, PREDICATES, Predicate, Range};
use crate::app::graph::{BASE, Edge, Graph, Node, TYPE, is_ours};
use crate::text::Code;
use crate::text::words::{self, ticked};

pub fn imply_classes(graph: &mut Graph) {
    for predicate in PREDICATES {
        if let Range::Part(class) = predicate.range {
            graph.imply(predicate.name, class);
        }
    }
}

impl<'g> Checker<'g> {
    pub(super) fn terms(&mut self) {
        let ranges =
            PREDICATES.iter().flat_map(|it| if let Range::Class(all) = it.range { all } else { "" }.split_whitespace());
        let classes: BTreeSet<&str> = PREDICATES
            .iter()
            .flat_map(Predicate::classes)
            .chain(ranges)
            .chain(PLAIN_CLASSES.split_whitespace())
            .collect();
        let mut foreign = HashSet::new();
        for edge in self.graph.edges() {
            let class = edge.object.compact();
            match PREDICATES.iter().find(|it| it.name == edge.predicate) {
                Some(predicate) => self.fact(edge, predicate),
                None if edge.predicate == TYPE && is_ours(&class) && !classes.contains(class.as_str()) => {
                    self.unknown(edge.object, &class, classes.iter().copied());
                }
                None if is_ours(edge.predicate) => {
                    self.unknown(edge.subject.at(edge.span), edge.predicate, PREDICATES.iter().map(|it| it.name));
                }
                None if edge.predicate.starts_with('<') && foreign.insert(edge.predicate) => {
                    let name = ticked(&self.graph.spell(edge.predicate.trim_matches(['<', '>'])));
                    self.report.add(
                        Code::NoEffect,
                        edge.span,
                        format!("{name} is of no vocabulary that Ultra knows, and is ignored"),
                    );
                }
                None => {}
            }
        }
        for predicate in PREDICATES {
            for subject in predicate.required_of().flat_map(|class| self.graph.every(class)) {
                self.need(subject, predicate.name);
            }
        }
    }

    fn unknown<'a>(&mut self, at: Node, name: &str, known: impl Iterator<Item = &'a str>) {
        // A prefix that both share makes any two names look alike.
        let is_near = |it: &words::Suggestion| {
            strsim::osa_distance(name, it.name) <= 2 || it.name.ends_with(name.trim_start_matches(|it| it != ':'))
        };
        let hint = words::closest(name, known).filter(is_near).map(|it| it.question());
        let help = hint.unwrap_or("docs/app-model.md lists the terms that it acts on".to_owned());
        self.error(Code::Unsupported, at, format!("Ultra doesn't support {}", ticked(name))).help(help);
    }

    fn fact(&mut self, Edge { subject, object, span, .. }: Edge<'g>, predicate: &Predicate) {
        let name = predicate.name;
        if !predicate.domain.is_empty() && !predicate.classes().any(|class| subject.is_a(class)) {
            let classes = words::list(predicate.classes(), "or");
            let (code, has) = if subject.has(TYPE) {
                (Code::Unsupported, "is none")
            } else {
                (Code::MissingEdge, "has no `rdf:type`")
            };
            self.error(code, subject.at(span), format!("`{name}` is for {classes}, and {subject} {has}"));
        }
        let first = subject.edges().find(|edge| edge.predicate == name).map_or(object, |edge| edge.object);
        if !predicate.may_repeat && first != object {
            self.error(Code::BrokenBinding, object, format!("{subject} may have only one `{name}`"))
                .related(first.span, "the first");
        }
        let datatype = if let Some(Term::Literal(literal)) = object.term() { Some(literal.datatype()) } else { None };
        let is_text = [Some(xsd::STRING), Some(rdf::LANG_STRING)].contains(&datatype);
        let is_number = [Some(xsd::INTEGER), Some(xsd::DECIMAL), Some(xsd::DOUBLE)].contains(&datatype);
        let spelt = if datatype.is_some() { object.text().to_owned() } else { object.compact() };
        let is_among = |all: &str| all.split_whitespace().any(|it| it == spelt);
        let (code, wanted) = match predicate.range {
            Range::Class(classes) | Range::Part(classes) => return self.target(object, name, classes),
            Range::Choice(all) if is_text || !is_among(all) => {
                (Code::Unsupported, words::list(all.split_whitespace(), "or"))
            }
            Range::Words(all) if !is_text || !is_among(all) => {
                (Code::Unsupported, format!("the string {}", words::list(all.split_whitespace(), "or")))
            }
            Range::Text if !is_text => (Code::TypeClash, "a string".to_owned()),
            Range::Integer if !is_number || spelt.parse::<u32>().is_err() => {
                (Code::TypeClash, "a whole number".to_owned())
            }
            Range::Number if !is_number || object.number().is_none() => (Code::TypeClash, "a number".to_owned()),
            Range::Boolean if datatype != Some(xsd::BOOLEAN) || !is_among("true false") => {
                (Code::TypeClash, "`true` or `false`".to_owned())
            }
            Range::Literal if datatype.is_none() => (Code::TypeClash, "a literal".to_owned()),
            Range::Iri if object.iri().is_none() => (Code::TypeClash, "an IRI".to_owned()),
            Range::File if !object.iri().is_some_and(|iri| iri.starts_with(BASE)) => {
                (Code::BrokenBinding, "a file in the app's folder, such as <name.bpmn>".to_owned())
            }
            _ => return,
        };
        self.error(code, object, format!("the `{name}` of {subject} must be {wanted}"));
    }

    fn target(&mut self, object: Node<'g>, predicate: &str, classes: &'static str) {
        let classes = || classes.split_whitespace();
        if classes().any(|class| object.is_a(class)) {
            // The host and the generated code know a node by its IRI.
            let is_part = PREDICATES.iter().any(|it| it.name == predicate && matches!(it.range, Range::Part(_)));
            if object.iri().is_none() && !is_part && predicate != "seam:implementedBy" {
                self.error(Code::Unsupported, object, format!("{object} needs an IRI"));
            }
            return;
        }
        let wanted = words::list(classes(), "or");
        let is = if object.has_facts() { "is none" } else { "isn't described anywhere" };
        let candidates: Vec<Node> = classes().flat_map(|class| self.graph.every(class)).collect();
        let meant = words::closest(object.local(), candidates.iter().map(|it| it.local()));
        let meant = meant.and_then(|meant| candidates.iter().find(|it| it.local() == meant.name));
        self.error(Code::BrokenBinding, object, format!("`{predicate}` must lead to {wanted}, and {object} {is}"))
            .help = meant.map(|meant| format!("did you mean {meant}?"));
    }
}
