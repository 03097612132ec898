//! Two runs side by side, with their steps paired by item.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ptr;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use super::evaluation::Score;
use super::expectation::{Expectation, is_right, shown_item};
use super::statistics::chance_of_split;
use crate::engine::{Status, Usage, Value};
use crate::service::columns::names_in;
use crate::service::rows::{self, Results, Row, Rows};

const SIGNIFICANCE: f64 = 0.05;

/// Each pair has the first run's, and then the second's.
#[derive(Serialize)]
pub struct Comparison {
    pub runs: [RunSummary; 2],
    pub phases: Vec<PhaseComparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Contest>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run_id: String,
    pub execution_status: Status,
    pub models: IndexSet<String>,
    pub steps: usize,
    /// They cost this run nothing.
    pub reused: usize,
    pub usage: Usage,
    pub cost: Option<f64>,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct PhaseComparison {
    pub phase: String,
    /// The items that have an outcome in both runs, and those that have one in only one.
    pub paired: usize,
    pub unpaired: [usize; 2],
    pub differences: Vec<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    pub item: Value,
    pub agents: [String; 2],
    /// The fields that differ. Null stands for a dropped step.
    pub answers: [Value; 2],
}

/// On the paired rows that have a known answer.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contest {
    pub phase: String,
    pub scores: [Score; 2],
    /// The rows that only that run has right.
    pub only_right: [usize; 2],
    pub p_value: f64,
    pub is_more_than_chance: bool,
}

/// With no `phase`, it is of each that both runs have.
pub fn compare(runs: [&Results; 2], phase: Option<&str>, expectations: &[Expectation]) -> Result<Comparison> {
    let in_both = |name: &&str| runs[1].job.plan.phases.iter().any(|it| it.id == *name);
    let shared = runs[0].job.plan.phases.iter().map(|it| it.id.as_str()).filter(in_both);
    let names: Vec<&str> = phase.map_or_else(|| shared.collect(), |name| vec![name]);
    ensure!(!names.is_empty(), "the runs have no phase of the same name");
    let (mut phases, mut accuracy) = (Vec::new(), None);
    for name in names {
        let [first, second] = runs.map(|run| anyhow::Ok(run.rows(rows::fan_out(&run.job.plan, Some(name))?)));
        let rows = [first?, second?];
        let pairs = pair(runs, &rows);
        // The first phase that can be scored is, or else the first one's reason stands.
        if !expectations.is_empty() && !matches!(accuracy, Some(Ok(_))) {
            let scored = contest(runs, &rows, &pairs, expectations);
            accuracy = if scored.is_ok() { Some(scored) } else { accuracy.or(Some(scored)) };
        }
        let difference = |pair: &[&Row; 2]| {
            let agent = |side: usize| rows[side].agent_of(pair[side], &runs[side].job.plan);
            Some(Difference {
                answers: differing(pair.map(Row::result))?,
                item: shown_item(runs[1], &rows[1], pair[1]),
                agents: [0, 1].map(agent),
            })
        };
        phases.push(PhaseComparison {
            phase: name.to_owned(),
            paired: pairs.len(),
            unpaired: [0, 1]
                .map(|side| [true, false].iter().map(|&it| unpaired(&rows, &pairs, side, it).count()).sum()),
            differences: pairs.iter().filter_map(difference).collect(),
        });
    }
    Ok(Comparison { runs: runs.map(summary), phases, accuracy: accuracy.transpose()? })
}

