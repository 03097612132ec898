//! The facts of the graph, and the ways from one term to another.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexSet;
use oxrdf::dataset::{CanonicalizationAlgorithm, CanonicalizationHashAlgorithm};
use oxrdf::{NamedNode, Term};

use super::names::{self, BASE};
use crate::text::Span;
use crate::text::words::ticked;

pub const TYPE: &str = "rdf:type";

#[derive(Debug, Default)]
pub struct Graph {
    /// As they are written, without the classes that [`Graph::imply`] adds.
    pub(super) written: oxrdf::Graph,
    pub(super) terms: IndexSet<Term>,
    pub(super) facts: Vec<Fact>,
    /// By a term's index, the facts of which it is the subject, and the object.
    pub(super) from: HashMap<usize, Vec<usize>>,
    pub(super) to: HashMap<usize, Vec<usize>>,
    /// The file's own, for messages.
    pub(super) prefixes: Vec<(String, String)>,
}

#[derive(Debug)]
pub(super) struct Fact {
    pub subject: usize,
    /// With its usual prefix, whichever the file uses.
    pub predicate: String,
    pub object: usize,
    /// Of the subject, the predicate and the object.
    pub spans: [Span; 3],
}

/// A term, with the place through which it was reached. One that is absent has no facts, so look-ups chain.
#[derive(Clone, Copy)]
pub struct Node<'g> {
    pub(super) graph: &'g Graph,
    pub(super) index: Option<usize>,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Edge<'g> {
    pub subject: Node<'g>,
    pub predicate: &'g str,
    pub span: Span,
    pub object: Node<'g>,
}

impl Graph {
    pub fn edges(&self) -> impl Iterator<Item = Edge<'_>> {
        self.facts.iter().map(|fact| self.edge(fact))
    }

    pub fn every(&self, class: &str) -> Vec<Node<'_>> {
        self.named(&names::expanded(class)).subjects(TYPE)
    }

    pub fn named(&self, iri: &str) -> Node<'_> {
        let index = self.terms.get_index_of(&Term::from(NamedNode::new_unchecked(iri)));
        Node { graph: self, index, span: Span::default() }.declaration()
    }

    pub fn absent(&self) -> Node<'_> {
        Node { graph: self, index: None, span: Span::default() }
    }

    /// An IRI as this file would write it.
    pub fn spell(&self, iri: &str) -> String {
        let shortened =
            self.prefixes.iter().filter_map(|(prefix, it)| Some(format!("{prefix}:{}", iri.strip_prefix(it)?)));
        let plain = shortened.filter(|name| !name.contains(['/', '#'])).min_by_key(|name| (name.len(), name.clone()));
        plain.unwrap_or_else(|| format!("<{}>", iri.strip_prefix(BASE).unwrap_or(iri)))
    }

    /// Gives each object of this predicate the class, which people leave out for a mere part of another node.
    pub fn imply(&mut self, predicate: &str, class: &str) {
        let object = self.terms.insert_full(NamedNode::new_unchecked(names::expanded(class)).into()).0;
        let is_part =
            |edge: &Edge| edge.predicate == predicate && edge.object.has_facts() && edge.object.all(TYPE).is_empty();
        let parts: IndexSet<_> =
            self.edges().filter(is_part).map(|it| (it.object.index, it.object.declaration().span)).collect();
        for (subject, span) in parts.into_iter().filter_map(|(index, span)| Some((index?, span))) {
            self.add(Fact { subject, predicate: TYPE.to_owned(), object, spans: [span; 3] });
        }
    }

    /// The same for every way of writing the same facts.
    pub fn canonical_triples(&self) -> String {
        let mut graph = self.written.clone();
        graph.canonicalize(CanonicalizationAlgorithm::Rdfc10 { hash_algorithm: CanonicalizationHashAlgorithm::Sha256 });
        let mut lines: Vec<String> = graph.iter().map(|triple| format!("{triple} .\n")).collect();
        lines.sort();
        lines.concat()
    }

    pub(super) fn add(&mut self, fact: Fact) {
        self.from.entry(fact.subject).or_default().push(self.facts.len());
        self.to.entry(fact.object).or_default().push(self.facts.len());
        self.facts.push(fact);
    }

    pub(super) fn edge<'g>(&'g self, fact: &'g Fact) -> Edge<'g> {
        let node = |index: usize, span: Span| Node { graph: self, index: Some(index), span };
        let [subject, span, object] = fact.spans;
        Edge {
            subject: node(fact.subject, subject),
            predicate: &fact.predicate,
            span,
            object: node(fact.object, object),
        }
    }
}

