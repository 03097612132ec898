//! Evaluates one decision, for `ultra app decide`.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;

use super::dmn::{self, Table};
use super::feel::Context;
use super::{check, findings, xml};
use crate::text::words::{self, ticked};
use crate::text::{Checked, Report, Source};

pub struct Decision(Table);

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
        for name in self.0.variables().into_iter().filter(|name| !given.contains_key(*name)) {
            warn(&format!("the input `{name}` has no value, so it is null"));
        }
        Ok(self.0.evaluate(&given, Timestamp::now(), false).map(|value| value.to_string()))
    }
}

pub(super) fn table(source: &Source, id: &str, report: &mut Report) -> Result<Option<Table>> {
    let Some(document) = xml::parse(source, "DMN", report) else { return Ok(None) };
    let decisions = || xml::children(document.root_element(), "decision");
    match dmn::find(&document, id).or_else(|ids| decisions().find(|it| it.attribute("name") == Some(id)).ok_or(ids)) {
        Ok(decision) => Ok(dmn::table(decision, report)),
        Err(ids) if ids.is_empty() => bail!("{} has no decision", source.name),
        Err(ids) => bail!("{} has no decision {}, only {}", source.name, ticked(id), words::list(ids, "and")),
    }
}
