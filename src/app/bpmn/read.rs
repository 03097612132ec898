//! From a BPMN file to a diagram. Each element and attribute is run, or only drawn, or else reported.

use std::collections::HashSet;

use roxmltree::Node;

use super::{Diagram, Element, Flow, Kind, soundness};
use crate::app::feel;
use crate::app::xml::{self, child, children, name, span, span_of};
use crate::text::words::ticked;
use crate::text::{Code, Report, Source, Spanned};

const MAX_ELEMENTS: usize = 2000;
const ONLY_DRAWN: [&str; 8] =
    ["documentation", "laneSet", "textAnnotation", "association", "group", "incoming", "outgoing", "auditing"];
/// Attributes that change how an element runs, with the only value that is supported.
const PLAIN: [(&str, &str); 6] = [
    ("isForCompensation", "false"),
    ("startQuantity", "1"),
    ("completionQuantity", "1"),
    ("cancelActivity", "true"),
    ("isInterrupting", "true"),
    ("parallelMultiple", "false"),
];

/// Gives `None` only if there is no process to look at.
pub fn read(source: &Source, report: &mut Report) -> Option<Diagram> {
    let document = xml::parse(source, "BPMN", report)?;
    let root = document.root_element();
    let mut ids = HashSet::new();
    let own = root.descendants().filter(|node| node.tag_name().namespace() == root.tag_name().namespace());
    for node in own.filter(|node| node.attribute("id").is_some_and(|id| !ids.insert(id))) {
        report.add(Code::InvalidSyntax, span_of(node, "id"), "an earlier element has this `id`");
    }
    for flow in children(root, "collaboration").flat_map(|it| children(it, "messageFlow")) {
        report
            .add(Code::NoEffect, span(flow), "a `messageFlow` is only drawn")
            .help("the graph's channels carry messages");
    }
    let mut diagrams = Vec::new();
    for (index, process) in children(root, "process").enumerate() {
        if index > 0 {
            report
                .add(Code::Unsupported, span(process), "this file has an earlier process")
                .help("give each its own file");
        }
        diagrams.push(diagram(process, report)?);
    }
    if diagrams.is_empty() {
        report.add(Code::InvalidSyntax, span(root), "this file has no `process`");
    }
    diagrams.into_iter().next()
}

fn diagram(process: Node, report: &mut Report) -> Option<Diagram> {
    if process.attribute("isExecutable") != Some("true") {
        report.add(
            Code::Unsupported,
            span_of(process, "isExecutable"),
            "a process needs `isExecutable=\"true\"` to run",
        );
    }
    required(process, "id", report);
    check_attributes(process, report);
    let is_astray = |it: &Node| it.is_element() && xml::is_foreign(*it) && it.parent_element().is_some_and(is_own_part);
    for node in process.descendants().filter(is_astray) {
        report.add(Code::InvalidSyntax, span(node), format!("this {} isn't in BPMN's namespace", ticked(name(node))));
    }
    let mut diagram = Diagram::default();
    for node in parts(process) {
        if diagram.elements.len() + diagram.flows.len() >= MAX_ELEMENTS {
            report.add(
                Code::LimitExceeded,
                span(node),
                format!("a process has at most {MAX_ELEMENTS} elements and flows"),
            );
            return None;
        }
        if name(node) == "sequenceFlow" {
            diagram.flows.push(flow(node, report));
        } else {
            let element = element(node, report);
            diagram.elements.entry(element.id.clone()).or_insert(element);
        }
    }
    for (index, flow) in diagram.flows.iter().enumerate() {
        diagram.elements.get_mut(&flow.source.value).into_iter().for_each(|it| it.outgoing.push(index));
        diagram.elements.get_mut(&flow.target.value).into_iter().for_each(|it| it.incoming.push(index));
    }
    soundness::check(&diagram, span(process), report);
    Some(diagram)
}

fn is_own_part(node: Node) -> bool {
    !xml::is_foreign(node) && !["extensionElements", "documentation"].contains(&name(node))
}

/// The children that mean something for a run.
fn parts<'a, 'i>(node: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    let is_empty_extension = |it: Node| name(it) == "extensionElements" && it.first_element_child().is_none();
    node.children().filter(move |&it| it.is_element() && !ONLY_DRAWN.contains(&name(it)) && !is_empty_extension(it))
}

