//! The bounded form of the aggregate, for a model's context.

use std::io;

use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::{Aggregate, Failure};

/// The envelope is one line, so the limit of 2,000 lines can't be reached.
const MAX_BYTES: usize = 50 * 1024;
const MAX_FAILURES: usize = 20;
const MAX_WARNINGS: usize = 10;
const MAX_TEXT_CHARACTERS: usize = 300;

pub fn of(aggregate: &Aggregate) -> Json {
    within(aggregate, MAX_BYTES)
}

pub fn within(aggregate: &Aggregate, most_bytes: usize) -> Json {
    let mut envelope = json!({
        "runId": aggregate.run_id,
        "workflow": clip(&aggregate.workflow),
        "planHash": aggregate.plan_hash,
        "executionStatus": aggregate.execution_status,
        "abortReason": aggregate.abort_reason.as_deref().map(clip),
        "return": notice("return"),
        "report": aggregate.report.as_ref().map(|_| notice("report")),
        "phases": notice("phases"),
        "phaseFailures": notice("phaseFailures"),
        "failuresOmitted": aggregate.failures().count(),
        "itemsLeftOut": aggregate.items_left_out(),
        "filesChanged": Some(aggregate.changes.len()).filter(|&count| count > 0),
        "warnings": Some(first_warnings(aggregate)).filter(|warnings| !warnings.is_empty()),
        "usage": aggregate.usage,
        "cost": aggregate.cost,
        "unchargedCost": aggregate.uncharged_cost(),
        "fullOutputPath": aggregate.full_output_path,
    });
    envelope.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());

    // What says whether the values can be trusted gets its room first.
    fit(&mut envelope, most_bytes, "phases", &aggregate.phases);
    if fit(&mut envelope, most_bytes, "phaseFailures", &first_failures(aggregate)) {
        envelope["failuresOmitted"] = aggregate.failures().skip(MAX_FAILURES).count().into();
    }
    fit(&mut envelope, most_bytes, "return", &aggregate.result);
    if let Some(report) = &aggregate.report {
        fit(&mut envelope, most_bytes, "report", report);
    }
    envelope
}

/// Puts the value in place of its notice, if there is room.
fn fit(envelope: &mut Json, most_bytes: usize, key: &str, value: &impl Serialize) -> bool {
    let taken = envelope.to_string().len() - envelope[key].to_string().len() + "\n".len();
    let mut room = vec![0; most_bytes.saturating_sub(taken)];
    let fits = serde_json::to_writer(io::Cursor::new(&mut room[..]), value).is_ok();
    if fits {
        envelope[key] = json!(value);
    }
    fits
}

fn notice(key: &str) -> Json {
    json!({"omitted": format!("Too large to show here. Read the key `{key}` of the JSON file at fullOutputPath.")})
}

fn first_warnings(aggregate: &Aggregate) -> Vec<String> {
    let more = aggregate.warnings.len().saturating_sub(MAX_WARNINGS);
    let rest = (more > 0).then(|| format!("{more} more are in the file at fullOutputPath"));
    aggregate.warnings.iter().take(MAX_WARNINGS).map(|warning| clip(warning)).chain(rest).collect()
}

/// Items and transcript tails stay in the full aggregate.
fn first_failures(aggregate: &Aggregate) -> Map<String, Json> {
    let brief = |failure: &Failure| {
        json!(Failure { item: None, transcript_tail: None, message: clip(&failure.message), ..failure.clone() })
    };
    let mut room = MAX_FAILURES;
    let mut shown = Map::new();
    for (phase, failures) in &aggregate.phase_failures {
        let count = failures.len().min(room);
        room -= count;
        if count > 0 {
            shown.insert(phase.clone(), failures[..count].iter().map(brief).collect());
        }
    }
    shown
}

fn clip(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARACTERS).collect()
}
