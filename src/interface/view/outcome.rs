//! How a run ended: each failure with its cause and what to do, the totals, and the command that continues it.

use std::time::Duration;

use console::{Style, style};
use indexmap::IndexSet;

use super::terminal::one_line;
use super::{causes, figures};
use crate::engine::{Aggregate, Failure, FailureCode, Status};
use crate::project::{Caps, RunOptions};
use crate::runner::branch_of;
use crate::text::words::{self, count};

const MAX_CAUSES: usize = 20;

/// `output` has the options of this invocation that aren't stored, for the command that continues it.
pub fn render(
    aggregate: &Aggregate,
    options: &RunOptions,
    is_on_cluster: bool,
    time: Duration,
    output: &str,
) -> String {
    let mut text = failures(aggregate);
    let colour = match aggregate.execution_status {
        Status::Finished => Style::new().green(),
        Status::Incomplete => Style::new().yellow(),
        Status::Aborted | Status::Dead => Style::new().red(),
        Status::Running => Style::new().cyan(),
    };
    let (ok, dropped) = aggregate.phases.iter().fold((0, 0), |sum, phase| (sum.0 + phase.ok, sum.1 + phase.dropped));
    let dropped = dropped - aggregate.failures().filter(|failure| failure.is_pending()).count();
    let dropped = if dropped > 0 { format!(", {dropped} dropped") } else { String::new() };
    text += &format!(
        "\n{} after {}: {} done{dropped}; {}\n",
        colour.bold().for_stderr().apply_to(aggregate.execution_status),
        figures::time(time),
        count(ok, "step"),
        figures::usage(aggregate.usage, aggregate.cost),
    );
    if let Some(uncharged) = aggregate.uncharged_cost() {
        text += &format!(
            "{} of the cost is a list price, which your subscription doesn't charge.\n",
            figures::cost(Some(uncharged))
        );
    }
    let saved: f64 = aggregate.spending.iter().filter_map(|spent| options.prices.saved_by_cache(spent)).sum();
    if saved >= 0.0001 {
        text += &format!("The provider's cache saved {}.\n", figures::cost(Some(saved)));
    }
    text.extend(
        aggregate
            .items_left_out()
            .map(|items| format!("`{}` left out {}.\n", options.thinning(), count(items, "item"))),
    );
    text += &changes(aggregate, options, is_on_cluster);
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
    text.extend(continuation(aggregate, options).map(|command| format!("To go on: {command}{output}\n")));
    text
}

fn changes(aggregate: &Aggregate, options: &RunOptions, is_on_cluster: bool) -> String {
    let (id, all, mut text) = (&aggregate.run_id, &aggregate.changes, String::new());
    let list = |names: Vec<&str>| one_line(&words::list(names, "and"));
    if !all.is_empty() {
        text +=
            &format!("Changed {}: {}\n", count(all.len(), "file"), list(all.iter().map(|file| &*file.path).collect()));
        let undo = if is_on_cluster { format!("diff {id} | git apply -R") } else { format!("undo {id}") };
        text += &format!("To see how: ultra diff {id}\nTo take it back: ultra {undo}\n");
        text.extend(options.commit.then(|| format!("The commits are on the branch {}.\n", branch_of(id))));
    }
    let dropped: IndexSet<&str> = aggregate.failures().filter(|it| !it.is_pending()).map(|it| &*it.agent_id).collect();
    let left: Vec<_> = all.iter().filter(|file| file.agents.iter().any(|agent| dropped.contains(&**agent))).collect();
    let agents: IndexSet<&str> =
        left.iter().flat_map(|file| &file.agents).map(String::as_str).filter(|it| dropped.contains(it)).collect();
    match (agents.first(), dropped.first()) {
        (Some(first), _) => {
            let (agents, files) =
                (list(agents.iter().copied().collect()), list(left.iter().map(|file| &*file.path).collect()));
            text += &format!(
                "Left behind by {agents}, with no result: changes to {files}. To take one's back: ultra undo {id} '{first}'\n"
            );
        }
        (None, Some(first)) if options.isolates() => {
            text += &format!(
                "The changes of dropped steps were left out. To see what one tried: ultra diff {id} '{first}'\n"
            )
        }
        _ => {}
    }
    text
}

