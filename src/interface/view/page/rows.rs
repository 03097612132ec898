//! A page's tables of rows, and the share of each label in them.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use crate::engine::Value;
use crate::interface::view::export::{Table, text_of};
use crate::interface::view::terminal::clean;
use crate::service::{Results, RowState};
use crate::text::words::{clip, count};

const MAX_ROWS: usize = 10_000;
const MAX_CELL_CHARACTERS: usize = 500;
/// Of all tables together.
const MAX_BYTES: usize = 8 << 20;
const MAX_LABELS: usize = 100;
const MAX_BARS: usize = 15;

pub(super) fn tables(results: &Results, left_out: &mut Vec<String>) -> (Vec<Json>, Vec<Json>) {
    let (plan, mut tables, mut charts) = (&results.job.plan, Vec::new(), Vec::new());
    let fan_outs: Vec<_> = plan.numbered_phases().filter(|(_, phase)| phase.over.is_some()).collect();
    for (id, phase) in &fan_outs {
        let rows = results.rows(*id);
        let table = Table::of_rows(plan, &rows);
        let end = table.columns.len() - 2;
        charts.extend((end - table.result_columns..end).filter_map(|column| chart(&table, column)));

        // What went wrong gets its room first.
        let mut order: Vec<usize> = (0..rows.all.len()).collect();
        order.sort_by_key(|&at| (matches!(rows.all[at].state, RowState::NotRun), rows.all[at].result().is_some()));
        let (mut shown, mut room, mut is_clipped) = (Vec::new(), MAX_BYTES / fan_outs.len(), false);
        for at in order.into_iter().take(MAX_ROWS) {
            let texts: Vec<_> = table.rows[at].iter().map(text_of).collect();
            is_clipped |= texts.iter().any(|text| text.chars().nth(MAX_CELL_CHARACTERS).is_some());
            let cells: Vec<String> = texts.iter().map(|text| clean(&clip(text, MAX_CELL_CHARACTERS))).collect();
            let Some(rest) = room.checked_sub(cells.iter().map(|cell| cell.len() + 3).sum()) else { break };
            room = rest;
            shown.push((at, json!({"number": at + 1, "step": rows.all[at].step, "cells": cells})));
        }
        shown.sort_by_key(|(at, _)| *at);
        let (name, missing) = (&phase.id, rows.all.len() - shown.len());
        left_out.extend((missing > 0).then(|| {
            format!("{} of `{name}`. `ultra show RUN --rows {name} -o FILE.xlsx` has all.", count(missing, "row"))
        }));
        left_out
            .extend(is_clipped.then(|| format!("What a cell of `{name}` has past {MAX_CELL_CHARACTERS} characters.")));
        let shown: Vec<Json> = shown.into_iter().map(|(_, row)| row).collect();
        tables.extend(
            (!shown.is_empty()).then(
                || json!({"name": name, "columns": table.columns, "results": table.result_columns, "rows": shown}),
            ),
        );
    }
    (tables, charts)
}

/// A column has labels if it has few short values, which repeat.
fn chart(table: &Table, column: usize) -> Option<Json> {
    let (mut counts, mut rows) = (IndexMap::<String, usize>::new(), 0_usize);
    for cell in table.rows.iter().map(|row| &row[column]).filter(|cell| **cell != Value::Null) {
        rows += 1;
        for label in cell.as_list().iter().map(text_of) {
            (label.len() <= 60 && counts.len() <= MAX_LABELS && !label.starts_with('{')).then_some(())?;
            *counts.entry(clean(&label)).or_default() += 1;
        }
    }
    counts.sort_by(|_, one, _, other| other.cmp(one));
    let others = counts.values().skip(MAX_BARS).sum::<usize>();
    let all = counts.values().sum::<usize>();
    // In lists, one row may have several of the others.
    let others = (others > 0 && all <= rows).then(|| (format!("({} others)", counts.len() - MAX_BARS), others));
    let is_label = !counts.is_empty() && counts.len() * 2 <= all + 1 && all > 1;
    let bar = |(label, count): (String, usize)| json!({"label": label, "rows": count, "share": count as f64 * 100.0 / rows as f64});
    let bars: Json = counts.into_iter().take(MAX_BARS).chain(others).map(bar).collect();
    is_label.then(|| json!({"phase": table.name, "field": table.columns[column], "bars": bars}))
}
