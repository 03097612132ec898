//! From a DMN file to its tables, with a diagnostic for all that can't be evaluated.

use roxmltree::{Document, Node};

use super::{HitPolicy, Input, Output, Rule, Table, vocabulary};
use crate::app::feel::{self, Cell, Kind, Mistake, Value};
use crate::app::xml::{self, child, children, span, span_of};
use crate::text::words::{count, ticked};
use crate::text::{Code, Report, Span, Spanned};

const BESIDE_A_TABLE: [&str; 14] = [
    "description",
    "extensionElements",
    "question",
    "allowedAnswers",
    "variable",
    "informationRequirement",
    "authorityRequirement",
    "supportedObjective",
    "impactedPerformanceIndicator",
    "decisionMaker",
    "decisionOwner",
    "usingProcess",
    "usingTask",
    "decisionTable",
];

/// The error has the ids that there are.
pub fn find<'a, 'i>(document: &'a Document<'i>, id: &str) -> Result<Node<'a, 'i>, Vec<&'a str>> {
    let decisions = || children(document.root_element(), "decision");
    decisions()
        .find(|it| it.attribute("id") == Some(id))
        .ok_or_else(|| decisions().flat_map(|it| it.attribute("id")).collect())
}

pub fn read_all(document: &Document, report: &mut Report) {
    if child(document.root_element(), "decision").is_none() {
        report.add(Code::InvalidSyntax, span(document.root_element()), "this file has no `decision`");
    }
    children(document.root_element(), "decision").for_each(|decision| drop(table(decision, report)));
}

/// Gives `None` after any error.
pub fn table(decision: Node, report: &mut Report) -> Option<Table> {
    let id = decision.attribute("id").unwrap_or_default().to_owned();
    let before = report.error_count();
    let others = decision.children().filter(|it| it.is_element() && !BESIDE_A_TABLE.contains(&xml::name(*it)));
    let required = children(decision, "informationRequirement").flat_map(|it| children(it, "requiredDecision"));
    for part in others.chain(required) {
        let message = format!("the decision {} has a {}", ticked(&id), ticked(xml::name(part)));
        report
            .add(Code::Unsupported, span(part), message)
            .help("Ultra evaluates only a `decisionTable` that needs nothing but its inputs");
    }
    let Some(node) = child(decision, "decisionTable") else {
        if report.error_count() == before {
            report.add(
                Code::Unsupported,
                span(decision),
                format!("the decision {} has no `decisionTable`", ticked(&id)),
            );
        }
        return None;
    };
    vocabulary::check(node, report);
    let inputs = children(node, "input").map(|it| input(it, report)).collect();
    let outputs = children(node, "output").map(|it| output(it, decision, report)).collect();
    let mut table = Table { id, policy: policy(node, report), inputs, outputs, rules: Vec::new() };
    table.rules = children(node, "rule").map(|it| rule(it, node, &table, report)).collect();
    if report.error_count() == before {
        check_columns(node, &table, report);
    }
    (report.error_count() == before).then_some(table)
}

fn policy(table: Node, report: &mut Report) -> HitPolicy {
    match (table.attribute("hitPolicy").unwrap_or("UNIQUE"), table.attribute("aggregation")) {
        ("UNIQUE", None) => HitPolicy::Unique,
        ("ANY", None) => HitPolicy::Any,
        ("FIRST", None) => HitPolicy::First,
        ("PRIORITY", None) => HitPolicy::Priority,
        ("RULE ORDER" | "COLLECT", None) => HitPolicy::RuleOrder,
        ("OUTPUT ORDER", None) => HitPolicy::OutputOrder,
        ("COLLECT", Some("SUM")) => HitPolicy::Sum,
        ("COLLECT", Some("MIN")) => HitPolicy::Min,
        ("COLLECT", Some("MAX")) => HitPolicy::Max,
        ("COLLECT", Some("COUNT")) => HitPolicy::Count,
        _ => {
            report.add(Code::InvalidSyntax, span_of(table, "hitPolicy"), "this is no hit policy of DMN").help(
                "use UNIQUE, ANY, FIRST, PRIORITY, RULE ORDER or OUTPUT ORDER, or COLLECT with SUM, MIN, MAX, COUNT or nothing",
            );
            HitPolicy::First
        }
    }
}

/// Reads the `text` of an element. One that has none is an empty text.
fn text_of<T>(node: Node, read: fn(&str) -> Result<T, Mistake>, report: &mut Report) -> Option<(T, Span)> {
    let is_foreign = node.attribute("expressionLanguage").is_some_and(|it| !it.to_lowercase().contains("feel"));
    xml::expression(child(node, "text").filter(|_| !is_foreign).unwrap_or(node), read, report)
}

