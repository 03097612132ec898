//! Runs the operator's commands on a result. The result and the item reach them only as data.

use std::io::{Seek, Write};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::engine::eval::prompt;
use crate::project::Verification;
use crate::workspace::shell::{self, End};
use crate::workspace::{OutputLog, Workspace};

/// A test runner's summary comes last.
const SHOWN_BYTES: usize = 8000;
/// Linux takes no longer variable.
const MAX_ITEM_BYTES: usize = 130_000;

/// Gives why the result is rejected, if it is. An error means that no result could pass.
pub async fn rejection(
    Verification { commands, limit }: &Verification,
    result: &Value,
    workspace: &mut Workspace,
) -> Result<Option<String>> {
    for script in commands {
        let (mut command, mut log) = (shell::bash(script), OutputLog::default());
        let mut input = tempfile::tempfile().context("can't store a result for `--verify`")?;
        writeln!(input, "{result}").and_then(|()| input.rewind())?;
        command.stdin(input).env_remove("ULTRA_ITEM");
        match workspace.item.as_ref() {
            Some(item) if item.len() <= MAX_ITEM_BYTES && !item.contains('\0') => drop(command.env("ULTRA_ITEM", item)),
            Some(_) if script.contains("ULTRA_ITEM") => {
                bail!("an item is too long for ULTRA_ITEM, or has a NUL character")
            }
            _ => {}
        }
        let end = shell::run(command, *limit, &mut log, workspace).await?;
        let Some(problem) = end.problem(*limit) else { continue };
        let (output, _) = log.tail();
        let output = output[output.ceil_char_boundary(output.len().saturating_sub(SHOWN_BYTES))..].trim_end();
        // Those are the shell's codes for a program that can't be run or found.
        if matches!(end, End::Exited(status) if matches!(status.code(), Some(126 | 127))) {
            let why = output.lines().last().unwrap_or(&problem);
            bail!(
                "the verify command `{script}` can't be started: {why}; install it, or resume with another `--verify`"
            );
        }
        let shown = if output.is_empty() {
            ", with no output".to_owned()
        } else {
            format!(". The end of its output:\n{output}")
        };
        return Ok(Some(prompt::plain(&format!("the check `{script}` {problem}{shown}"))));
    }
    Ok(None)
}
