//! Selectors that are typed on the command line.

use anyhow::{Context, Result, bail};

use crate::compiler::selector::{self, Purpose};
use crate::engine::{Status, Value};
use crate::plan::Selector;
use crate::project::Job;
use crate::runner::StoredOutcomes;
use crate::text::Diagnostic;

/// What a selector gives for a stored run, and the warnings about that.
pub fn select(stored: &StoredOutcomes, text: &str) -> Result<(Value, Vec<String>)> {
    let job = stored.journal.job()?;
    let (selector, doubts) = checked_selector(&job, "--select", text, Purpose::Value)?;
    let mut warnings: Vec<String> = doubts.iter().map(|it| format!("`--select`: {}", it.in_one_line())).collect();
    let aggregate = stored.replay(&job)?;
    if aggregate.execution_status != Status::Finished {
        warnings.push(format!("run {} is {}, so results may be missing", aggregate.run_id, aggregate.execution_status));
    }
    Ok((aggregate.select(&selector, &job.args), warnings))
}

/// Fails on the checker's errors, and gives its warnings.
pub(super) fn checked_selector(
    job: &Job,
    option: &str,
    text: &str,
    purpose: Purpose,
) -> Result<(Selector, Vec<Diagnostic>)> {
    let (selector, diagnostics) = selector::compile(&job.plan, text, purpose);
    if let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        bail!("invalid `{option}`: {}", error.in_one_line());
    }
    let selector = selector.with_context(|| format!("invalid `{option}`"))?;
    job.args.select(&selector, false, || format!("`{option}`"))?;
    Ok((selector, diagnostics))
}
