//! `--expect FIELD=COLUMN`: what a row's result should have, and what it has.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::label::Kind;
use super::notation::Notation;
use crate::engine::Value;
use crate::plan::{Filter, Source};
use crate::project::Job;
use crate::service::columns::{names_in, require};
use crate::service::rows::{Results, Row, Rows};
use crate::text::words::ticked;

#[derive(Clone)]
pub struct Expectation {
    pub field: String,
    pub column: String,
}

/// An expectation that fits one phase's rows.
pub(super) struct Judge<'a> {
    pub expectation: &'a Expectation,
    kind: Kind,
    notation: Notation,
}

impl FromStr for Expectation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pair = text
            .split_once('=')
            .map(|(field, column)| Self { field: field.trim().into(), column: column.trim().into() });
        pair.ok_or("expected a result's field, `=` and a column, as in category=known_category")
    }
}

impl Expectation {
    pub(super) fn judge<'a>(&'a self, results: &Results, rows: &Rows) -> Result<Judge<'a>> {
        let (Self { field, column }, phase) = (self, &results.job.plan[rows.phase]);
        let Some(table) = rows.table else {
            bail!("the items of `{}` come from no table, so they have no known answers", phase.id)
        };
        require(column, &names_in(results.job.args.get(table).as_list()), &format!("the table `{table}`"))?;
        self.check_hidden(results, rows, table)?;
        let mut fields = names_in(rows.all.iter().filter_map(Row::result));
        let declared = results.job.plan.schema_of(phase).and_then(|schema| schema["properties"].as_object());
        fields.extend(declared.into_iter().flat_map(|it| it.keys()).map(String::as_str));
        require(field, &fields, &format!("a result of `{}`", phase.id))?;
        let given = || rows.all.iter().filter_map(|row| row.result()?.peek(field));
        // An empty list doesn't say what it holds.
        let telling = given().find(|it| it.as_array().is_some_and(|list| !list.is_empty()));
        let kind = telling.into_iter().chain(given()).find_map(Kind::of).unwrap_or_default();
        let cells = rows.all.iter().filter_map(|row| row.parts.first()?.peek(column)?.as_str());
        let notation = Notation::of(cells);
        // A field has its percentages all as 15 or all as 0.15, and only its results say which.
        let judges = [true, false].map(|is_percent_a_fraction| Judge {
            expectation: self,
            kind,
            notation: Notation { is_percent_a_fraction, ..notation },
        });
        let right = |judge: &Judge| rows.all.iter().filter(|row| judge.expected(row) == judge.given(row)).count();
        Ok(judges.into_iter().max_by_key(right).expect("there are two"))
    }

    fn check_hidden(&self, results: &Results, rows: &Rows, table: &str) -> Result<()> {
        let (Job { plan, args, .. }, column) = (&results.job, &self.column);
        let is_shown = |argument: &str| results.options().columns_of(argument).is_none_or(|it| it.contains(column));
        ensure!(
            !is_shown(table),
            "the model was shown the column {}, so it could copy the answer; run again with `--columns {table}=…` and only the others",
            ticked(column)
        );
        let is_on_column = |filter: &Filter| matches!(filter, Filter::Equals(field, _) if field == column);
        let shown = results.options().columns_of(table).unwrap_or_default();
        let question = |record: &Value| Value::from_iter(shown.iter().filter_map(|it| record.field(it))).to_json();
        let scored: HashSet<String> =
            rows.all.iter().filter(|row| row.has_run()).map(|row| question(&row.parts[0])).collect();
        let is_known = |cell: &Value| !Kind::Text.label(cell, Notation::default()).is_empty();
        let answers_one =
            |example: &Value| example.peek(column).is_some_and(is_known) && scored.contains(&question(example));
        for token in plan.phases[..=rows.phase.0].iter().flat_map(|phase| phase.step.prompt.tokens()) {
            let Source::Arg(argument) = &token.source else { continue };
            ensure!(
                argument != table || !token.filters.iter().any(is_on_column),
                "`{}` showed the model which rows have that answer; take examples from another file",
                plan.spell(token)
            );
            ensure!(
                !is_shown(argument) || !results.aggregate.select(token, args).as_list().iter().any(answers_one),
                "`{}` showed the model a row that is scored, with its answer; take examples from other rows",
                plan.spell(token)
            );
        }
        Ok(())
    }
}

impl Judge<'_> {
    /// `None` if the row has no known answer.
    pub fn expected(&self, row: &Row) -> Option<String> {
        let cell = row.parts.first()?.peek(&self.expectation.column)?;
        Some(self.kind.label(cell, self.notation)).filter(|label| !label.is_empty())
    }

    /// `None` if the row has no result.
    pub fn given(&self, row: &Row) -> Option<String> {
        Some(self.kind.label(row.result()?.peek(&self.expectation.field).unwrap_or(&Value::Null), self.notation))
    }
}

/// Whether a row has all its known answers right. `None` if none is known.
pub(super) fn is_right(judges: &[Judge], row: &Row) -> Option<bool> {
    judges.iter().filter_map(|judge| Some(Some(judge.expected(row)?) == judge.given(row))).reduce(|all, one| all && one)
}

/// What the model saw of the input's row.
pub(super) fn shown_item(results: &Results, rows: &Rows, row: &Row) -> Value {
    match rows.table.and_then(|table| results.options().columns_of(table)) {
        Some(columns) => Value::record(columns.iter().filter_map(|it| Some((it.as_str(), row.parts[0].field(it)?)))),
        None => row.parts[0].clone(),
    }
}
