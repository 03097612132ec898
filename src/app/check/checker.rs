//! What all checks share: the graph, the files that it names, and ways to report.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::app::dmn::Table;
use crate::app::graph::{BASE, Graph, Node};
use crate::app::xml;
use crate::compiler::Context;
use crate::system::{ReadError, files};
use crate::text::{self, Code, Diagnostic, Report, Source};

/// A file that the graph names.
pub struct Payload {
    pub source: Rc<Source>,
    pub report: Report,
}

pub(super) struct Checker<'g> {
    pub graph: &'g Graph,
    pub folder: &'g Path,
    pub context: &'g Context,
    /// Of the graph's file.
    pub report: &'g mut Report,
    /// By IRI. One that can't be read is `None`.
    pub payloads: IndexMap<&'g str, Option<Payload>>,
    /// By the decision's IRI, if it could be read.
    pub tables: HashMap<&'g str, Rc<Table>>,
}

impl<'g> Checker<'g> {
    pub(super) fn error(&mut self, code: Code, at: Node, message: String) -> &mut Diagnostic {
        self.report.add(code, at.span, message)
    }

    pub(super) fn broken(&mut self, at: Node, message: String) -> &mut Diagnostic {
        self.error(Code::BrokenBinding, at, message)
    }

    /// Follows an edge that must be there.
    pub(super) fn need(&mut self, subject: Node<'g>, predicate: &str) -> Node<'g> {
        if subject.has_facts() && !subject.has(predicate) {
            self.error(Code::MissingEdge, subject.declaration(), format!("{subject} has no `{predicate}`"));
        }
        subject.one(predicate)
    }

    /// Reports each node whose key an earlier one has. `what` is that key, in words.
    pub(super) fn distinct<K: Eq + Hash>(&mut self, what: &str, keyed: impl IntoIterator<Item = (K, Node<'g>)>) {
        let mut seen: HashMap<K, Node> = HashMap::new();
        for (key, node) in keyed {
            if let Some(first) = seen.insert(key, node).filter(|first| *first != node) {
                self.broken(node, format!("{node} has the same {what} as {first}")).related(first.span, "the other");
            }
        }
    }

    /// A local name becomes that of a file, an element or a function.
    pub(super) fn plain_name(&mut self, node: Node<'g>) {
        let name = node.local();
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        if !name.starts_with(|it: char| it.is_ascii_alphabetic()) || !name.chars().all(is_plain) || name.len() > 100 {
            let message =
                format!("{node} needs an IRI that ends in a letter and then up to 99 letters, digits, `_` and `-`");
            self.error(Code::Unsupported, node.declaration(), message);
        }
    }

    /// Reads a file once, however often the graph names it.
    pub(super) fn payload(&mut self, file: Node<'g>) -> Option<&mut Payload> {
        let iri = file.iri()?;
        if !self.payloads.contains_key(iri) {
            let name = percent_encoding::percent_decode_str(iri.strip_prefix(BASE)?).decode_utf8_lossy();
            let read = read_payload(&self.folder.join(&*name));
            let payload = read.map_err(|error| _ = self.broken(file, format!("can't read {file}: {error}"))).ok();
            self.payloads.insert(iri, payload);
        }
        self.payloads[iri].as_mut()
    }
}

pub fn read_payload(path: &Path) -> Result<Payload, ReadError> {
    let decode = if path.extension().is_some_and(|it| it == "json") { text::decode } else { xml::decode };
    let source = Source::new(files::name_of(path), decode(&files::read_bytes(path)?)?);
    Ok(Payload { source: Rc::new(source), report: Report::default() })
}
