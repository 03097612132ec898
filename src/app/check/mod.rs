//! All that the host takes for granted. Each check reports what it finds, and passes over what another has reported.

mod calls;
mod checker;
mod conditions;
mod conflicts;
mod data_flow;
mod decisions;
mod deployment;
mod elements;
mod pages;
mod process;
mod processes;
mod routes;
mod shapes;
mod terms;
mod types;
mod vocabulary;
mod workflows;

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

pub use checker::{Payload, read_payload};
pub use terms::imply_classes;

use self::checker::Checker;
use super::graph::Graph;
use crate::compiler::Context;
use crate::text::Report;

/// Gives the files that the graph names, by their IRIs.
pub fn check(graph: &Graph, folder: &Path, context: &Context, report: &mut Report) -> Vec<(String, Payload)> {
    let mut checker = Checker { graph, folder, context, report, payloads: IndexMap::new(), tables: HashMap::new() };
    checker.terms();
    checker.shapes();
    checker.decisions();
    checker.processes();
    checker.calls();
    checker.routes();
    checker.pages();
    checker.deployment();
    checker.payloads.into_iter().filter_map(|(iri, payload)| Some((iri.to_owned(), payload?))).collect()
}
