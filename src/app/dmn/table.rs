//! A decision table, and its evaluation.

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use jiff::Timestamp;

use crate::app::feel::{Cell, Context, Environment, Expression, Kind, Value};
use crate::text::Span;

/// A literal expression is a table with no input and one rule.
#[derive(Debug)]
pub struct Table {
    pub id: String,
    pub span: Span,
    pub policy: HitPolicy,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HitPolicy {
    Unique,
    Any,
    First,
    Priority,
    /// Also COLLECT with no aggregation, whose order is free.
    RuleOrder,
    OutputOrder,
    Sum,
    Min,
    Max,
    Count,
}

#[derive(Debug)]
pub struct Input {
    /// The expression's text, which is mostly one name.
    pub name: String,
    pub expression: Expression,
    pub kind: Option<Kind>,
    pub is_whole: bool,
    pub allowed: Cell,
}

#[derive(Debug)]
pub struct Output {
    /// Or else its label.
    pub name: String,
    /// In the order of their priority.
    pub allowed: Cell,
    pub default: Option<Expression>,
}

#[derive(Debug)]
pub struct Rule {
    pub span: Span,
    pub cells: Vec<(Cell, Span)>,
    pub entries: Vec<Expression>,
}

impl HitPolicy {
    pub fn gives_list(self) -> bool {
        matches!(self, Self::RuleOrder | Self::OutputOrder)
    }

    pub fn aggregates(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max | Self::Count)
    }
}

impl Table {
    /// A row is a context, unless there is one column and it needn't be `named`. No match gives null, or an empty list.
    pub fn evaluate(&self, given: &Context, now: Timestamp, named: bool) -> Result<Value> {
        let given = Environment::new(given, now);
        let values: Vec<Value> = self.inputs.iter().map(|input| input.value(&given)).collect::<Result<_>>()?;
        let (mut numbers, mut rows) = (Vec::new(), Vec::new());
        for (number, rule) in (1..).zip(&self.rules) {
            let verdicts: Vec<_> =
                rule.cells.iter().zip(&values).map(|(it, value)| it.0.admits(value, &given)).collect();
            if !verdicts.iter().any(|it| matches!(it, Ok(false))) {
                verdicts.into_iter().try_for_each(|it| it.map(drop))?;
                numbers.push(number);
                rows.push(rule.entries.iter().map(|it| it.evaluate(&given)).collect::<Result<Vec<_>, _>>()?);
                if self.policy == HitPolicy::First {
                    break;
                }
            }
        }
        let column = || rows.iter().map(|row| &row[0]);
        match self.policy {
            _ if rows.is_empty() && self.has_default() => {
                let defaults = self.outputs.iter().map(|it| it.default.clone().unwrap_or_default().evaluate(&given));
                rows.push(defaults.collect::<Result<_, _>>()?);
            }
            HitPolicy::Unique if rows.len() > 1 => {
                bail!(
                    "rules {} and {} of `{}` both match, and its hit policy is UNIQUE",
                    numbers[0],
                    numbers[1],
                    self.id
                )
            }
            HitPolicy::Any if let Some(other) = rows.iter().position(|row| *row != rows[0]) => {
                bail!(
                    "rules {} and {} of `{}` both match and differ, and its hit policy is ANY",
                    numbers[0],
                    numbers[other],
                    self.id
                )
            }
            HitPolicy::Priority | HitPolicy::OutputOrder => rows.sort_by_cached_key(|row| self.priority(row)),
            HitPolicy::Count => rows = vec![vec![Value::Number((rows.len() as u64).into())]],
            HitPolicy::Sum | HitPolicy::Min | HitPolicy::Max => {
                rows = vec![vec![column().cloned().reduce(|a, b| self.combine(a, b)).unwrap_or_default()]];
            }
            _ => {}
        }
        let mut shaped = rows.into_iter().map(|mut row| match &self.outputs[..] {
            [_] if !named => row.remove(0),
            outputs => Value::Context(outputs.iter().map(|output| output.name.clone()).zip(row).collect()),
        });
        Ok(if self.policy.gives_list() { Value::List(shaped.collect()) } else { shaped.next().unwrap_or_default() })
    }

    /// The leftmost column counts first, and one that lists no values doesn't count.
    fn priority(&self, row: &[Value]) -> Vec<usize> {
        self.outputs.iter().zip(row).map(|(output, value)| output.allowed.rank(value).unwrap_or(usize::MAX)).collect()
    }

    fn combine(&self, left: Value, right: Value) -> Value {
        match (self.policy, left.order(&right).ok().flatten(), left, right) {
            (HitPolicy::Sum, _, Value::Number(left), Value::Number(right)) => Value::Number(left + right),
            (HitPolicy::Sum, ..) | (_, None, ..) => Value::Null,
            (policy, Some(order), left, _) if order.is_lt() == (policy == HitPolicy::Min) => left,
            (.., right) => right,
        }
    }

    pub fn has_default(&self) -> bool {
        self.outputs.iter().any(|output| output.default.is_some())
    }

    /// All that must be given.
    pub fn variables(&self) -> IndexSet<&str> {
        let cells = self.rules.iter().flat_map(|rule| &rule.cells).flat_map(|(cell, _)| cell.bounds());
        let entries = (0..self.outputs.len()).flat_map(|column| self.entries_of(column));
        self.inputs.iter().map(|it| &it.expression).chain(cells).chain(entries).flat_map(Expression::names).collect()
    }

    /// What a column can give, in a rule or by default.
    pub fn entries_of(&self, column: usize) -> impl Iterator<Item = &Expression> {
        self.rules.iter().map(move |rule| &rule.entries[column]).chain(&self.outputs[column].default)
    }
}

impl Input {
    fn value(&self, given: &Environment) -> Result<Value> {
        let (name, value) = (&self.name, self.expression.evaluate(given)?);
        let value = match (self.kind, value) {
            // A form sends its numbers as text.
            (Some(Kind::Number), Value::String(text)) => text.trim().parse().map_or(Value::String(text), Value::Number),
            (Some(kind), value) if kind.is_temporal() => value.typed().into_owned(),
            (_, value) => value,
        };
        if let Some((wanted, found)) = self.kind.zip(value.kind()) {
            ensure!(wanted == found, "the input `{name}` must be {wanted}, and is {found}");
        }
        ensure!(
            value == Value::Null || self.allowed.admits(&value, given)?,
            "{value} isn't among the values of the input `{name}`"
        );
        Ok(value)
    }
}
