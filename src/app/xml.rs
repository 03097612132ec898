//! What BPMN and DMN files share: their encodings, their limits, and the spans of their parts.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;
use roxmltree::{Attribute, Document, Node};

use super::feel::Mistake;
use crate::text::words::ticked;
use crate::text::{self, Code, Diagnostic, NotText, Report, Source, Span};

const MAX_DEPTH: usize = 128;

/// Modellers still write ISO-8859-1, and say so in the declaration.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    static DECLARED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^<\?xml[^>]*encoding\s*=\s*["']([^"']+)"#).expect("it is valid"));
    let declared = DECLARED.captures(bytes).and_then(|found| Encoding::for_label(&found[1]));
    match declared.map(Encoding::output_encoding).filter(|&encoding| encoding != UTF_8) {
        Some(encoding) => Ok(encoding.decode(bytes).0.into_owned()),
        None => text::decode(bytes),
    }
}

/// Gives the document if its root is the `definitions` of a namespace that has `mark` in it.
pub fn parse<'a>(source: &'a Source, mark: &str, report: &mut Report) -> Option<Document<'a>> {
    if let Some(at) = too_deep(&source.text) {
        report.add(Code::LimitExceeded, Span::new(at, at + 1), format!("elements are nested over {MAX_DEPTH} deep"));
        return None;
    }
    let document = Document::parse(&source.text).map_err(|error| {
        let (start, line) = source.line(error.pos().row as usize);
        let at = start + line.chars().take(error.pos().col as usize - 1).map(char::len_utf8).sum::<usize>();
        let is_cut_short =
            matches!(error, roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode);
        let at = if is_cut_short { source.text.trim_end().len() } else { at };
        let cause = error.to_string().replace(&format!(" at {}", error.pos()), "");
        report.add(Code::InvalidSyntax, Span::new(at, at), format!("this isn't XML that Ultra can read: {cause}"));
    });
    let document = document.ok()?;
    let root = document.root_element();
    if name(root) != "definitions" || !root.tag_name().namespace().is_some_and(|it| it.contains(mark)) {
        report.add(Code::InvalidSyntax, span(root), format!("the root isn't the `definitions` of {mark}"));
        return None;
    }
    let language = root.attribute("expressionLanguage").filter(|it| !it.to_lowercase().contains("feel"));
    let is_expression = |node: Node| ["conditionExpression", "inputEntry"].contains(&name(node));
    // Modellers write XPath there by default, whatever their users type.
    if let Some(language) = language.filter(|_| root.descendants().any(is_expression)) {
        let message = format!("{} is ignored, since Ultra reads every expression as FEEL", ticked(language));
        report.add(Code::NoEffect, span_of(root, "expressionLanguage"), message);
    }
    Some(document)
}

/// Whether an element is of another vocabulary than its file, whatever its name.
pub fn is_foreign(node: Node) -> bool {
    node.tag_name().namespace() != node.document().root_element().tag_name().namespace()
}

pub fn is_vendors(attribute: &Attribute) -> bool {
    attribute.namespace().is_some_and(|namespace| !namespace.starts_with("http://www.w3.org/"))
}

pub fn ignore<'r>(attribute: &Attribute, report: &'r mut Report) -> &'r mut Diagnostic {
    let (range, message) = (attribute.range(), format!("the attribute {} is ignored", ticked(attribute.name())));
    report.add(Code::NoEffect, Span::new(range.start, range.end), message)
}

/// The parser recurses, so depth is counted first.
fn too_deep(text: &str) -> Option<usize> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(?:"[^"]*"|'[^']*'|[^<>"'])*>"#).expect("it is valid")
    });
    let mut depth = 0_usize;
    let deepest = MARKUP.find_iter(text.as_bytes()).find(|tag| {
        match tag.as_bytes() {
            [_, b'/', ..] => depth = depth.saturating_sub(1),
            [_, b'!' | b'?', ..] | [.., b'/', _] => {}
            _ => depth += 1,
        }
        depth > MAX_DEPTH
    });
    deepest.map(|tag| tag.start())
}

pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub fn children<'a, 'i>(node: Node<'a, 'i>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| name(*child) == tag)
}

pub fn child<'a, 'i>(node: Node<'a, 'i>, tag: &'static str) -> Option<Node<'a, 'i>> {
    children(node, tag).next()
}

/// That of the tag's name.
pub fn span(node: Node) -> Span {
    let (start, text) = (node.range().start + 1, node.document().input_text());
    Span::new(start, start + text[start..].find(|it: char| it.is_whitespace() || "/>".contains(it)).unwrap_or(0))
}

/// That of the attribute, or else of the tag's name.
pub fn span_of(node: Node, attribute: &str) -> Span {
    node.attribute_node(attribute).map_or(span(node), |it| Span::new(it.range().start, it.range().end))
}

pub fn text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect::<String>().trim().to_owned()
}

/// Or else that of the tag's name.
pub fn span_of_text(node: Node) -> Span {
    node.children().find(Node::is_text).map_or(span(node), |piece| {
        let written = &node.document().input_text()[piece.range()];
        let start = piece.range().end - written.trim_start().len();
        Span::new(start, start + written.trim().len())
    })
}

/// Reads an element's text as FEEL, and gives the text's span too.
pub fn expression<T>(node: Node, read: fn(&str) -> Result<T, Mistake>, report: &mut Report) -> Option<(T, Span)> {
    let at = span_of_text(node);
    let language = ["language", "expressionLanguage"].into_iter().find_map(|key| node.attribute(key));
    if let Some(language) = language.filter(|it| !it.to_lowercase().contains("feel")) {
        report.add(Code::Unsupported, at, format!("this is in {}, and Ultra reads only FEEL", ticked(language)));
        return None;
    }
    read(&text(node))
        .map(|it| (it, at))
        .map_err(|it| _ = report.add(Code::Unsupported, at, it.message).help(it.help))
        .ok()
}