/// Rows are the same by the columns that both models saw, or else by all that both have. Equal ones pair in order.
fn pair<'a>(runs: [&Results; 2], rows: &'a [Rows<'a>; 2]) -> Vec<[&'a Row<'a>; 2]> {
    let [whole, other_whole] = rows.each_ref().map(|it| names_in(it.all.iter().map(|row| &row.parts[0])));
    let mut columns = &whole & &other_whole;
    let is_shown = |column: &&str| {
        let shown = [0, 1].map(|side| runs[side].options().columns_of(rows[side].table?));
        shown.iter().flatten().all(|shown| shown.iter().any(|it| it == column))
    };
    if columns.iter().any(is_shown) {
        columns.retain(is_shown);
    }
    if columns.is_empty() && !whole.is_empty() {
        return Vec::new();
    }
    let origin = |row: &Row| json!(columns.iter().map(|it| row.parts[0].peek(it)).collect::<Vec<_>>()).to_string();
    let identity = |row: &Row| origin(row) + &json!(row.branches).to_string();
    let mut waiting: HashMap<String, VecDeque<&Row>> = HashMap::new();
    for (_, row) in rows[0].with_lost() {
        waiting.entry(identity(row)).or_default().push_back(row);
    }
    let mut pairs: Vec<[&Row; 2]> =
        rows[1].with_lost().filter_map(|(_, row)| Some([waiting.get_mut(&identity(row))?.pop_front()?, row])).collect();
    // A row that one run lost stands against each item that it led to in the other.
    for side in [0, 1] {
        let lost: HashMap<_, _> = unpaired(rows, &pairs, side, true).map(|row| (origin(row), row)).collect();
        let items: Vec<&Row> = unpaired(rows, &pairs, 1 - side, false).collect();
        let pair =
            |item: &'a Row| lost.get(&origin(item)).map(|&lost| if side == 0 { [lost, item] } else { [item, lost] });
        pairs.extend(items.into_iter().filter_map(pair));
    }
    pairs.retain(|pair| pair.iter().all(|row| row.has_run()));
    pairs
}

/// One side's rows that have run and have no partner: those that were lost, or the others.
fn unpaired<'a>(
    rows: &'a [Rows<'a>; 2],
    pairs: &[[&Row; 2]],
    side: usize,
    are_lost: bool,
) -> impl Iterator<Item = &'a Row<'a>> + use<'a> {
    let paired: HashSet<usize> = pairs.iter().map(|pair| ptr::from_ref(pair[side]).addr()).collect();
    let all =
        rows[side].with_lost().map(|(_, row)| row).filter(move |row| row.has_run() && row.step.is_none() == are_lost);
    all.filter(move |row| !paired.contains(&ptr::from_ref(*row).addr()))
}

fn differing(results: [Option<&Value>; 2]) -> Option<[Value; 2]> {
    let [Some(one), Some(other)] = results else {
        return results.iter().any(Option::is_some).then(|| results.map(|it| it.cloned().unwrap_or(Value::Null)));
    };
    let mut names = names_in([one, other]);
    names.retain(|name| json!(one.peek(name)) != json!(other.peek(name)));
    let fields = |result: &Value| Value::record(names.iter().filter_map(|name| Some((*name, result.field(name)?))));
    (!names.is_empty()).then(|| [one, other].map(fields))
}

fn contest(
    runs: [&Results; 2],
    rows: &[Rows; 2],
    pairs: &[[&Row; 2]],
    expectations: &[Expectation],
) -> Result<Contest> {
    let [first, second] = [0, 1].map(|side| {
        let judges = expectations.iter().map(|it| it.judge(runs[side], &rows[side]));
        judges.collect::<Result<Vec<_>>>().with_context(|| format!("run {}", runs[side].aggregate.run_id))
    });
    let judges = [first?, second?];
    // Both are held to the second run's answers, which may have been corrected since the first.
    let verdict = |[one, other]: &[&Row; 2]| {
        let corrected = Row { parts: other.parts.clone(), branches: Vec::new(), step: one.step, state: one.state };
        Some([is_right(&judges[0], &corrected)?, is_right(&judges[1], other)?])
    };
    let verdicts: Vec<[bool; 2]> = pairs.iter().filter_map(verdict).collect();
    ensure!(!verdicts.is_empty(), "no row with a known answer ran in both runs");
    let only_right = [[true, false], [false, true]].map(|kind| verdicts.iter().filter(|it| **it == kind).count());
    let p_value = chance_of_split(only_right[0], only_right[1]);
    Ok(Contest {
        phase: runs[0].job.plan[rows[0].phase].id.clone(),
        scores: [0, 1].map(|side| Score::of(verdicts.iter().map(|it| it[side]))),
        only_right,
        p_value,
        is_more_than_chance: p_value < SIGNIFICANCE,
    })
}

fn summary(run: &Results) -> RunSummary {
    let (overview, aggregate) = (&run.stored.overview, &run.aggregate);
    RunSummary {
        run_id: aggregate.run_id.clone(),
        execution_status: aggregate.execution_status,
        models: overview.all_steps().map(|step| overview.definition(step).route.model.clone()).collect(),
        steps: overview.all_steps().count(),
        reused: overview.all_steps().filter(|step| step.is_reused).count(),
        usage: aggregate.usage,
        cost: aggregate.cost,
        seconds: overview.busy_spans().iter().map(|span| (span.end - span.start) as f64 / 1000.0).sum::<f64>().abs(),
    }
}
