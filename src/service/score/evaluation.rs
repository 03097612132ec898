//! One phase's results, scored against known answers.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;

use super::expectation::{Expectation, Judge, is_right, shown_item};
use super::statistics::interval;
use crate::engine::Value;
use crate::service::rows::{self, Results, Row};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    pub run_id: String,
    pub phase: String,
    /// A row is right if all its known answers are.
    #[serde(flatten)]
    pub score: Score,
    pub dropped: usize,
    /// The rows that are left out.
    pub unknown: usize,
    pub not_run: usize,
    pub fields: Vec<FieldScore>,
    pub misses: Vec<Miss>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Score {
    pub rows: usize,
    pub right: usize,
    pub accuracy: f64,
    pub interval: [f64; 2],
}

#[derive(Serialize)]
pub struct FieldScore {
    pub field: String,
    pub column: String,
    #[serde(flatten)]
    pub score: Score,
    /// The most expected first.
    pub labels: Vec<LabelScore>,
    /// Only the pairs that occur.
    pub confusion: Vec<Confusion>,
}

#[derive(Default, Serialize)]
pub struct LabelScore {
    pub label: String,
    pub expected: usize,
    pub given: usize,
    pub right: usize,
    /// `None` where it would be of no row.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
}

#[derive(Serialize)]
pub struct Confusion {
    pub expected: String,
    /// `None` for a dropped step.
    pub given: Option<String>,
    pub rows: usize,
}

#[derive(Serialize)]
pub struct Miss {
    /// Among the rows of the agent's phase, from 1.
    pub row: usize,
    pub agent: String,
    pub field: String,
    pub expected: String,
    pub given: Option<String>,
    pub item: Value,
}

impl Score {
    pub(super) fn of(verdicts: impl Iterator<Item = bool>) -> Self {
        let (rows, right) = verdicts.fold((0, 0), |(rows, right), is_right| (rows + 1, right + usize::from(is_right)));
        Self { rows, right, accuracy: right as f64 / rows as f64, interval: interval(right, rows) }
    }
}

pub fn evaluate(results: &Results, phase: &str, expectations: &[Expectation]) -> Result<Evaluation> {
    let rows = results.rows(rows::fan_out(&results.job.plan, Some(phase))?);
    let judges: Vec<Judge> = expectations.iter().map(|it| it.judge(results, &rows)).collect::<Result<_>>()?;
    ensure!(rows.all.iter().any(Row::has_run), "no step of `{phase}` has ended");
    let ran: Vec<(usize, &Row)> = rows.with_lost().filter(|(_, row)| row.has_run()).collect();
    let (mut fields, mut misses) = (Vec::new(), Vec::new());
    for judge in &judges {
        let Expectation { field, column } = judge.expectation.clone();
        let mut pairs: IndexMap<(String, Option<String>), usize> = IndexMap::new();
        for (index, row) in &ran {
            let Some((expected, given)) = judge.expected(row).map(|it| (it, judge.given(row))) else { continue };
            *pairs.entry((expected.clone(), given.clone())).or_default() += 1;
            if given.as_ref() != Some(&expected) {
                let (agent, item) = (rows.agent_of(row, &results.job.plan), shown_item(results, &rows, row));
                misses.push(Miss { row: index + 1, agent, field: field.clone(), expected, given, item });
            }
        }
        ensure!(!pairs.is_empty(), "the column `{column}` is empty in each row that ran");
        let score = Score::of(ran.iter().filter_map(|(_, row)| is_right(std::slice::from_ref(judge), row)));
        let confusion: Vec<_> =
            pairs.into_iter().map(|((expected, given), rows)| Confusion { expected, given, rows }).collect();
        fields.push(FieldScore { field, column, score, labels: labels(&confusion), confusion });
    }
    let known = || ran.iter().filter_map(|(_, row)| Some((row, is_right(&judges, row)?)));
    let score = Score::of(known().map(|(_, is_right)| is_right));
    Ok(Evaluation {
        run_id: results.aggregate.run_id.clone(),
        phase: phase.to_owned(),
        dropped: known().filter(|(row, _)| row.result().is_none()).count(),
        unknown: ran.len() - score.rows,
        not_run: rows.with_lost().count() - ran.len(),
        score,
        fields,
        misses,
    })
}

fn labels(confusion: &[Confusion]) -> Vec<LabelScore> {
    let mut all: IndexMap<&str, LabelScore> = IndexMap::new();
    for Confusion { expected, given, rows } in confusion {
        all.entry(expected).or_default().expected += rows;
        if let Some(given) = given {
            let label = all.entry(given).or_default();
            label.given += rows;
            label.right += if given == expected { *rows } else { 0 };
        }
    }
    all.sort_by(|one, first, other, second| (second.expected, one).cmp(&(first.expected, other)));
    let finish = |(label, counts): (&str, LabelScore)| {
        let share = |of: usize| (of > 0).then(|| counts.right as f64 / of as f64);
        LabelScore { label: label.to_owned(), precision: share(counts.given), recall: share(counts.expected), ..counts }
    };
    all.into_iter().map(finish).collect()
}
