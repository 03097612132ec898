//! Parsed tokens, with phase names resolved.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::PhaseId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Text(String),
    Token(Selector),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    pub source: Source,
    /// Applied left to right.
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// `args.NAME`
    Arg(String),
    /// `item`
    Item,
    /// `PHASE.results`
    Results(PhaseId),
    /// `PHASE.results[].FIELD`
    Project(PhaseId, String),
    /// `PHASE.results[].FIELD[]`
    Flatten(PhaseId, String),
    /// `PHASE.failures`
    Failures(PhaseId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Filter {
    /// `where FIELD`
    Truthy(String),
    /// `where FIELD == "VALUE"`
    Equals(String, String),
    /// `groupBy FIELD`
    GroupBy(String),
}

impl Template {
    pub fn tokens(&self) -> impl Iterator<Item = &Selector> {
        self.0.iter().filter_map(|part| match part {
            Part::Token(selector) => Some(selector),
            Part::Text(_) => None,
        })
    }
}

impl Selector {
    pub fn phase(&self) -> Option<PhaseId> {
        match self.source {
            Source::Arg(_) | Source::Item => None,
            Source::Results(id) | Source::Project(id, _) | Source::Flatten(id, _) | Source::Failures(id) => Some(id),
        }
    }

    /// A group isn't certain before the last record is, so such a selector can't be streamed.
    pub fn groups(&self) -> bool {
        self.filters.iter().any(|filter| matches!(filter, Filter::GroupBy(_)))
    }

    pub fn spell<'a>(&self, name_of: impl Fn(PhaseId) -> &'a str) -> String {
        let mut text = match &self.source {
            Source::Arg(name) => format!("{{args.{name}"),
            Source::Item => "{item".to_owned(),
            Source::Results(phase) => format!("{{{}.results", name_of(*phase)),
            Source::Project(phase, field) => format!("{{{}.results[].{field}", name_of(*phase)),
            Source::Flatten(phase, field) => format!("{{{}.results[].{field}[]", name_of(*phase)),
            Source::Failures(phase) => format!("{{{}.failures", name_of(*phase)),
        };
        for filter in &self.filters {
            let _ = match filter {
                Filter::Truthy(field) => write!(text, " | where {field}"),
                Filter::Equals(field, value) => write!(text, " | where {field} == {}", serde_json::json!(value)),
                Filter::GroupBy(field) => write!(text, " | groupBy {field}"),
            };
        }
        text + "}"
    }
}

/// Whether a token can name this argument or field.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'))
}

pub fn is_phase_id(text: &str) -> bool {
    is_name(text) && !text.contains('-') && text != "args"
}
