//! A run's arguments: from `--args`, then the command line's tokens, then `--arg`, `--lines` and `--files`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::Encoding;
use indexmap::{IndexMap, IndexSet};
use serde_json::Map;

use crate::engine::{Args, Value};
use crate::plan::{Plan, Selector, Source as Selected, is_name};
use crate::project::inputs::{self, Reader};
use crate::system::{files, keys};
use crate::text::Source;
use crate::text::words::{self, count, ticked};

#[derive(Default, clap::Args)]
pub struct Arguments {
    /// Values for the workflow's `params`, in order. Without `params`, one JSON object
    #[arg(value_name = "TOKEN", allow_negative_numbers = true)]
    pub tokens: Vec<String>,
    /// A file with the arguments as one JSON object. Any FILE may be -
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    args: Option<PathBuf>,
    /// One argument: text, or with @ a file. Tables, workbooks (FILE#SHEET), JSON and documents are read by their extension
    #[arg(long, value_name = "NAME=TEXT|NAME=@FILE", value_parser = named, help_heading = "Inputs")]
    arg: Vec<(String, String)>,
    /// One argument: an array of the file's lines
    #[arg(long, value_name = "NAME=FILE", value_parser = named, help_heading = "Inputs")]
    lines: Vec<(String, String)>,
    /// One argument: the path and the text of each file that the pattern matches. It may be given several times
    #[arg(long, value_name = "NAME=GLOB", value_parser = named, help_heading = "Inputs")]
    files: Vec<(String, String)>,
    /// Split the documents of --files into pieces of at most about this many tokens
    #[arg(long, value_name = "TOKENS", requires = "files", help_heading = "Inputs")]
    chunk: Option<NonZeroUsize>,
    /// The encoding of the input files that aren't Unicode, such as windows-1252 or shift_jis
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = "Inputs")]
    encoding: Option<&'static Encoding>,
    /// From a program, in place of `args`.
    #[arg(skip)]
    values: Option<Map<String, serde_json::Value>>,
}

fn named(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| is_name(name));
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected a name and `=`, as in rows=@table.csv or, for --files, 'docs=*.pdf'")
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    known(label)
        .or_else(|| known(&label.replace('-', "")))
        .ok_or("expected a name such as windows-1252, macintosh or shift_jis")
}

/// `@@` stands for one `@`.
fn file_in(value: &str) -> Option<&Path> {
    value.strip_prefix('@').filter(|rest| !rest.starts_with('@')).map(Path::new)
}

