//! From a BPMN file to its diagrams. Each element and attribute is run, or only drawn, or else reported.

use std::collections::HashSet;

use jiff::Timestamp;
use roxmltree::{Document, Node};

use super::diagram::{Diagram, Element, Flow, Formula, Kind, Reference, Rounds, Trigger};
use super::timer::{TimerKind, next_tick};
use super::{extensions, joins, structure};
use crate::app::feel;
use crate::app::xml::{self, child, children, name, span, span_of};
use crate::text::words::ticked;
use crate::text::{Code, Report};

const MAX_ELEMENTS: usize = 2000;
/// Data is among them, since the graph's shapes carry it.
const ONLY_DRAWN: &str = "documentation extensionElements laneSet textAnnotation association group incoming outgoing \
    auditing monitoring categoryValueRef dataObject dataObjectReference dataStoreReference ioSpecification property \
    dataInput dataOutput inputSet outputSet dataInputAssociation dataOutputAssociation";
/// Attributes that change how an element runs, with the only value that is supported.
const PLAIN: [(&str, &str); 7] = [
    ("isForCompensation", "false"),
    ("startQuantity", "1"),
    ("completionQuantity", "1"),
    ("parallelMultiple", "false"),
    ("instantiate", "false"),
    ("eventGatewayType", "Exclusive"),
    ("behavior", "All"),
];

/// Each process has a report of its own, since one that the app doesn't use is only drawn. So is an empty one.
pub fn read(document: &Document, report: &mut Report) -> Vec<(Diagram, Report)> {
    let (root, mut ids) = (document.root_element(), HashSet::new());
    let own = root.descendants().filter(|node| node.tag_name().namespace() == root.tag_name().namespace());
    for node in own.filter(|node| node.attribute("id").is_some_and(|id| !ids.insert(id))) {
        report.add(Code::InvalidSyntax, span_of(node, "id"), "an earlier element has this `id`");
    }
    let filled: Vec<Node> = children(root, "process").filter(|it| parts(*it).next().is_some()).collect();
    if filled.is_empty() {
        report.add(Code::InvalidSyntax, span(root), "this file has no `process` with anything in it");
    }
    let size = |process: Node| process.descendants().filter(|it| it.is_element() && is_flow_element(*it)).count();
    if let Some(process) = filled.iter().find(|process| size(**process) > MAX_ELEMENTS) {
        report.add(
            Code::LimitExceeded,
            span(*process),
            format!("a process has at most {MAX_ELEMENTS} elements and flows"),
        );
        return Vec::new();
    }
    filled.into_iter().map(diagram).collect()
}

fn is_flow_element(node: Node) -> bool {
    node.parent_element().is_some_and(|it| ["process", "subProcess"].contains(&name(it))) && !is_only_drawn(node)
}

fn is_only_drawn(node: Node) -> bool {
    ONLY_DRAWN.split_whitespace().any(|it| it == name(node))
}

/// The children that mean something for a run.
fn parts<'a, 'i>(node: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(|&it| it.is_element() && !is_only_drawn(it))
}

fn diagram(process: Node) -> (Diagram, Report) {
    let mut report = Report::default();
    let mut diagram = Diagram {
        id: required(process, "id", &mut report).id,
        name: label(process),
        span: span(process),
        is_executable: process.attribute("isExecutable") == Some("true"),
        ..Diagram::default()
    };
    check_attributes(process, &mut report);
    let is_own = |it: Node| !xml::is_foreign(it) && !is_only_drawn(it);
    for node in process
        .descendants()
        .filter(|it| it.is_element() && xml::is_foreign(*it) && it.parent_element().is_some_and(is_own))
    {
        report.add(Code::InvalidSyntax, span(node), format!("this {} isn't in BPMN's namespace", ticked(name(node))));
    }
    scope(process, None, &mut diagram, &mut report);
    for (index, flow) in diagram.flows.iter().enumerate() {
        diagram.elements.get_mut(&flow.source.id).into_iter().for_each(|it| it.outgoing.push(index));
        diagram.elements.get_mut(&flow.target.id).into_iter().for_each(|it| it.incoming.push(index));
    }
    if structure::check(&diagram, &mut report) {
        joins::check(&diagram, &mut report);
    }
    (diagram, report)
}

