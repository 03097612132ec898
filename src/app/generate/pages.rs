//! What the templates of pages, components and shapes are told.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::app::feel::Temporal;
use crate::app::graph::Node;
use crate::app::model::{Field, variables};

const LONGEST_ON_ONE_LINE: f64 = 200.0;

pub fn page(page: Node) -> Value {
    let parts = page.ordered("ifml:contains", "ifml:order");
    let title = page.one("ifml:title");
    json!({
        "name": page.local(),
        "path": page.one("ifml:path").text(),
        "title": if title.exists() { title.text() } else { page.label() },
        "components": parts.iter().copied().map(component).collect::<Value>(),
        "landmark": page.one("ifml:isLandmark").is_true(),
        "default": page.one("ifml:isDefault").is_true(),
        "served": page.is_served(),
        "invent": own_keys(page),
    })
}

/// A key that a form shares with a view belongs to the page, as a chat's does. Any other is new with each submit.
fn own_keys(page: Node<'_>) -> BTreeSet<&str> {
    let parts = page.all("ifml:contains");
    let shown: BTreeSet<&str> = parts.iter().flat_map(|part| variables(source(*part))).collect();
    let submitted: BTreeSet<&str> =
        parts.iter().flat_map(|part| variables(part.submission().template().text())).collect();
    &shown & &submitted
}

pub fn shape(shape: Node) -> Value {
    json!({"name": shape.local(), "label": shape.label(), "fields": shape.fields().into_iter().map(field).collect::<Value>()})
}

pub fn swap(event: Node<'_>) -> &str {
    Some(event.subject("ifml:source").one("ifml:swap").local()).filter(|swap| !swap.is_empty()).unwrap_or("Replace")
}

fn source(view: Node<'_>) -> &str {
    view.sources().first().map_or("", |operation| operation.template().text())
}

fn component(node: Node) -> Value {
    let (is_form, channel) = (node.is_a("ifml:Form"), node.one("seam:subscribesTo"));
    let stream = variables(channel.template().text()).first().map(|variable| {
        let event = Some(channel.one("comm:eventName").text()).filter(|name| !name.is_empty()).unwrap_or("delta");
        json!({"path": channel.template().text(), "variable": variable, "event": event})
    });
    json!({
        "name": node.local(),
        "label": node.label(),
        "form": is_form.then(|| form(node)),
        "shape": node.one("seam:reads").local(),
        "source": source(node),
        "variables": variables(source(node)),
        "newest_first": node.one("ultra:firstOfEachKey").is_true() || node.subjects("ifml:target").iter().any(|flow| flow.one("ifml:swap").is("ifml:Prepend")),
        "stream": stream,
        "links": node.all("ifml:hasEvent").into_iter().filter(|_| !is_form).map(|it| link(node, it)).collect::<Value>(),
    })
}

fn form(form: Node) -> Value {
    let (event, path) = (form.one("ifml:hasEvent"), form.submission().template().text());
    json!({
        "path": path,
        "variables": variables(path),
        "task": form.subject("seam:completedOn").exists(),
        "target": event.subject("ifml:source").one("ifml:target").local(),
        "swap": swap(event),
        "button": if event.has("rdfs:label") { event.label() } else { "Submit" },
        "fields": form.asked_fields().into_iter().map(field).collect::<Value>(),
    })
}

/// An item's link, to a page or to a view that it fills. Each variable takes a field of the item, or else its key.
fn link(view: Node, event: Node) -> Value {
    let target = event.subject("ifml:source").one("ifml:target");
    // The page's form must follow its view to the other key.
    let page = target.subject("ifml:contains");
    let target = if variables(source(target)).iter().any(|it| own_keys(page).contains(it)) { page } else { target };
    let is_page = target.is_a("ifml:ViewContainer");
    let filled = if is_page { target.all("ifml:contains") } else { vec![target] };
    let properties: BTreeMap<&str, Node> =
        filled.into_iter().flat_map(Node::sources).flat_map(Node::mappings).collect();
    let path = if is_page { target.one("ifml:path").text() } else { source(target) };
    let query = properties.keys().filter(|it| !variables(path).contains(it)).map(|it| format!("{it}={{{it}}}"));
    let url = format!("{path}?{}", query.collect::<Vec<_>>().join("&")).trim_end_matches('?').to_owned();
    let fill = |variable: &str| {
        let field = properties.get(variable).and_then(|property| view.one("seam:reads").field_at(*property));
        json!({"variable": variable, "field": field.map_or("", |field| field.name)})
    };
    json!({
        "label": event.label(),
        "target": if is_page { "" } else { target.local() },
        "path": url,
        "fills": variables(&url).into_iter().map(fill).collect::<Value>(),
    })
}

fn field(field: Field) -> Value {
    let is_long = field.rule.one("sh:maxLength").number().is_some_and(|length| length > LONGEST_ON_ONE_LINE);
    json!({
        "name": field.name,
        "datatype": field.datatype(),
        "options": field.options(),
        "default": field.rule.one("sh:defaultValue").text(),
        "required": field.is_required(),
        "long": is_long && field.datatype() == "string",
        "reserved": field.is_reserved(),
        // Bounds with no zone are local time, so the value must be too.
        "zoned": field.datatype() == "dateTime" && !field.bounds().any(|it| Temporal::parse(it.1.text()).is_some_and(|it| it.is_local())),
    })
}
