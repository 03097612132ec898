//! What has no engine is generated: routes, pages and a compose file. The output depends on the graph's facts alone.

mod output;
mod pages;
mod services;

use std::collections::BTreeMap;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, context};
use serde_json::{Value, json};

pub use output::{FOLDER, Generated};

use super::graph::{Graph, Node};
use super::model::{Action, app_container};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/app/generate/templates");

/// What the host's own pages are made of. An app may replace each.
const OF_THE_HOST: [&str; 13] = [
    "_base.html",
    "_diagram.html",
    "_fragment.html",
    "_inbox.html",
    "_instance.html",
    "_instances.html",
    "_pager.html",
    "_problem.html",
    "_progress.html",
    "app.css",
    "app.js",
    "extra.css",
    "forms.js",
];

pub fn generate(graph: &Graph, hash: &str) -> Result<Generated> {
    let (app, pages) = (app_container(graph), graph.every("ifml:ViewContainer"));
    let pages: Vec<Value> = pages.into_iter().map(pages::page).collect();
    let mut routes: Vec<Value> = graph.every("hydra:Operation").into_iter().filter_map(route).collect();
    // A fixed segment is tried before a variable, since `{` sorts after letters and digits.
    routes.sort_by_key(|route| ["path", "method"].map(|key| route[key].as_str().map(str::to_owned)));
    let channels = graph.every("comm:Channel").into_iter().filter(|it| it.template().exists() && it.is_exposed());
    let common = json!({
        "hash": hash,
        "title": graph.every("arch:System").first().unwrap_or(&app).label(),
        "pages": pages,
        "inbox": !graph.every("proc:UserTask").is_empty(),
        "routes": routes,
        "channels": channels.map(|it| json!({"name": it.local(), "iri": it.text(), "path": it.template().text()})).collect::<Value>(),
        "services": services::all(graph, app),
    });

    let (environment, common, mut files) = (environment()?, minijinja::Value::from(Serde(common)), BTreeMap::new());
    let mut render = |path: String, template: &str, subject: &Value| {
        let subject = minijinja::Value::from(Serde(subject));
        let context =
            context! { shape => subject.clone(), page => subject.clone(), component => subject, ..common.clone() };
        environment.get_template(template)?.render(context).map(|text| drop(files.insert(path, text)))
    };
    for name in ["routes.py", "compose.yaml", "Dockerfile"] {
        render(name.to_owned(), name, &Value::Null)?;
    }
    for name in OF_THE_HOST {
        render(format!("templates/{name}"), name, &Value::Null)?;
    }
    for shape in graph.every("sh:NodeShape") {
        render(format!("templates/shapes/{}.html", shape.local()), "shape.html", &pages::shape(shape))?;
    }
    let path = |subject: &Value, suffix: &str| {
        format!("templates/{}{suffix}.html", subject["name"].as_str().unwrap_or_default())
    };
    for page in pages.iter().filter(|page| page["served"] == true) {
        render(path(page, ""), "page.html", page)?;
    }
    for component in pages.iter().flat_map(|page| page["components"].as_array()).flatten() {
        if component["form"].is_null() {
            render(path(component, ""), "list.html", component)?;
            render(path(component, "_item"), "item.html", component)?;
        } else {
            render(path(component, ""), "form.html", component)?;
        }
    }
    Ok(Generated(files))
}

fn route(operation: Node) -> Option<Value> {
    let (action, subject) = match operation.action()? {
        Action::Read => ("read", ""),
        Action::Complete(task) => ("complete", task.text()),
        Action::Start(process) => ("start", process.text()),
        Action::Send => ("send", ""),
        Action::Write => ("write", ""),
    };
    Some(json!({
        "name": operation.local(),
        "iri": operation.text(),
        "method": operation.one("hydra:method").text(),
        "path": operation.template().text(),
        "action": action,
        "subject": subject,
        "component": operation.one("seam:rendersComponent").local(),
        "item": action != "complete" && pages::swap(operation.subject("seam:submitsTo")) != "Replace",
    }))
}

/// The output is itself made of Jinja templates, so these have other delimiters.
fn environment() -> Result<Environment<'static>> {
    let (mut environment, mut syntax) = (Environment::new(), SyntaxConfig::builder());
    syntax.block_delimiters("<%", "%>").variable_delimiters("<<", ">>").comment_delimiters("<#", "#>");
    environment.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("html", html);
    environment.add_filter("py", |text: &str| json!(text).to_string());
    environment.set_loader(|name| Ok(TEMPLATES.get_file(format!("{name}.j2")).and_then(|it| it.contents_utf8())));
    Ok(environment)
}

/// Braces are escaped too, so that a label can't become a part of the template that it goes into.
fn html(text: &str) -> String {
    let escape = |it: char| if "&<>\"'{}".contains(it) { format!("&#{};", u32::from(it)) } else { it.to_string() };
    text.chars().map(escape).collect()
}
