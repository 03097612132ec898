//! The tools that change nothing. Each is a command of the command line.

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::Server;
use super::tools::Read;
use crate::engine::envelope;
use crate::interface::agents::delegate::ultra;
use crate::interface::agents::requests::Workflow;
use crate::interface::view::terminal::WARNING;

const MAX_RUNS: usize = 20;
const PAGE_BYTES: usize = envelope::MAX_BYTES - 1024;

impl Server {
    pub(super) async fn guide(&self) -> Result<String> {
        Ok(output(ultra("guide", "")?.args(&self.config_options)).await?.0)
    }

    pub(super) async fn check(&self, workflow: Workflow) -> Result<String> {
        let (spec, input) = workflow.for_command()?;
        let (found, _) = output(ultra("check", &input)?.args(&self.config_options).args(["--", spec])).await?;
        Ok(if found.trim().is_empty() { "No mistakes found.".to_owned() } else { first_page(&found) })
    }

    pub(super) async fn plan(&self, workflow: Workflow) -> Result<String> {
        let ((spec, input), model) = (workflow.for_command()?, self.model.iter().map(|it| format!("--model={it}")));
        let (plan, warnings) =
            output(ultra("plan", &input)?.args(&self.config_options).args(model).args(["--", spec])).await?;
        Ok(first_page(&(plan + &warnings)))
    }

    pub(super) async fn list(&self) -> Result<String> {
        let runs: Vec<Value> = serde_json::from_str(&output(ultra("runs", "")?.arg("--format=json")).await?.0)?;
        let is_here = |run: &Value| run["workingFolder"].as_str() == self.delegate.folders.working.to_str();
        let is_usable = |run: &Value| run["runId"].as_str().is_some_and(|id| self.delegate.find(id).is_ok());
        Ok(runs.into_iter().filter(is_here).filter(is_usable).take(MAX_RUNS).collect::<Value>().to_string())
    }

    pub(super) async fn read(&self, Read { run_id, select, agent, offset }: Read) -> Result<Vec<String>> {
        ensure!(select.is_none() || agent.is_none(), "give `select` or `agent`, not both");
        let (run_id, mut command) = (self.delegate.find(&run_id)?.id, ultra("show", "")?);
        command.arg("--format=jsonl").args(select.iter().map(|it| format!("--select={it}")));
        let (all, notes) = output(command.args(["--", &run_id]).args(agent)).await?;
        ensure!(offset.is_none_or(|it| it < all.len().max(1)), "the offset is past the end, which is at {}", all.len());
        let start = all.floor_char_boundary(offset.unwrap_or(0));
        let text = page(&all[start..]);
        let end = start + text.len();
        let more =
            (end < all.len()).then(|| format!("This ends at {end} of {} bytes. Go on with offset {end}.", all.len()));
        let warnings = notes.lines().filter(|line| line.starts_with(WARNING)).take(3).map(str::to_owned);
        let text = if all.is_empty() { "There is nothing: the selection is empty." } else { text };
        Ok([text.to_owned()].into_iter().chain(more).chain(warnings).collect())
    }
}

/// Standard output and standard error. If the command fails, the error has both.
async fn output(command: &mut Command) -> Result<(String, String)> {
    let output = command.kill_on_drop(true).output().await?;
    let [printed, said] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    ensure!(output.status.success(), "{}", first_page((printed + &said).trim()));
    Ok((printed, said))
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
