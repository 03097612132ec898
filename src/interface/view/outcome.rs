//! How a run ended: each failure with its cause and what to do, the totals, and the command that continues it.

use std::time::Duration;

use console::{Style, style};
use indexmap::IndexMap;

use super::figures;
use super::terminal::{self, one_line};
use crate::engine::{Aggregate, FailureCode, Status};
use crate::runtime::store::RunOptions;
use crate::text::words::{self, count};

const MAX_CAUSES: usize = 20;

pub fn render(aggregate: &Aggregate, options: &RunOptions, time: Duration) -> String {
    let mut text = failures(aggregate);
    let colour = match aggregate.execution_status {
        Status::Finished => Style::new().green(),
        Status::Incomplete => Style::new().yellow(),
        Status::Aborted | Status::Dead => Style::new().red(),
        Status::Running => Style::new().cyan(),
    };
    let (ok, dropped) = aggregate.phases.iter().fold((0, 0), |sum, phase| (sum.0 + phase.ok, sum.1 + phase.dropped));
    let dropped = if dropped > 0 { format!(", {dropped} dropped") } else { String::new() };
    text += &format!(
        "\n{} after {}: {} done{dropped}; {}\n",
        colour.bold().for_stderr().apply_to(aggregate.execution_status),
        figures::time(time),
        count(ok, "step"),
        figures::usage(aggregate.usage, aggregate.cost),
    );
    text.extend(aggregate.items_left_out().map(|items| format!("`--limit` left out {}.\n", count(items, "item"))));
    if let Some(reason) = &aggregate.abort_reason {
        text += &format!("Reason: {}\n", one_line(reason));
    }
    if !aggregate.full_output_path.is_empty() && ![Status::Running, Status::Dead].contains(&aggregate.execution_status)
    {
        text += &format!(
            "{}\n",
            style(format!("All results: {}", one_line(&aggregate.full_output_path))).dim().for_stderr()
        );
    }
    text.extend(continuation(aggregate, options).map(|command| format!("To go on: {command}\n")));
    text
}

pub fn warn_if_unfinished(aggregate: &Aggregate) {
    if aggregate.execution_status != Status::Finished {
        terminal::warn(&format!(
            "run {} is {}, so results may be missing",
            aggregate.run_id, aggregate.execution_status
        ));
    }
}

fn continuation(aggregate: &Aggregate, options: &RunOptions) -> Option<String> {
    let mut command = format!("ultra resume {}", one_line(&aggregate.run_id));
    match aggregate.execution_status {
        Status::Finished | Status::Running => return None,
        Status::Incomplete if aggregate.drops_only_in(&options.allow_dropped) => return None,
        Status::Incomplete => command += " --retry-dropped",
        Status::Aborted | Status::Dead => {}
    }
    // A limit that was reached would stop it again at once, so twice what was used is offered.
    let (tokens, cost) = (aggregate.usage.total(), aggregate.cost.unwrap_or(0.0));
    if options.max_tokens.is_some_and(|limit| tokens >= limit) {
        command += &format!(" --max-tokens {}", tokens.saturating_mul(2));
    }
    if options.max_cost.is_some_and(|limit| cost + 1e-12 >= limit) {
        command += &format!(" --max-cost {:.2}", (cost * 200.0).ceil() / 100.0);
    }
    Some(command)
}

/// Steps that failed for the same cause share an entry.
fn failures(aggregate: &Aggregate) -> String {
    let mut causes: IndexMap<(FailureCode, &str), Vec<&str>> = IndexMap::new();
    for failure in aggregate.failures() {
        causes.entry((failure.code, &failure.message)).or_default().push(&failure.agent_id);
    }
    let mut text = String::new();
    for ((code, message), agents) in causes.iter().take(MAX_CAUSES) {
        let heading = style(format!("dropped[{code}]")).red().bold().for_stderr();
        text += &format!("\n{heading} {}\n  {}\n", words::list(agents.iter().copied(), "and"), one_line(message));
        text.extend(
            advice(*code)
                .filter(|_| !["Pi was lost", "its worker was lost"].iter().any(|it| message.starts_with(it)))
                .map(|advice| format!("  {} {advice}\n", style("help:").cyan().for_stderr())),
        );
    }
    if let Some(more) = causes.len().checked_sub(MAX_CAUSES).filter(|&more| more > 0) {
        text += &format!("\n… and {}, in `phaseFailures` of the stored results\n", count(more, "more cause"));
    }
    text
}

fn advice(code: FailureCode) -> Option<&'static str> {
    Some(match code {
        FailureCode::Auth => "check the provider's key, and the account's balance and quota",
        FailureCode::Transport => {
            "check that the server is up; if it is only busy, lower `--concurrency` or raise `requestRetries`"
        }
        FailureCode::Schema => "say in the prompt what the schema asks for, loosen the schema, or use a stronger model",
        FailureCode::MissingOutput => "use a model that can call tools, or raise `maxRetries`",
        FailureCode::Session => "the same request would fail again; change the step's input, its model or the set-up",
        FailureCode::Builder => "mend the builder's step; the phases after it can't start without it",
        FailureCode::Aborted => return None,
    })
}