fn scope(container: Node, parent: Option<&str>, diagram: &mut Diagram, report: &mut Report) {
    for node in parts(container).filter(|it| !name(*it).ends_with("LoopCharacteristics")) {
        if name(node) == "sequenceFlow" {
            diagram.flows.push(flow(node, report));
            continue;
        }
        let element = Element { parent: parent.map(str::to_owned), ..element(node, report) };
        let (id, kind, is_link) = (element.id.clone(), element.kind, element.is(Trigger::Link));
        if diagram.elements.contains_key(&id) {
            continue;
        }
        diagram.elements.insert(id.clone(), element);
        match kind {
            Kind::Subprocess | Kind::EventSubprocess => scope(node, Some(&id), diagram, report),
            Kind::Throw if is_link => diagram.flows.extend(link(node, container, report)),
            _ => {}
        }
    }
}

fn element(node: Node, report: &mut Report) -> Element {
    let definition = parts(node).find(|it| name(*it).ends_with("EventDefinition"));
    let (id, name_of_it) = (node.attribute("id").unwrap_or_default().to_owned(), label(node));
    let plain = Element { id, span: span_of(node, "id"), name: name_of_it, interrupts: true, ..Element::default() };
    let Some((kind, trigger)) = kind(node, definition) else {
        refuse(definition.unwrap_or(node), report);
        return plain;
    };
    required(node, "id", report);
    let message = definition.unwrap_or(node).attribute("messageRef").and_then(|id| at_top(node, id));
    [node].into_iter().chain(definition).chain(message).for_each(|it| check_attributes(it, report));
    let rounds = child(node, "multiInstanceLoopCharacteristics").filter(|_| kind.is_activity());
    let is_content = |it: Node| name(node) == "subProcess" && !name(it).ends_with("LoopCharacteristics");
    let associations = node.children().filter(|it| name(*it).ends_with("putAssociation")).flat_map(|it| it.children());
    let mappings = associations.filter(|it| ["assignment", "transformation"].contains(&name(*it)));
    let others = parts(node).filter(|&it| Some(it) != definition && Some(it) != rounds && !is_content(it));
    others.chain(mappings).for_each(|it| refuse(it, report));
    Element {
        kind,
        trigger,
        attached_to: (kind == Kind::Boundary).then(|| required(node, "attachedToRef", report)),
        interrupts: ["cancelActivity", "isInterrupting"].iter().all(|it| node.attribute(*it) != Some("false")),
        error_code: definition.and_then(|it| error_code(it, report)),
        timer: definition.filter(|_| trigger == Some(Trigger::Timer)).and_then(|it| timer(it, report)),
        called: node
            .attribute("calledElement")
            .filter(|it| kind == Kind::Call && !it.is_empty())
            .map(|_| required(node, "calledElement", report)),
        rounds: rounds.map(|it| read_rounds(it, report)),
        default_flow: node.has_attribute("default").then(|| required(node, "default", report)),
        ..plain
    }
}