impl<'g> Node<'g> {
    pub fn exists(self) -> bool {
        self.index.is_some()
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn has_facts(self) -> bool {
        self.edges().next().is_some()
    }

    pub fn edges(self) -> impl Iterator<Item = Edge<'g>> {
        self.listed_in(&self.graph.from)
    }

    /// In the order of their IRIs, so that the file's order changes nothing.
    pub fn all(self, predicate: &str) -> Vec<Self> {
        sorted(self.edges().filter(|edge| edge.predicate == predicate).map(|edge| edge.object))
    }

    pub fn one(self, predicate: &str) -> Self {
        self.all(predicate).first().copied().unwrap_or(self.graph.absent())
    }

    pub fn has(self, predicate: &str) -> bool {
        self.edges().any(|edge| edge.predicate == predicate)
    }

    /// The nodes that have this one as the predicate's object.
    pub fn subjects(self, predicate: &str) -> Vec<Self> {
        sorted(self.listed_in(&self.graph.to).filter(|edge| edge.predicate == predicate).map(|edge| edge.subject))
    }

    pub fn subject(self, predicate: &str) -> Self {
        self.subjects(predicate).first().copied().unwrap_or(self.graph.absent())
    }

    /// The members of an RDF list.
    pub fn members(self) -> Vec<Self> {
        let cells = std::iter::successors(Some(self), |cell| Some(cell.one("rdf:rest"))).take(self.graph.facts.len());
        cells.map(|cell| cell.one("rdf:first")).take_while(|member| member.exists()).collect()
    }

    pub fn is_a(self, class: &str) -> bool {
        self.edges().any(|edge| edge.predicate == TYPE && edge.object.is(class))
    }

    /// Whether this is a term of a known vocabulary, such as `ifml:Append`.
    pub fn is(self, name: &str) -> bool {
        self.iri().is_some_and(|iri| names::compact(iri) == name)
    }

    pub fn compact(self) -> String {
        self.iri().map(names::compact).unwrap_or_default()
    }

    pub fn term(self) -> Option<&'g Term> {
        self.index.map(|index| &self.graph.terms[index])
    }

    pub fn iri(self) -> Option<&'g str> {
        if let Term::NamedNode(node) = self.term()? { Some(node.as_str()) } else { None }
    }

    /// A literal's lexical form, or an IRI. Anything else is empty.
    pub fn text(self) -> &'g str {
        if let Some(Term::Literal(literal)) = self.term() { literal.value() } else { self.iri().unwrap_or_default() }
    }

    /// The last part of the IRI.
    pub fn local(self) -> &'g str {
        self.iri().and_then(|iri| iri.rsplit(['#', '/', ':']).next()).unwrap_or_default()
    }

    pub fn label(self) -> &'g str {
        Some(self.one("rdfs:label").text()).filter(|label| !label.is_empty()).unwrap_or(self.local())
    }

    /// The same node, at the place where it is first described.
    pub fn declaration(self) -> Self {
        self.edges().next().map_or(self, |edge| edge.subject)
    }

    pub(super) fn listed_in(self, lists: &'g HashMap<usize, Vec<usize>>) -> impl Iterator<Item = Edge<'g>> {
        let facts = self.index.and_then(|index| lists.get(&index)).into_iter().flatten();
        facts.map(move |&fact| self.graph.edge(&self.graph.facts[fact]))
    }
}

pub(super) fn sorted<'g>(nodes: impl Iterator<Item = Node<'g>>) -> Vec<Node<'g>> {
    let mut nodes: Vec<Node> = nodes.collect();
    nodes.sort_by_key(|node| (node.text(), node.index));
    nodes
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

/// For a message. A blank node goes by what it is to its owner.
impl fmt::Display for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.term(), self.listed_in(&self.graph.to).next()) {
            (Some(Term::NamedNode(node)), _) => out.write_str(&ticked(&self.graph.spell(node.as_str()))),
            (Some(Term::Literal(literal)), _) => out.write_str(&ticked(literal.value())),
            (_, Some(edge)) if edge.subject.iri().is_some() => {
                write!(out, "this `{}` of {}", edge.predicate, edge.subject)
            }
            (_, Some(edge)) => write!(out, "this `{}`", edge.predicate),
            _ => out.write_str("this node"),
        }
    }
}