fn continuation(aggregate: &Aggregate, options: &RunOptions) -> Option<String> {
    let mut command = format!("ultra resume {}", one_line(&aggregate.run_id));
    match aggregate.execution_status {
        Status::Finished | Status::Running => return None,
        Status::Incomplete if aggregate.drops_only_in(&options.allow_dropped) => return None,
        Status::Incomplete if aggregate.failures().all(|failure| failure.code == FailureCode::Auth) => {}
        Status::Incomplete => command += " --retry-dropped",
        Status::Aborted | Status::Dead => {}
    }
    let reason = aggregate.abort_reason.as_deref().unwrap_or_default();
    let would_recur = |failure: &Failure| failure.code == FailureCode::Session && advice(failure).is_some();
    if aggregate.execution_status == Status::Incomplete && aggregate.failures().all(would_recur) {
        command = format!("mend the cause or choose another `--model`, and then {command}");
    }
    if reason.ends_with("` restores that") {
        command = format!("that `ultra undo`, and then {command}");
    }
    let is_named = |script: &str| reason.contains(&format!("command `{script}` can't be started"));
    if let Some((phase, _)) = options.verify.iter().find(|(_, script)| is_named(script)) {
        command += &format!(" --verify '{phase}=COMMAND'");
    }
    // A limit that was reached would stop it again at once, so twice as much is offered.
    // Replies that broke off count toward it, and aren't in the usage.
    let has_reached = |limit: &str| reason.starts_with(&format!("the run has reached {limit}"));
    let (tokens, cost) = (aggregate.usage.total(), aggregate.cost.unwrap_or(0.0));
    if let Some(limit) = options.max_tokens.filter(|limit| tokens >= limit.get() || has_reached("`--max-tokens")) {
        command += &format!(" --max-tokens {}", tokens.max(limit.get()).saturating_mul(2));
    }
    if let Some(limit) = options.max_cost.filter(|limit| cost + 1e-12 >= *limit || has_reached("`--max-cost")) {
        command += &format!(" --max-cost {:.2}", (cost.max(limit) * 200.0).ceil() / 100.0);
    }
    let Caps { tokens: token_cap, cost: cost_cap } = options.caps_of_settings;
    let is_at_cap = token_cap.is_some_and(|cap| tokens >= cap) || cost_cap.is_some_and(|cap| cost + 1e-12 >= cap);
    if is_at_cap || has_reached("the setting") {
        command = format!("raise the setting, and then {command}");
    }
    // Its reason names the way on, and a resume would only buy one more reply.
    (!reason.starts_with("the server counts no tokens")).then_some(command)
}

/// Steps that failed for the same cause share an entry.
fn failures(aggregate: &Aggregate) -> String {
    let (causes, mut text) = (causes::groups(aggregate), String::new());
    for alike in causes.iter().take(MAX_CAUSES) {
        let (Failure { code, message, .. }, agents) = (alike[0], alike.iter().map(|it| it.agent_id.as_str()));
        let heading = style(format!("dropped[{code}]")).red().bold().for_stderr();
        text += &format!("\n{heading} {}\n", words::list(agents, "and"));
        if alike[0].item.is_some() {
            let subjects: IndexSet<String> = alike.iter().map(|it| subject(it)).collect();
            text += &format!("  for {}\n", one_line(&words::list(subjects.iter().map(String::as_str), "and")));
        }
        text += &format!("  {}\n", one_line(message));
        text.extend(advice(alike[0]).map(|advice| format!("  {} {advice}\n", style("help:").cyan().for_stderr())));
    }
    if let Some(more) = causes.len().checked_sub(MAX_CAUSES).filter(|&more| more > 0) {
        text += &format!("\n… and {}, in `phaseFailures` of the stored results\n", count(more, "more cause"));
    }
    text
}

/// The step's summary, or else its item. A step without a summary has its phase's id for one.
fn subject(failure: &Failure) -> String {
    let has_summary = failure.agent_id.rsplit_once('#').is_none_or(|(phase, _)| phase != failure.task);
    let item = failure.item.as_ref().filter(|_| !has_summary);
    item.map_or_else(|| failure.task.clone(), |item| item.as_str().map_or_else(|| item.to_json(), str::to_owned))
}

fn advice(Failure { code, message, .. }: &Failure) -> Option<&'static str> {
    let says_it_all =
        ["Pi was lost", "its worker was lost", "the agent is blocked"].iter().any(|it| message.starts_with(it))
            || ["the check `", "conflict with others"].iter().any(|it| message.contains(it));
    if says_it_all {
        return None;
    }
    Some(match code {
        FailureCode::Auth => "check the provider's key or the agent's sign-in, and the account's balance and quota",
        FailureCode::Transport => "check that the server is up; if it fails only now and then, raise `requestRetries`",
        FailureCode::Schema => "say in the prompt what the schema asks for, loosen the schema, or use a stronger model",
        FailureCode::MissingOutput => "use a model that can call tools, or raise `maxRetries`",
        FailureCode::Session => "the same request would fail again; mend its cause, or use another model",
        FailureCode::Builder => "mend the builder's step; the phases after it can't start without it",
        FailureCode::Aborted => return None,
    })
}