fn kind(node: Node, definition: Option<Node>) -> Option<(Kind, Option<Trigger>)> {
    use Trigger::{Error, Escalation, Link, Message, Terminate, Timer};
    let called = node.attribute("calledElement").and_then(|id| at_top(node, id)).map(name);
    let (kind, triggers): (Kind, &[Option<Trigger>]) =
        match called.filter(|it| it.starts_with("global")).unwrap_or(name(node)) {
            "startEvent" => (Kind::Start, &[None, Some(Message), Some(Timer), Some(Error), Some(Escalation)]),
            "endEvent" => (Kind::End, &[None, Some(Message), Some(Error), Some(Escalation), Some(Terminate)]),
            "intermediateCatchEvent" => (Kind::Catch, &[Some(Message), Some(Timer), Some(Link)]),
            "intermediateThrowEvent" => (Kind::Throw, &[None, Some(Message), Some(Escalation), Some(Link)]),
            "boundaryEvent" => (Kind::Boundary, &[Some(Message), Some(Timer), Some(Error), Some(Escalation)]),
            "sendTask" => return Some((Kind::SendTask, Some(Message))),
            "receiveTask" => return Some((Kind::ReceiveTask, Some(Message))),
            "task" | "manualTask" | "globalTask" | "globalManualTask" => (Kind::Task, &[None]),
            "serviceTask" => (Kind::ServiceTask, &[None]),
            "businessRuleTask" | "globalBusinessRuleTask" => (Kind::RuleTask, &[None]),
            "userTask" | "globalUserTask" => (Kind::UserTask, &[None]),
            "subProcess" if node.attribute("triggeredByEvent") == Some("true") => (Kind::EventSubprocess, &[None]),
            "subProcess" => (Kind::Subprocess, &[None]),
            "callActivity" => (Kind::Call, &[None]),
            "exclusiveGateway" => (Kind::Exclusive, &[None]),
            "parallelGateway" => (Kind::Parallel, &[None]),
            "inclusiveGateway" => (Kind::Inclusive, &[None]),
            "eventBasedGateway" => (Kind::EventGateway, &[None]),
            _ => return None,
        };
    let trigger = match definition.map(|it| name(it).trim_end_matches("EventDefinition")) {
        None => None,
        Some("message") => Some(Message),
        Some("timer") => Some(Timer),
        Some("error") => Some(Error),
        Some("escalation") => Some(Escalation),
        Some("terminate") => Some(Terminate),
        Some("link") => Some(Link),
        Some(_) => return None,
    };
    triggers.contains(&trigger).then_some((kind, trigger))
}

