//! What modellers add to a file. What only decorates is passed over. What would change a run belongs in the graph.

use roxmltree::Node;

use crate::app::xml::{self, children, name, span};
use crate::text::words::ticked;
use crate::text::{Code, Report};

/// Parts of the namespaces of tools and vocabularies that only draw.
const DRAWING: [&str; 6] =
    ["camunda.org/schema/modeler", "bpmn.io/schema", "omg.org/spec", "signavio", "yaoqiang", "boc-group"];
const DECORATING: [&str; 9] = [
    "userTask",
    "properties",
    "graphStyle",
    "versionTag",
    "taskSchedule",
    "priorityDefinition",
    "diagramRelationId",
    "historyTimeToLive",
    "isStartableInTasklist",
];

pub(super) fn check(node: Node, report: &mut Report) {
    for attribute in node.attributes().filter(|it| xml::is_vendors(it) || it.name() == "operationRef") {
        if !decorates(attribute.namespace(), attribute.name()) {
            xml::ignore(&attribute, report).help(replacement(attribute.name()));
        }
    }
    for extension in children(node, "extensionElements").flat_map(|it| it.children()).filter(Node::is_element) {
        if !decorates(extension.tag_name().namespace(), name(extension)) && !is_blank(extension) {
            let written = &extension.document().input_text()[span(extension).start..span(extension).end];
            let message = format!(
                "{} can change what this `{}` does, and Ultra takes that from the graph",
                ticked(written),
                name(node)
            );
            report
                .add(Code::Unsupported, span(extension), message)
                .help(format!("remove it; {}", replacement(name(extension))));
        }
    }
}

fn decorates(namespace: Option<&str>, name: &str) -> bool {
    let draws = namespace.is_some_and(|it| DRAWING.iter().any(|part| it.contains(part)) && !it.ends_with("/MODEL"));
    draws || DECORATING.contains(&name) || name.starts_with("modelerTemplate")
}

/// A modeller writes these before anything has been filled in.
fn is_blank(extension: Node) -> bool {
    let is_unset = |it: roxmltree::Attribute| it.value().is_empty() || it.name().starts_with("propagateAll");
    extension.attributes().all(is_unset)
        && extension.children().all(|it| it.text().is_some_and(|it| it.trim().is_empty()) && it.is_text())
}

/// By the name of a vendor's element or attribute, or of one of BPMN's own that wires a task.
pub(super) fn replacement(name: &str) -> &'static str {
    match name {
        "taskDefinition" | "taskHeaders" | "connector" | "topic" | "class" | "delegateExpression" | "operationRef" => {
            "`seam:invokes` names the operation that a task calls"
        }
        "ioMapping" | "inputOutput" | "in" | "out" | "assignment" | "transformation" => {
            "`seam:reads` and `seam:writes` carry a task's data"
        }
        "calledElement" => "`ultra:calls` names the process to call",
        "calledDecision" | "decisionRef" | "resultVariable" => "`seam:decidedBy` names the decision",
        "loopCharacteristics" | "collection" | "elementVariable" | "loopDataInputRef" | "inputDataItem" => {
            "`ultra:forEach` and `ultra:item` give the items of a multi-instance task"
        }
        "loopDataOutputRef" | "outputDataItem" => "after `ultra:forEach`, each field of the results is a list",
        "formDefinition" | "userTaskForm" | "formData" | "formKey" | "formRef" => {
            "`seam:completedOn` names a task's form"
        }
        "assignmentDefinition"
        | "assignee"
        | "candidateGroups"
        | "candidateUsers"
        | "potentialOwner"
        | "performer"
        | "humanPerformer" => "`seam:governedBy` names the roles that may do a task, and `ultra:assignee` the one user",
        "subscription" => {
            "`seam:subscribesTo` names a message's channel, and `proc:correlationKey` the key that it is matched by"
        }
        "script" | "scriptTask" => {
            "use a `serviceTask` that `seam:invokes` a handler, or one that is `seam:decidedBy` a decision"
        }
        "executionListeners" | "executionListener" | "taskListeners" | "taskListener" => {
            "draw a `serviceTask` that `seam:invokes` an operation"
        }
        _ => "the graph says what a task does",
    }
}