fn allowed(node: Node, tag: &'static str, report: &mut Report) -> Cell {
    child(node, tag).and_then(|values| text_of(values, feel::cell, report)).unwrap_or_default().0
}

fn kind(node: Node) -> Option<Kind> {
    match node.attribute("typeRef")?.rsplit(':').next()? {
        "number" | "integer" | "long" | "double" => Some(Kind::Number),
        "string" => Some(Kind::String),
        "boolean" => Some(Kind::Boolean),
        _ => None,
    }
}

fn input(node: Node, report: &mut Report) -> Input {
    let expression = child(node, "inputExpression").unwrap_or(node);
    let is_beyond_json = |it: &&str| ["date", "time", "duration"].iter().any(|word| it.to_lowercase().ends_with(word));
    if let Some(name) = expression.attribute("typeRef").filter(|it| is_beyond_json(it) && !is_defined(node, it)) {
        let message = format!("Ultra's inputs are numbers, strings and booleans, and not {}", ticked(name));
        report.add(Code::Unsupported, span_of(expression, "typeRef"), message);
    }
    let (name, at) = text_of(expression, feel::input, report).unwrap_or_default();
    Input { name: Spanned::new(name, at), kind: kind(expression), allowed: allowed(node, "inputValues", report) }
}

fn is_defined(node: Node, type_name: &str) -> bool {
    children(node.document().root_element(), "itemDefinition").any(|it| it.attribute("name") == Some(type_name))
}

fn output(node: Node, decision: Node, report: &mut Report) -> Output {
    let names = [node.attribute("name"), node.attribute("label"), decision.attribute("name")];
    let name = names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_default().to_owned();
    let default = child(node, "defaultOutputEntry").and_then(|it| entry(it, report)).filter(|it| it.0 != Value::Null);
    Output { name, allowed: allowed(node, "outputValues", report), default: default.map(|it| it.0) }
}

/// Modellers leave a cell empty for null.
fn entry(node: Node, report: &mut Report) -> Option<(Value, Span)> {
    text_of(node, |text| if text.trim().is_empty() { Ok(Value::Null) } else { feel::entry(text) }, report)
}

fn rule(node: Node, table_node: Node, table: &Table, report: &mut Report) -> Rule {
    let cells: Vec<_> =
        children(node, "inputEntry").map(|it| text_of(it, feel::cell, report).unwrap_or_default()).collect();
    let entries: Vec<_> = children(node, "outputEntry").map(|it| entry(it, report).unwrap_or_default()).collect();
    if (cells.len(), entries.len()) != (table.inputs.len(), table.outputs.len()) {
        let (inputs, outputs) = (count(table.inputs.len(), "input cell"), count(table.outputs.len(), "output cell"));
        report.add(Code::InvalidSyntax, span(node), format!("a rule of this table needs {inputs} and {outputs}"));
    }
    for ((cell, at), input) in cells.iter().zip(&table.inputs) {
        let mut kinds = cell.tests.iter().flatten().flat_map(|(_, bound)| bound.kind());
        if let Some(wanted) = input.kind
            && let Some(found) = kinds.find(|&kind| kind != wanted)
        {
            report.add(
                Code::TypeClash,
                *at,
                format!("the input `{}` is {wanted}, and this tests for {found}", *input.name),
            );
        }
    }
    for (((value, at), output), column) in entries.iter().zip(&table.outputs).zip(children(table_node, "output")) {
        let is_of_kind = kind(column).zip(value.kind()).is_none_or(|(wanted, found)| wanted == found);
        if !is_of_kind || *value != Value::Null && !output.allowed.admits(value) {
            let message = format!("{value} isn't among the values of the output {}", ticked(&output.name));
            report.add(Code::TypeClash, *at, message).related(span(column), "the output");
        }
    }
    Rule { cells, entries: entries.into_iter().map(|(value, _)| value).collect() }
}

fn check_columns(node: Node, table: &Table, report: &mut Report) {
    let (outputs, policy) = (&table.outputs, table.policy);
    let is_repeated = |(at, output): (usize, &Output)| outputs[..at].iter().any(|other| other.name == output.name);
    let is_ranked = matches!(policy, HitPolicy::Priority | HitPolicy::OutputOrder);
    let message = match outputs.len() {
        0 => "this table has no `output`",
        2.. if policy.aggregates() => "an aggregation needs a table with one output",
        _ if outputs.iter().enumerate().any(is_repeated) => "each output of this table needs a `name` of its own",
        _ if is_ranked && outputs.iter().all(|it| it.allowed.tests.is_empty()) => {
            "this hit policy ranks by `outputValues`, and no output has any"
        }
        _ if policy == HitPolicy::Sum && table.values_of(0).any(|it| it.kind() != Some(Kind::Number)) => {
            "SUM needs a number in each output cell"
        }
        _ => return,
    };
    report.add(Code::InvalidSyntax, span(node), message);
}
