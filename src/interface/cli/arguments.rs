//! A run's arguments, from `--args` and the command line's tokens.

use std::path::Path;

use anyhow::{Context, Result, bail};
use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::interface::view::terminal;
use crate::plan::{Plan, Selector, Source as Selected};
use crate::runtime::files;
use crate::text::Source;
use crate::text::words::{self, count, ticked};

pub(super) fn collect(plan: &Plan, file: Option<&Path>, tokens: &[String]) -> Result<Map<String, Value>> {
    let mut values = file.map(|path| object(&files::read_source(path)?)).transpose()?.unwrap_or_default();
    match (plan.params.as_deref(), tokens) {
        (_, []) => {}
        (Some([]), _) => bail!("{} takes no arguments", ticked(&plan.name)),
        (Some(params), _) => values.extend(by_position(params, tokens)),
        (None, [token]) if token.trim_start().starts_with('{') => {
            values.extend(object(&Source::new("<argument>", token)).context("the argument isn't a JSON object")?);
        }
        (None, _) => bail!(
            "{} has no `params`, so it takes one JSON object, such as '{{\"{}\": \"text\"}}', or `--args FILE`; it got {}",
            ticked(&plan.name),
            names_read(plan).first().unwrap_or(&"NAME"),
            count(tokens.len(), "word"),
        ),
    }
    warn_of_mismatches(plan, &values);
    Ok(values)
}

fn object(source: &Source) -> Result<Map<String, Value>> {
    match files::parse_json(source)? {
        Value::Object(values) => Ok(values),
        _ => bail!("{} must hold one JSON object, from each argument's name to its value", source.name),
    }
}

/// The last parameter takes the rest.
fn by_position(params: &[String], tokens: &[String]) -> impl Iterator<Item = (String, Value)> {
    let (first, rest) = tokens.split_at(tokens.len().min(params.len() - 1));
    let values = first.iter().cloned().chain((!rest.is_empty()).then(|| rest.join(" ")));
    params.iter().cloned().zip(values.map(Value::from))
}

fn warn_of_mismatches(plan: &Plan, values: &Map<String, Value>) {
    let in_prompts = plan.phases.iter().flat_map(|phase| phase.step.prompt.tokens()).filter_map(argument_of);
    let expected: IndexSet<&str> = plan.params.iter().flatten().map(String::as_str).chain(in_prompts).collect();
    for param in expected.iter().filter(|param| !values.contains_key(**param)) {
        terminal::warn(&format!("the argument {} has no value, so it is empty", ticked(param)));
    }
    // An unread argument is harmless, unless it was meant for one that is now missing.
    let (given, missing): (Vec<&str>, Vec<&str>) =
        names_read(plan).iter().partition(|name| values.contains_key(**name));
    for name in values.keys().filter(|name| !given.contains(&name.as_str())) {
        if let Some(meant) = words::closest(name, missing.iter().copied()) {
            terminal::warn(&format!("nothing reads the argument {}; did you mean `{}`?", ticked(name), meant.name));
        }
    }
}

fn names_read(plan: &Plan) -> Vec<&str> {
    let selectors = plan.phases.iter().flat_map(|phase| phase.selectors()).chain([&plan.result]).chain(&plan.report);
    selectors.filter_map(argument_of).collect::<IndexSet<&str>>().into_iter().collect()
}

fn argument_of(selector: &Selector) -> Option<&str> {
    if let Selected::Arg(name) = &selector.source { Some(name) } else { None }
}
