//! From a DMN file to its tables, with a diagnostic for all that can't be evaluated.

use roxmltree::{Document, Node};

use super::table::{HitPolicy, Input, Output, Rule, Table};
use super::{coverage, vocabulary};
use crate::app::feel::{self, Cell, Expression, Kind, Mistake, Value};
use crate::app::xml::{self, child, children, span, span_of};
use crate::text::words::{count, ticked};
use crate::text::{Code, Report, Span};

const BESIDE_A_TABLE: [&str; 15] = [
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
    "literalExpression",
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
    children(document.root_element(), "decision").for_each(|decision| {
        table(decision, report).inspect(|table| coverage::check_coverage(table, &[], report));
    });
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
            .help("Ultra evaluates only a `decisionTable` or a `literalExpression` that needs nothing but its inputs");
    }
    if let Some(node) = child(decision, "literalExpression") {
        let entries = vec![text_of(node, feel::unchecked, report)?.0];
        let (outputs, rules) =
            (vec![output(node, decision, report)], vec![Rule { span: span(node), cells: Vec::new(), entries }]);
        let table = Table { id, span: span(node), policy: HitPolicy::First, inputs: Vec::new(), outputs, rules };
        return (report.error_count() == before).then_some(table);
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
    let mut table = Table { id, span: span(node), policy: policy(node, report), inputs, outputs, rules: Vec::new() };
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

fn type_name<'a>(node: Node<'a, '_>) -> &'a str {
    node.attribute("typeRef").and_then(|name| name.rsplit(':').next()).unwrap_or_default()
}

fn input(node: Node, report: &mut Report) -> Input {
    let part = child(node, "inputExpression").unwrap_or(node);
    let name = xml::text(child(part, "text").unwrap_or(part));
    // A declared name may have words such as `and` in it.
    let expression = match is_declared(node, &name) {
        true => Expression::Name(name.clone()),
        false => text_of(part, feel::expression, report).unwrap_or_default().0,
    };
    let (kind, is_whole) = (Kind::named(type_name(part)), ["integer", "long"].contains(&type_name(part)));
    Input { name, expression, kind, is_whole, allowed: allowed(node, "inputValues", report) }
}

fn is_declared(near: Node, name: &str) -> bool {
    children(near.document().root_element(), "inputData").any(|it| it.attribute("name") == Some(name))
}

fn output(node: Node, decision: Node, report: &mut Report) -> Output {
    let names = [node.attribute("name"), node.attribute("label"), decision.attribute("name")];
    let name = names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_default().to_owned();
    let default = child(node, "defaultOutputEntry")
        .and_then(|it| entry(it, report))
        .filter(|it| it.0.constant() != Some(Value::Null));
    Output { name, allowed: allowed(node, "outputValues", report), default: default.map(|it| it.0) }
}

/// Modellers leave a cell empty for null.
fn entry(node: Node, report: &mut Report) -> Option<(Expression, Span)> {
    text_of(
        node,
        |text| if text.trim().is_empty() { Ok(Expression::default()) } else { feel::expression(text) },
        report,
    )
}

fn rule(node: Node, table_node: Node, table: &Table, report: &mut Report) -> Rule {
    let cells: Vec<_> =
        children(node, "inputEntry").map(|it| text_of(it, feel::cell, report).unwrap_or_default()).collect();
    let entries: Vec<_> = children(node, "outputEntry").map(|it| entry(it, report).unwrap_or_default()).collect();
    if (cells.len(), entries.len()) != (table.inputs.len(), table.outputs.len()) {
        let (inputs, outputs) = (count(table.inputs.len(), "input cell"), count(table.outputs.len(), "output cell"));
        report.add(Code::InvalidSyntax, span(node), format!("a rule of this table needs {inputs} and {outputs}"));
    }
    let in_cells = cells.iter().flat_map(|(cell, at)| cell.bounds().map(move |it| (it, at)));
    for (expression, at) in in_cells.chain(entries.iter().map(|(it, at)| (it, at))) {
        check_names(expression, *at, node, table, report);
    }
    for ((cell, at), input) in cells.iter().zip(&table.inputs) {
        let constants = cell.bounds().flat_map(Expression::constant);
        if let Some(wanted) = input.kind
            && let Some(found) = constants.filter_map(|it| misfit(&it, wanted)).find(|it| *it != Kind::Compound)
        {
            report.add(
                Code::TypeClash,
                *at,
                format!("the input `{}` is {wanted}, and this tests for {found}", input.name),
            );
        }
    }
    for (((entry, at), output), column) in entries.iter().zip(&table.outputs).zip(children(table_node, "output")) {
        let Some(value) = entry.constant().filter(|it| *it != Value::Null) else { continue };
        if Kind::named(type_name(column)).and_then(|it| misfit(&value, it)).is_some() || !output.allowed.has(&value) {
            let message = format!("{value} isn't among the values of the output {}", ticked(&output.name));
            report.add(Code::TypeClash, *at, message).related(span(column), "the output");
        }
    }
    Rule { span: span(node), cells, entries: entries.into_iter().map(|(value, _)| value).collect() }
}

/// The value's kind, if that isn't the wanted one.
fn misfit(value: &Value, wanted: Kind) -> Option<Kind> {
    if wanted.is_temporal() { value.typed().kind() } else { value.kind() }.filter(|&found| found != wanted)
}

/// A word that names no input is mostly a string without its quotes.
fn check_names(expression: &Expression, at: Span, rule: Node, table: &Table, report: &mut Report) {
    let is_input =
        |name: &&str| table.inputs.iter().any(|it| it.expression.names().contains(name)) || is_declared(rule, name);
    for name in expression.names().into_iter().filter(|name| !is_input(name)) {
        let message = format!("{} is no input of this table", ticked(name));
        report.add(Code::Unsupported, at, message).help("a string needs double quotes");
    }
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
        _ if policy == HitPolicy::Sum
            && table.entries_of(0).flat_map(Expression::constant).any(|it| it.kind() != Some(Kind::Number)) =>
        {
            "SUM needs a number in each output cell"
        }
        _ => return,
    };
    report.add(Code::InvalidSyntax, span(node), message);
}
