//! `--expect FIELD=COLUMN`: what a row's result should have, and what it has.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::label::Kind;
use crate::engine::Value;
use crate::plan::{Filter, Source};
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
        ensure!(
            results.options().columns_of(table).is_some_and(|shown| !shown.contains(column)),
            "the model was shown the column {}, so it could copy the answer; run again with `--columns {table}=…` and only the others",
            ticked(column)
        );
        let is_on_column = |filter: &Filter| matches!(filter, Filter::Equals(field, _) if field == column);
        let mut tokens = results.job.plan.phases[..=rows.phase.0].iter().flat_map(|phase| phase.step.prompt.tokens());
        if let Some(token) =
            tokens.find(|it| it.source == Source::Arg(table.to_owned()) && it.filters.iter().any(is_on_column))
        {
            bail!(
                "`{}` showed the model which rows have that answer; take examples from another file",
                results.job.plan.spell(token)
            );
        }
        let mut fields = names_in(rows.all.iter().filter_map(Row::result));
        let declared = results.job.plan.schema_of(phase).and_then(|schema| schema["properties"].as_object());
        fields.extend(declared.into_iter().flat_map(|it| it.keys()).map(String::as_str));
        require(field, &fields, &format!("a result of `{}`", phase.id))?;
        let kind = rows.all.iter().find_map(|row| Kind::of(row.result()?.peek(field)?));
        Ok(Judge { expectation: self, kind: kind.unwrap_or_default() })
    }
}

impl Judge<'_> {
    /// `None` if the row has no known answer.
    pub fn expected(&self, row: &Row) -> Option<String> {
        Some(self.kind.label(row.parts.first()?.peek(&self.expectation.column)?)).filter(|label| !label.is_empty())
    }

    /// `None` if the row has no result.
    pub fn given(&self, row: &Row) -> Option<String> {
        Some(self.kind.label(row.result()?.peek(&self.expectation.field).unwrap_or(&Value::Null)))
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
