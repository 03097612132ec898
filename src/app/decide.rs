//! Evaluates decisions and conditions: one for `ultra app decide`, or any number for the host.

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::dmn::{self, Table};
use super::feel::{self, Context, Value};
use super::{check, findings, xml};
use crate::text::words::{self, ticked};
use crate::text::{Checked, Report, Source};

pub struct Decision(Table);

#[derive(Deserialize)]
struct Question {
    condition: Option<String>,
    #[serde(default)]
    dmn: String,
    #[serde(default)]
    decision: String,
    inputs: Context,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Answer {
    Value(Value),
    Error(String),
}

impl Decision {
    /// Gives the decision too, unless there are errors among the diagnostics.
    pub fn read(path: &Path, id: &str) -> Result<(Checked, Option<Self>)> {
        let mut payload = check::read_payload(path).with_context(|| format!("can't read {}", path.display()))?;
        let table = table(&payload.source, id, &mut payload.report)?;
        Ok((findings(payload), table.map(Self)))
    }

    /// The outer error is about the inputs' text, and the inner one about their values. The result is JSON.
    pub fn evaluate(&self, inputs: &Source, warn: fn(&str)) -> Result<Result<String>> {
        let given: Context = serde_json::from_str(&inputs.text).context("the inputs must be one JSON object")?;
        for input in self.0.inputs.iter().filter(|input| !given.contains_key(&input.name.value)) {
            warn(&format!("the input `{}` has no value, so it is null", *input.name));
        }
        Ok(self.0.evaluate(&given, false).map(|value| value.to_string()))
    }
}

fn table(source: &Source, id: &str, report: &mut Report) -> Result<Option<Table>> {
    let Some(document) = xml::parse(source, "DMN", report) else { return Ok(None) };
    let decisions = || xml::children(document.root_element(), "decision");
    match dmn::find(&document, id).or_else(|ids| decisions().find(|it| it.attribute("name") == Some(id)).ok_or(ids)) {
        Ok(decision) => Ok(dmn::table(decision, report)),
        Err(ids) if ids.is_empty() => bail!("{} has no decision", source.name),
        Err(ids) => bail!("{} has no decision {}, only {}", source.name, ticked(id), words::list(ids, "and")),
    }
}

/// One JSON line in and one out, until the input ends. Each question has its file's text, since an instance keeps the
/// tables that it started with.
pub fn answer_host(questions: impl BufRead, mut out: impl Write) -> Result<()> {
    let mut tables: HashMap<(String, String), Table> = HashMap::new();
    for line in questions.lines() {
        let answer =
            answer(&line?, &mut tables).map_or_else(|error| Answer::Error(format!("{error:#}")), Answer::Value);
        writeln!(out, "{}", serde_json::to_string(&answer)?)?;
        out.flush()?;
    }
    Ok(())
}

fn answer(line: &str, tables: &mut HashMap<(String, String), Table>) -> Result<Value> {
    let Question { condition, dmn, decision, inputs } = serde_json::from_str(line)?;
    if let Some(condition) = condition {
        return Ok(feel::condition(&condition)?.evaluate(&inputs));
    }
    let key = (dmn, decision);
    if !tables.contains_key(&key) {
        let mut report = Report::default();
        let read = table(&Source::new("the DMN file", &key.0), &key.1, &mut report)?;
        tables.insert(key.clone(), read.ok_or_else(|| anyhow!(report.into_sorted().remove(0).in_one_line()))?);
    }
    tables[&key].evaluate(&inputs, true)
}
