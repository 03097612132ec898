//! A run's arguments: from `--args`, then the command line's tokens, then `--arg` and `--lines`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::Map;

use crate::engine::{Args, Value};
use crate::interface::view::terminal;
use crate::plan::{Plan, Selector, Source as Selected, is_name};
use crate::runtime::{files, inputs};
use crate::text::Source;
use crate::text::words::{self, count, ticked};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Values for the workflow's `params`, in order. Without `params`, one JSON object
    #[arg(value_name = "TOKEN", allow_negative_numbers = true)]
    tokens: Vec<String>,
    /// A file with the arguments as one JSON object. Any FILE may be -
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    args: Option<PathBuf>,
    /// One argument: text, or with @ a file. JSON, JSON Lines, CSV and TSV are read by their extension
    #[arg(long, value_name = "NAME=TEXT|NAME=@FILE", value_parser = named, help_heading = "Inputs")]
    arg: Vec<(String, String)>,
    /// One argument: an array of the file's lines
    #[arg(long, value_name = "NAME=FILE", value_parser = named, help_heading = "Inputs")]
    lines: Vec<(String, String)>,
}

fn named(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| is_name(name));
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected a name and `=`, as in rows=@table.csv")
}

/// `@@` stands for one `@`.
fn file_in(value: &str) -> Option<&Path> {
    value.strip_prefix('@').filter(|rest| !rest.starts_with('@')).map(Path::new)
}

impl Arguments {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let lines = self.lines.iter().map(|(_, path)| Path::new(path));
        self.args.as_deref().into_iter().chain(self.arg.iter().filter_map(|(_, value)| file_in(value))).chain(lines)
    }

    pub fn collect(&self, plan: &Plan) -> Result<Args> {
        let mut whole =
            self.args.as_ref().map(|path| object(&files::read_source(path)?)).transpose()?.unwrap_or_default();
        whole.extend(self.of_tokens(plan)?);
        let mut values: IndexMap<String, Value> =
            whole.into_iter().map(|(name, value)| (name, Value::from(&value))).collect();

        let mut seen = IndexSet::new();
        if let Some((name, _)) = self.arg.iter().chain(&self.lines).find(|(name, _)| !seen.insert(name.as_str())) {
            bail!("the argument `{name}` is given twice");
        }
        for (name, text) in &self.arg {
            let literal = || Ok(text.strip_prefix('@').unwrap_or(text).into());
            values.insert(name.clone(), file_in(text).map_or_else(literal, |path| inputs::read(path, terminal::warn))?);
        }
        for (name, path) in &self.lines {
            values.insert(name.clone(), inputs::lines(Path::new(path.strip_prefix('@').unwrap_or(path)))?);
        }
        warn_of_mismatches(plan, &values, &seen);
        Ok(Args(values))
    }

    fn of_tokens(&self, plan: &Plan) -> Result<Map<String, serde_json::Value>> {
        match (plan.params.as_deref(), &self.tokens[..]) {
            (_, []) => Ok(Map::new()),
            (Some(params), tokens) => {
                ensure!(!params.is_empty(), "{} takes no arguments", ticked(&plan.name));
                // The last parameter takes the rest.
                let (first, rest) = tokens.split_at(tokens.len().min(params.len() - 1));
                let values = first.iter().cloned().chain((!rest.is_empty()).then(|| rest.join(" ")));
                Ok(params.iter().cloned().zip(values.map(Into::into)).collect())
            }
            (None, [token]) if token.trim_start().starts_with('{') => {
                object(&Source::new("<argument>", token)).context("can't read the argument as a JSON object")
            }
            (None, tokens) => bail!(
                "{} has no `params`, so it takes one JSON object, or `--arg {}=TEXT`; it got {}",
                ticked(&plan.name),
                plan.selectors().find_map(argument_of).unwrap_or("NAME"),
                count(tokens.len(), "word"),
            ),
        }
    }
}

pub(super) fn object(source: &Source) -> Result<Map<String, serde_json::Value>> {
    match files::parse_input(source)? {
        serde_json::Value::Object(values) => Ok(values),
        _ => bail!("{} must hold one JSON object, from names to values", source.name),
    }
}

/// A file of arguments may serve several workflows, so an unread one counts only if it looks like a missing one.
fn warn_of_mismatches(plan: &Plan, values: &IndexMap<String, Value>, given_singly: &IndexSet<&str>) {
    let in_prompts = plan.phases.iter().flat_map(|phase| phase.step.prompt.tokens()).filter_map(argument_of);
    let expected: IndexSet<&str> = plan.params.iter().flatten().map(String::as_str).chain(in_prompts).collect();
    for param in expected.iter().filter(|param| !values.contains_key(**param)) {
        terminal::warn(&format!("the argument {} has no value, so it is empty", ticked(param)));
    }
    // A command that failed at the start of a pipe leaves this.
    for name in given_singly.iter().filter(|name| !values[**name].runs_phase()) {
        terminal::warn(&format!("the argument `{name}` is empty"));
    }
    let read: IndexSet<&str> = plan.selectors().filter_map(argument_of).collect();
    for name in values.keys().filter(|name| !read.contains(name.as_str())) {
        let meant = words::closest(name, read.iter().copied().filter(|it| !values.contains_key(*it)));
        if meant.is_some() || given_singly.contains(name.as_str()) {
            let hint = meant.map(|meant| format!("; {}", meant.question())).unwrap_or_default();
            terminal::warn(&format!("nothing reads the argument {}{hint}", ticked(name)));
        }
    }
}

fn argument_of(selector: &Selector) -> Option<&str> {
    if let Selected::Arg(name) = &selector.source { Some(name) } else { None }
}