impl Arguments {
    pub fn of(values: Option<Map<String, serde_json::Value>>) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let lines = self.lines.iter().map(|(_, path)| Path::new(path.strip_prefix('@').unwrap_or(path)));
        let values = self.arg.iter().filter_map(|(_, value)| Some(inputs::without_sheet(file_in(value)?).0));
        self.args.as_deref().into_iter().chain(values).chain(lines)
    }

    /// The first argument that a file was to fill, and that is empty.
    pub fn empty_file<'a>(&'a self, plan: &'a Plan, args: &Args) -> Option<&'a str> {
        let from_files = self.arg.iter().filter(|(_, value)| file_in(value).is_some()).chain(&self.lines);
        let is_blank = |value: Value| value.as_str().map_or(!value.runs_phase(), |text| text.trim().is_empty());
        let fanned_out = plan.phases.iter().filter_map(|phase| argument_of(phase.over_selector()?));
        let is_given = |name: &&str| (self.args.is_some() || self.values.is_some()) && args.0.contains_key(*name);
        let nulls = missing(plan, &Args::default()).filter(|name| args.get(name) == Value::Null);
        from_files
            .map(|(name, _)| name.as_str())
            .chain(fanned_out.chain(nulls).filter(is_given))
            .find(|name| is_blank(args.get(name)))
    }

    /// The reader is left with the images, and the files that patterns matched.
    pub fn collect(&self, plan: &Plan, mut warn: impl FnMut(String)) -> Result<(Args, Reader)> {
        let from_file = self.args.as_ref().map(|path| object(&files::read_source(path)?)).transpose()?;
        let mut whole = from_file.or_else(|| self.values.clone()).unwrap_or_default();
        whole.extend(self.of_tokens(plan)?);
        let mut values: IndexMap<String, Value> =
            whole.into_iter().map(|(name, value)| (name, Value::from(&value))).collect();

        let mut patterns: IndexMap<&String, Vec<&str>> = IndexMap::new();
        for (name, pattern) in &self.files {
            patterns.entry(name).or_default().push(pattern.strip_prefix('@').unwrap_or(pattern));
        }
        let mut seen = IndexSet::new();
        for name in self.arg.iter().chain(&self.lines).map(|(name, _)| name).chain(patterns.keys().copied()) {
            ensure!(seen.insert(name.as_str()), "the argument `{name}` is given twice");
        }
        let mut reader =
            Reader { encoding: self.encoding, chunk: self.chunk.map(NonZeroUsize::get), ..Reader::default() };
        for (name, text) in &self.arg {
            let literal = || Ok(text.strip_prefix('@').unwrap_or(text).into());
            values.insert(name.clone(), file_in(text).map_or_else(literal, |path| reader.value(path))?);
        }
        for (name, path) in &self.lines {
            values.insert(name.clone(), reader.lines(Path::new(path.strip_prefix('@').unwrap_or(path)))?);
        }
        for (name, patterns) in &patterns {
            values.insert((*name).clone(), reader.documents(patterns)?);
        }
        for note in reader.notes.drain(..) {
            warn(note);
        }
        let has_key = keys::detector();
        for (name, value) in &mut values {
            if value.has_text(&has_key) {
                *value = Value::from(&files::parse_input_line(&keys::redact(value.to_json()))?);
                warn(format!("the argument `{name}` holds a key, which is hidden"));
            }
        }
        let args = Args(values);
        warn_of_mismatches(plan, &args, &seen, warn);
        Ok((args, reader))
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
            (None, [first, ..]) if !self.files.is_empty() => {
                bail!(
                    "{} stands alone; put the pattern of `--files` in quotes, so that the shell leaves it",
                    ticked(first)
                )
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

/// The arguments that `params` declares or a prompt shows, and that have no value.
pub(super) fn missing<'a>(plan: &'a Plan, args: &Args) -> impl Iterator<Item = &'a str> + use<'a> {
    let in_prompts = plan.phases.iter().flat_map(|phase| phase.step.prompt.tokens()).filter_map(argument_of);
    let expected: IndexSet<&str> = plan.params.iter().flatten().map(String::as_str).chain(in_prompts).collect();
    expected.into_iter().filter(|name| !args.0.contains_key(*name)).collect::<Vec<_>>().into_iter()
}

/// A file of arguments may serve several workflows, so an unread one counts only if it looks like a missing one.
fn warn_of_mismatches(plan: &Plan, args: &Args, given_singly: &IndexSet<&str>, mut warn: impl FnMut(String)) {
    let values = &args.0;
    for param in missing(plan, args) {
        warn(format!("the argument {} has no value, so it is empty", ticked(param)));
    }
    // A command that failed at the start of a pipe leaves this.
    for name in given_singly.iter().filter(|name| !values[**name].runs_phase()) {
        warn(format!("the argument `{name}` is empty"));
    }
    let read: IndexSet<&str> = plan.selectors().filter_map(argument_of).collect();
    for name in values.keys().filter(|name| !read.contains(name.as_str())) {
        let meant = words::closest(name, read.iter().copied().filter(|it| !values.contains_key(*it)));
        if meant.is_some() || given_singly.contains(name.as_str()) {
            let hint = meant.map(|meant| format!("; {}", meant.question())).unwrap_or_default();
            warn(format!("nothing reads the argument {}{hint}", ticked(name)));
        }
    }
}

fn argument_of(selector: &Selector) -> Option<&str> {
    if let Selected::Arg(name) = &selector.source { Some(name) } else { None }
}
