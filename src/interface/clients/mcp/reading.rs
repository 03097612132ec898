//! The tools that change nothing.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::server::Server;
use super::tools::Read;
use crate::interface::clients::guide;
use crate::interface::clients::requests::Workflow;
use crate::interface::clients::session::{MAX_ANSWER_BYTES, report};
use crate::interface::view::{diagnostics, picture, runs, table};
use crate::plan::draw;
use crate::runner::StoredOutcomes;
use crate::service;

const MAX_RUNS: usize = 20;
const PAGE_BYTES: usize = MAX_ANSWER_BYTES - 1024;

impl Server {
    pub(super) async fn guide(&self) -> Result<String> {
        let (folders, settings) = self.session.settings()?;
        guide::whole(&folders, &settings).await
    }

    pub(super) fn check(&self, workflow: &Workflow) -> Result<String> {
        let (folders, settings) = self.session.settings()?;
        let checked = workflow.resolve()?.read(&folders)?.check(&settings.for_checker())?;
        let found = first_page(&diagnostics::plain(&checked));
        ensure!(!checked.diagnostics.iter().any(|diagnostic| diagnostic.is_error()), found);
        Ok(if found.is_empty() { "No mistakes found.".to_owned() } else { found })
    }

    pub(super) fn plan(&self, workflow: &Workflow) -> Result<String> {
        let (folders, settings) = self.session.settings()?;
        let loaded = workflow.resolve()?.load(&folders, &settings);
        let loaded = loaded.map_err(|refusal| anyhow!(first_page(&diagnostics::plain_refusal(&refusal))))?;
        let (picture, warnings) = picture::of(&loaded, self.session.options.model.clone(), &settings)?;
        let diagnostics = loaded.checked.as_ref().map(diagnostics::plain).unwrap_or_default();
        Ok(first_page(&(draw::text(&picture, None) + &report(&diagnostics, settings.warnings.iter().chain(&warnings)))))
    }

    pub(super) fn list(&self) -> Result<String> {
        Ok(self.session.runs()?.take(MAX_RUNS).map(|run| runs::record(&run)).collect::<Value>().to_string())
    }

    pub(super) fn read(&self, Read { run_id, select, agent, offset }: Read) -> Result<Vec<String>> {
        let stored = StoredOutcomes::inspect(self.session.find(&run_id)?)?;
        let (all, warnings) = match (select, agent) {
            (Some(_), Some(_)) => bail!("give `select` or `agent`, not both"),
            (None, Some(agent)) => {
                (table::json_lines(&stored.journal.transcript(stored.overview.find(&agent)?, 0)?), Vec::new())
            }
            (Some(selector), None) => {
                let (value, warnings) = service::select(&stored, &selector)?;
                (table::json_lines(value.as_list()), warnings)
            }
            (None, None) => {
                let aggregate = stored.replay(&stored.journal.job()?)?;
                (
                    table::json_lines(aggregate.report.as_ref().unwrap_or(&aggregate.result).as_list()),
                    aggregate.warnings,
                )
            }
        };
        ensure!(offset.is_none_or(|it| it < all.len().max(1)), "the offset is past the end, which is at {}", all.len());
        let start = all.floor_char_boundary(offset.unwrap_or(0));
        let text = page(&all[start..]);
        let end = start + text.len();
        let more =
            (end < all.len()).then(|| format!("This ends at {end} of {} bytes. Go on with offset {end}.", all.len()));
        let warnings = warnings.iter().take(3).map(|warning| format!("warning: {warning}"));
        let text = if all.is_empty() { "There is nothing: the selection is empty." } else { text };
        Ok([text.to_owned()].into_iter().chain(more).chain(warnings).collect())
    }
}

/// It ends with a whole line, unless one line is longer than a page.
fn page(text: &str) -> &str {
    let most = &text[..text.floor_char_boundary(PAGE_BYTES)];
    most.rfind('\n').filter(|_| most.len() < text.len()).map_or(most, |end| &most[..=end])
}

fn first_page(text: &str) -> String {
    let page = page(text);
    format!("{page}{}", if page.len() < text.len() { "… (the rest is left out)" } else { "" })
}
