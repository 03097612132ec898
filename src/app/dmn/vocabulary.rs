//! What may stand in a decision table. A misspelt part would otherwise be passed over, and change its results.

use roxmltree::Node;

use crate::app::xml;
use crate::text::words::ticked;
use crate::text::{Code, Report, Span, Spanned};

const ANYWHERE: (&str, &str) = ("description extensionElements", "id label");
const EXPRESSION: (&str, &str) = ("text", "typeRef expressionLanguage");

/// The children and the attributes that DMN allows an element. One that it doesn't list isn't looked into.
fn parts_of(element: &str) -> Option<(&'static str, &'static str)> {
    Some(match element {
        "decisionTable" => {
            ("input output annotation rule", "hitPolicy aggregation preferredOrientation outputLabel typeRef")
        }
        "input" => ("inputExpression inputValues", ""),
        "output" => ("outputValues defaultOutputEntry", "name typeRef"),
        "rule" => ("inputEntry outputEntry annotationEntry", ""),
        "inputExpression" | "inputValues" | "outputValues" | "defaultOutputEntry" => EXPRESSION,
        "inputEntry" | "outputEntry" => EXPRESSION,
        _ => return None,
    })
}

pub(super) fn check(node: Node, report: &mut Report) {
    let Some((children, attributes)) = parts_of(xml::name(node)) else { return };
    let children = || children.split_whitespace().chain(ANYWHERE.0.split(' '));
    let attributes = || attributes.split_whitespace().chain(ANYWHERE.1.split(' '));
    let lacks = |part: &str| format!("a DMN `{}` has no {}", xml::name(node), ticked(part));
    for attribute in node.attributes() {
        let (name, range) = (attribute.name(), attribute.range_qname());
        if attribute.namespace().is_none() && attributes().all(|known| known != name) {
            let name = Spanned::new(name, Span::new(range.start, range.end));
            report.add_unknown(Code::InvalidSyntax, name, lacks(attribute.name()), attributes);
        } else if name == "inputVariable" {
            // Other vendors' attributes here are only the widths of columns.
            xml::ignore(&attribute, report);
        }
    }
    for child in node.children().filter(Node::is_element) {
        let name = xml::name(child);
        if children().any(|known| known == name) && !xml::is_foreign(child) {
            check(child, report);
        } else {
            report.add_unknown(Code::InvalidSyntax, Spanned::new(name, xml::span(child)), lacks(name), children);
        }
    }
}
