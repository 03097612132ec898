//! `ultra app`: a web application from a model graph, with workflows among its service tasks.
//!
//! What has an engine is interpreted, by the Python host in `host`. Only what has none is generated. Nothing but
//! `interface` imports this folder.

pub mod answers;
mod bpmn;
mod check;
pub mod decide;
mod dmn;
mod feel;
pub mod generate;
mod graph;
pub mod instances;
mod model;
mod python;
pub mod serve;
pub mod starters;
mod xml;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result, bail, ensure};
use include_dir::{Dir, File};

use self::check::Payload;
use self::generate::Generated;
use self::graph::Graph;
pub use self::python::version as python_version;
use crate::compiler::{self, Context};
use crate::system::{files, hash};
use crate::text::{Checked, Diagnostic, Report, words};

/// An app that has passed every check.
pub struct App {
    pub folder: PathBuf,
    /// Of the graph's facts. BPMN, DMN and specs don't count, so that editing one needs no new output.
    pub hash: String,
    graph: Graph,
    triples: String,
    /// The text of each file that the graph names, by its IRI.
    payloads: BTreeMap<String, String>,
}

/// `path` is an app's folder or its graph. Gives what was found in each file, and the app if that is no error.
pub fn load(path: &Path, context: &Context) -> Result<(Vec<Checked>, Option<App>)> {
    let file = graph_file(path)?;
    let (source, folder) = (files::read_source(&file)?, file.parent().unwrap_or(Path::new("")));
    let mut report = Report::default();
    let mut graph = graph::read(&source.text, &mut report);
    graph.iter_mut().for_each(check::imply_classes);
    let named = graph.as_ref().map(|graph| check::check(graph, folder, context, &mut report)).unwrap_or_default();
    let payloads = named.iter().map(|(iri, payload)| (iri.clone(), payload.source.text.clone())).collect();
    let all = [Payload { source: Rc::new(source), report }].into_iter().chain(named.into_iter().map(|it| it.1));
    let checked: Vec<Checked> = all.map(findings).collect();
    let is_sound = !checked.iter().flat_map(|file| &file.diagnostics).any(Diagnostic::is_error);
    let app = graph.filter(|_| is_sound).map(|graph| {
        let triples = graph.canonical_triples();
        App { folder: folder.to_owned(), hash: hash(&triples), graph, triples, payloads }
    });
    Ok((checked, app))
}

/// Checks what a BPMN or DMN file shows by itself. Gives `None` for any other path.
pub fn check_alone(path: &Path) -> Result<Option<Checked>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if path.is_dir() || name.ends_with(".trig") || !path.exists() {
        return Ok(None);
    }
    let is_diagram = name.ends_with(".bpmn") || name.ends_with(".bpmn20.xml");
    ensure!(
        is_diagram || name.trim_end_matches(".xml").ends_with(".dmn"),
        "{} is no .trig, .bpmn or .dmn file",
        path.display()
    );
    let mut payload = check::read_payload(path).with_context(|| format!("can't read {}", path.display()))?;
    match xml::parse(&payload.source, if is_diagram { "BPMN" } else { "DMN" }, &mut payload.report) {
        Some(document) if is_diagram => {
            // Beside one that is to run, the other pools are only drawn.
            let processes = bpmn::read(&document, &mut payload.report);
            let is_marked = processes.iter().any(|(diagram, _)| diagram.is_executable);
            let to_run = processes.into_iter().filter(|(diagram, _)| diagram.is_executable || !is_marked);
            payload.report.extend(to_run.flat_map(|(_, report)| report.into_sorted()).collect());
        }
        Some(document) => dmn::read_all(&document, &mut payload.report),
        None => {}
    }
    Ok(Some(findings(payload)))
}

impl App {
    /// The tier or the model of each completion and each workflow's phase, or `None` where it names none.
    pub fn models(&self, context: &Context) -> Vec<Option<String>> {
        let of_completion = |it: graph::Node| it.all("ultra:model").first().map(|model| model.text().to_owned());
        let specs = self
            .graph
            .every("ultra:Workflow")
            .into_iter()
            .filter_map(|it| self.payloads.get(it.one("ultra:spec").text()));
        let phases = specs.filter_map(|spec| compiler::analyse(spec, context).plan("")).flat_map(|plan| plan.phases);
        self.graph
            .every("comm:LLMCompletion")
            .into_iter()
            .map(of_completion)
            .chain(phases.map(|it| it.step.model))
            .collect()
    }

    pub fn generate(&self) -> Result<Generated> {
        generate::generate(&self.graph, &self.hash)
    }
}

/// Two checks may come upon the same mistake, as when two tasks use one decision.
fn findings(Payload { source, report }: Payload) -> Checked {
    let mut diagnostics = report.into_sorted();
    diagnostics.sort_by(|a, b| (a.span.start, &a.message).cmp(&(b.span.start, &b.message)));
    diagnostics.dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
    Checked { source: Rc::into_inner(source).expect("the checks have ended"), diagnostics }
}

fn graph_file(path: &Path) -> Result<PathBuf> {
    if path.is_file() {
        return Ok(path.to_owned());
    }
    let entries = fs::read_dir(path).with_context(|| format!("can't read {}", path.display()))?;
    let names = entries.flatten().flat_map(|entry| entry.file_name().into_string());
    let mut names: Vec<String> = names.filter(|name| name.ends_with(".trig") && !name.starts_with('.')).collect();
    names.sort();
    match &names[..] {
        [only] => Ok(path.strip_prefix(".").unwrap_or(path).join(only)),
        [] => bail!("{} has no .trig file; `ultra app new DIR` writes a starter", path.display()),
        _ => bail!("{} has {}; name one", path.display(), words::list(names.iter().map(String::as_str), "and")),
    }
}

fn embedded_files(folder: &'static Dir) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(embedded_files)).collect()
}
