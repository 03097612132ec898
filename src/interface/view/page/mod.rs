//! A run as one HTML page, which fetches nothing. It stays small by leaving out what it says that it leaves out.

mod details;
mod rows;
mod timeline;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::terminal::clean;
use super::{causes, figures, report};
use crate::engine::Spending;
use crate::plan::PhaseId;
use crate::plan::draw::{self, Picture};
use crate::service::Results;
use crate::text::words::{self, clip, count};

const SCRIPT: &str = include_str!("page.js");
const MAX_CAUSES: usize = 50;
const MAX_REPORT_CHARACTERS: usize = 20_000;

pub fn render(results: &Results) -> Result<String> {
    let Results { stored, job, aggregate } = results;
    let (overview, routes) = (&stored.overview, results.options().resolved_routes());
    let mut left_out = Vec::new();
    let (tables, charts) = rows::tables(results, &mut left_out);
    let transcripts = details::transcripts(stored, &mut left_out)?;
    let (diff, failures) = (details::diff(results, &mut left_out), failures(results, &mut left_out));
    let most = aggregate.cost.unwrap_or(0.0);
    let phase = |(id, phase): (PhaseId, &crate::plan::Phase)| {
        let (counts, items) = (&aggregate.phases[id.0], overview.phases[id.0].items.unwrap_or(0));
        let (usage, cost) = Spending::total(aggregate.spending.iter().filter(|spent| spent.phase == phase.id));
        let share = if most > 0.0 {
            cost.unwrap_or(0.0) / most
        } else {
            usage.total() as f64 / aggregate.usage.total().max(1) as f64
        };
        let thinned = aggregate.left_out.iter().find(|(name, _)| *name == phase.id).map_or(0, |(_, items)| *items);
        json!({
            "name": phase.id, "model": routes[id.0].to_string(), "ok": counts.ok, "dropped": counts.dropped,
            "reused": overview.steps(id).filter(|step| step.is_reused).count(),
            "not_run": thinned + items.saturating_sub(counts.ok + counts.dropped),
            "input": figures::tokens(usage.input_tokens), "cached": figures::tokens(usage.cache_read_tokens),
            "output": figures::tokens(usage.output_tokens), "cost": figures::cost(cost), "share": share * 100.0,
        })
    };
    let busy = Duration::from_millis(overview.busy_spans().iter().map(|span| span.end.abs_diff(span.start)).sum());
    let page = json!({
        "workflow": aggregate.workflow, "id": aggregate.run_id, "status": aggregate.execution_status,
        "reason": aggregate.abort_reason, "warnings": aggregate.warnings.iter().take(MAX_CAUSES).collect::<Vec<_>>(),
        "started": figures::timestamp(overview.started).get(..16).map(|it| it.replace('T', " ")), "time": figures::time(busy),
        "cost": figures::cost(aggregate.cost), "uncharged": aggregate.uncharged_cost().map(|it| figures::cost(Some(it))), "tokens": figures::tokens(aggregate.usage.total()),
        "picture": draw::svg(&Picture::new(&job.plan, &routes, &HashMap::new())).ok().map(|svg| BASE64_STANDARD.encode(svg)),
        "phases": job.plan.numbered_phases().map(phase).collect::<Value>(),
        "timeline": timeline::lanes(overview), "failures": failures, "charts": charts, "diff": diff,
        "report": prose(results, &mut left_out), "left_out": left_out,
    });
    // Nothing in a script's text can end it, once it has no `<`.
    let data = json!({"tables": tables, "transcripts": transcripts}).to_string().replace('<', "\\u003c");
    let (style, script_hash) = (include_str!("page.css"), BASE64_STANDARD.encode(Sha256::digest(SCRIPT)));
    let values = context!(run => Serde(page), data, style, script => SCRIPT, script_hash);
    Ok(Environment::new().render_named_str("page.html", include_str!("page.html"), values)?)
}

fn failures(results: &Results, left_out: &mut Vec<String>) -> Value {
    let groups = causes::groups(&results.aggregate);
    left_out.extend(
        groups.get(MAX_CAUSES).map(|_| format!("The {} rarest causes of failures.", groups.len() - MAX_CAUSES)),
    );
    let group = |alike: &Vec<&crate::engine::Failure>| {
        let agents = words::list(alike.iter().map(|it| it.agent_id.as_str()), "and").replace('`', "");
        json!({"code": alike[0].code, "steps": count(alike.len(), "step"), "message": clean(&clip(&alike[0].message, 1000)), "agents": agents})
    };
    groups.iter().take(MAX_CAUSES).map(group).collect()
}

/// The report, unless the rows have it.
fn prose(results: &Results, left_out: &mut Vec<String>) -> Option<String> {
    let plan = &results.job.plan;
    plan.report.as_ref().unwrap_or(&plan.result).phase().filter(|id| plan[*id].over.is_none())?;
    let text = console::strip_ansi_codes(&report::of_run(&results.aggregate)).into_owned();
    let shown = clip(&text, MAX_REPORT_CHARACTERS);
    left_out.extend((shown != text).then(|| "The end of the report. `ultra show RUN` has it.".to_owned()));
    Some(shown.into_owned())
}