fn element(node: Node, report: &mut Report) -> Element {
    let definition = parts(node).find(|it| name(*it).ends_with("EventDefinition"));
    let kind = match (name(node), definition.map(name)) {
        ("startEvent", None) => Kind::Start,
        ("startEvent", Some("messageEventDefinition")) => Kind::MessageStart,
        ("endEvent", None | Some("terminateEventDefinition")) => Kind::End,
        ("task", None) => Kind::Task,
        ("serviceTask", None) => Kind::ServiceTask,
        ("businessRuleTask", None) => Kind::RuleTask,
        ("userTask", None) => Kind::UserTask,
        ("exclusiveGateway", None) => Kind::Gateway,
        ("intermediateThrowEvent", None) => Kind::Throw,
        ("intermediateThrowEvent", Some("messageEventDefinition")) => Kind::MessageThrow,
        ("boundaryEvent", Some("errorEventDefinition")) => Kind::Boundary,
        _ => Kind::Unsupported,
    };
    let mut id = node.attribute("id").unwrap_or_default().to_owned();
    if kind == Kind::Unsupported {
        refuse(definition.unwrap_or(node), report);
    } else {
        id = required(node, "id", report).value;
        check_attributes(node, report);
        parts(node)
            .filter(|&it| Some(it) != definition)
            .chain(definition.into_iter().flat_map(parts))
            .for_each(|it| refuse(it, report));
    }
    let is_boundary = kind == Kind::Boundary;
    Element {
        id,
        span: span_of(node, "id"),
        kind,
        attached_to: is_boundary.then(|| required(node, "attachedToRef", report)),
        error_code: definition.filter(|_| is_boundary).and_then(|it| error_code(it, report)),
        default_flow: node.has_attribute("default").then(|| required(node, "default", report)),
        incoming: Vec::new(),
        outgoing: Vec::new(),
    }
}

fn error_code(definition: Node, report: &mut Report) -> Option<String> {
    let reference = definition.attribute("errorRef")?;
    let error =
        children(definition.document().root_element(), "error").find(|it| it.attribute("id") == Some(reference));
    if error.is_none() {
        report.add(
            Code::BrokenBinding,
            span_of(definition, "errorRef"),
            format!("there is no `error` {}", ticked(reference)),
        );
    }
    Some(required(error?, "errorCode", report).value)
}

fn flow(node: Node, report: &mut Report) -> Flow {
    check_attributes(node, report);
    let condition = child(node, "conditionExpression");
    parts(node).filter(|&part| Some(part) != condition).for_each(|part| refuse(part, report));
    Flow {
        id: required(node, "id", report).value,
        span: span_of(node, "id"),
        source: required(node, "sourceRef", report),
        target: required(node, "targetRef", report),
        condition: condition.map(|it| xml::expression(it, feel::condition, report)),
    }
}

fn required(node: Node, attribute: &str, report: &mut Report) -> Spanned<String> {
    let value = node.attribute(attribute).unwrap_or_default();
    if value.is_empty() {
        report.add(Code::InvalidSyntax, span(node), format!("this `{}` has no `{attribute}`", name(node)));
    }
    Spanned::new(value.to_owned(), span_of(node, attribute))
}

fn check_attributes(node: Node, report: &mut Report) {
    for (attribute, plain) in PLAIN.iter().filter(|(key, plain)| node.attribute(*key).is_some_and(|it| it != *plain)) {
        report.add(Code::Unsupported, span_of(node, attribute), format!("Ultra runs only `{attribute}=\"{plain}\"`"));
    }
    for attribute in node.attributes().filter(|it| xml::is_vendors(it) || it.name() == "operationRef") {
        xml::ignore(&attribute, report).help("the graph says what a task does");
    }
}

fn refuse(node: Node, report: &mut Report) {
    let help = match name(node) {
        "parallelGateway" | "inclusiveGateway" | "complexGateway" | "eventBasedGateway" => {
            "an instance has one token; put the steps in a row, or fan out inside a workflow"
        }
        "scriptTask" | "sendTask" | "manualTask" | "receiveTask" => "use a `serviceTask` or a `userTask`",
        "standardLoopCharacteristics" | "multiInstanceLoopCharacteristics" => {
            "draw a loop with a gateway, or fan out inside a workflow"
        }
        "subProcess" | "callActivity" | "transaction" | "adHocSubProcess" => {
            "draw its steps in this process, or start another by a message"
        }
        "extensionElements" => "remove what is inside; the graph says what a task does",
        other if other.starts_with("data") || ["ioSpecification", "property"].contains(&other) => {
            "`seam:reads` and `seam:writes` in the graph carry the data"
        }
        _ => {
            "Ultra runs plain and message starts, tasks, exclusive gateways, message throws, error boundaries and plain ends"
        }
    };
    let parent = node.parent_element().map(name).filter(|parent| *parent != "process");
    let place = parent.map(|parent| format!(" in this {}", ticked(parent))).unwrap_or_default();
    report.add(Code::Unsupported, span(node), format!("Ultra can't run the {}{place}", ticked(name(node)))).help(help);
}