fn label(node: Node) -> String {
    node.attribute("name").unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A reference may have the prefix of its file's own namespace.
fn unprefixed(reference: &str) -> &str {
    reference.rsplit(':').next().unwrap_or_default()
}

fn at_top<'a, 'i>(node: Node<'a, 'i>, id: &str) -> Option<Node<'a, 'i>> {
    node.document().root_element().children().find(|it| it.attribute("id") == Some(unprefixed(id)))
}

fn error_code(definition: Node, report: &mut Report) -> Option<String> {
    let kind = name(definition).trim_end_matches("EventDefinition");
    let attribute = Some(format!("{kind}Ref")).filter(|_| ["error", "escalation"].contains(&kind))?;
    let reference = definition.attribute(&*attribute)?;
    let error = at_top(definition, reference);
    if error.is_none() {
        report.add(
            Code::BrokenBinding,
            span_of(definition, &attribute),
            format!("there is no `{kind}` {}", ticked(reference)),
        );
    }
    error?.attribute(&*format!("{kind}Code")).filter(|code| !code.is_empty()).map(str::to_owned)
}

fn timer(definition: Node, report: &mut Report) -> Option<(TimerKind, Formula)> {
    let kinds = [("timeDate", TimerKind::Date), ("timeDuration", TimerKind::Duration), ("timeCycle", TimerKind::Cycle)];
    let given = kinds.into_iter().flat_map(|(tag, kind)| children(definition, tag).map(move |it| (kind, it)));
    let [(kind, node)] = given.filter(|(_, it)| !xml::text(*it).is_empty()).collect::<Vec<_>>()[..] else {
        let message = "a timer needs one `timeDuration`, `timeDate` or `timeCycle`";
        report
            .add(Code::InvalidSyntax, span(definition), message)
            .help("write `<timeDuration>PT2H</timeDuration>` in it");
        return None;
    };
    let text = xml::text(node);
    if text.starts_with('=') {
        return Some((kind, formula(node, report)));
    }
    let span = xml::span_of_text(node);
    if let Err(error) = next_tick(kind, &text, Timestamp::UNIX_EPOCH) {
        report.add(Code::InvalidSyntax, span, error.to_string()).help("an expression starts with `=`");
    }
    Some((kind, Formula { text, names: Vec::new(), span, expression: None }))
}

fn read_rounds(node: Node, report: &mut Report) -> Rounds {
    check_attributes(node, report);
    let [count, until] = ["loopCardinality", "completionCondition"].map(|tag| child(node, tag));
    parts(node).filter(|&it| ![count, until].contains(&Some(it))).for_each(|it| refuse(it, report));
    let [count, until] = [count, until].map(|it| filled_formula(it, report));
    Rounds { sequential: node.attribute("isSequential") == Some("true"), count, until }
}

/// Modellers leave an empty one behind.
fn filled_formula(node: Option<Node>, report: &mut Report) -> Option<Formula> {
    node.filter(|it| !["", "="].contains(&xml::text(*it).as_str())).map(|it| formula(it, report))
}

fn formula(node: Node, report: &mut Report) -> Formula {
    let expression = xml::expression(node, feel::expression, report).map(|(expression, _)| expression);
    let names = expression.iter().flat_map(|it| it.names()).map(str::to_owned).collect();
    Formula { text: xml::text(node), names, span: xml::span_of_text(node), expression }
}

fn flow(node: Node, report: &mut Report) -> Flow {
    check_attributes(node, report);
    let condition = child(node, "conditionExpression");
    parts(node).filter(|&part| Some(part) != condition).for_each(|part| refuse(part, report));
    Flow {
        id: required(node, "id", report).id,
        span: span_of(node, "id"),
        source: required(node, "sourceRef", report),
        target: required(node, "targetRef", report),
        condition: filled_formula(condition, report),
    }
}

/// A link is a flow that isn't drawn, to the catch event of the same name.
fn link(throw: Node, container: Node, report: &mut Report) -> Option<Flow> {
    let name_of = |event: Node| {
        child(event, "linkEventDefinition")
            .map(|it| Some(label(it)).filter(|it| !it.is_empty()).unwrap_or(label(event)))
    };
    let catches: Vec<Node> =
        children(container, "intermediateCatchEvent").filter(|it| name_of(*it) == name_of(throw)).collect();
    let [catch] = catches[..] else {
        let message = format!("exactly one event beside this must catch the link {}", ticked(&name_of(throw)?));
        report.add(Code::BrokenBinding, span(throw), message);
        return None;
    };
    let (source, target) = (required(throw, "id", report), required(catch, "id", report));
    Some(Flow { id: format!("{} link", source.id), span: source.span, source, target, condition: None })
}

fn required(node: Node, attribute: &str, report: &mut Report) -> Reference {
    let value = node.attribute(attribute).unwrap_or_default();
    if value.is_empty() {
        report.add(Code::InvalidSyntax, span(node), format!("this `{}` has no `{attribute}`", name(node)));
    }
    let id = if ["attachedToRef", "calledElement"].contains(&attribute) { unprefixed(value) } else { value };
    Reference { id: id.to_owned(), span: span_of(node, attribute) }
}

fn check_attributes(node: Node, report: &mut Report) {
    for (attribute, plain) in PLAIN.iter().filter(|(key, plain)| node.attribute(*key).is_some_and(|it| it != *plain)) {
        report.add(Code::Unsupported, span_of(node, attribute), format!("Ultra runs only `{attribute}=\"{plain}\"`"));
    }
    extensions::check(node, report);
}

fn refuse(node: Node, report: &mut Report) {
    let help = match name(node) {
        "complexGateway" => "use an `inclusiveGateway`",
        "standardLoopCharacteristics" => "draw a loop with a gateway",
        "transaction" | "adHocSubProcess" => "use a plain `subProcess`",
        "signalEventDefinition" => "send a message",
        other if other.ends_with("Event") || other.ends_with("EventDefinition") => {
            "docs/app-model.md lists the events that Ultra runs; each has at most one definition"
        }
        other => extensions::replacement(other),
    };
    let parent = node.parent_element().map(name).filter(|parent| *parent != "process");
    let place = parent.map(|parent| format!(" in this {}", ticked(parent))).unwrap_or_default();
    report.add(Code::Unsupported, span(node), format!("Ultra can't run the {}{place}", ticked(name(node)))).help(help);
}
