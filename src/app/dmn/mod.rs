//! Decision tables, interpreted from the native file.

mod read;
mod vocabulary;

use anyhow::{Result, bail, ensure};

pub use read::{find, read_all, table};

use super::feel::{Cell, Context, Kind, Value};
use crate::text::{Span, Spanned};

#[derive(Debug)]
pub struct Table {
    pub id: String,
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
    pub name: Spanned<String>,
    pub kind: Option<Kind>,
    pub allowed: Cell,
}

#[derive(Debug)]
pub struct Output {
    /// Or else its label.
    pub name: String,
    /// In the order of their priority.
    pub allowed: Cell,
    pub default: Option<Value>,
}

#[derive(Debug)]
pub struct Rule {
    pub cells: Vec<(Cell, Span)>,
    pub entries: Vec<Value>,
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
    pub fn evaluate(&self, given: &Context, named: bool) -> Result<Value> {
        let values: Vec<Value> = self.inputs.iter().map(|input| input.value(given)).collect::<Result<_>>()?;
        let matches = |(_, rule): &(usize, &Rule)| rule.cells.iter().zip(&values).all(|(it, value)| it.0.admits(value));
        let (numbers, rules): (Vec<usize>, Vec<&Rule>) = (1..).zip(&self.rules).filter(matches).unzip();
        let mut rows: Vec<Vec<Value>> = rules.into_iter().map(|rule| rule.entries.clone()).collect();
        let has_default = self.outputs.iter().any(|output| output.default.is_some());
        let column = || rows.iter().map(|row| &row[0]);
        match self.policy {
            _ if rows.is_empty() && has_default => {
                rows.push(self.outputs.iter().map(|output| output.default.clone().unwrap_or_default()).collect());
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
        match (self.policy, left.order(&right), left, right) {
            (HitPolicy::Sum, _, Value::Number(left), Value::Number(right)) => Value::Number(left + right),
            (HitPolicy::Sum, ..) | (_, None, ..) => Value::Null,
            (policy, Some(order), left, _) if order.is_lt() == (policy == HitPolicy::Min) => left,
            (.., right) => right,
        }
    }

    /// What a column can give, in a rule or by default.
    pub fn values_of(&self, column: usize) -> impl Iterator<Item = &Value> {
        self.rules.iter().map(move |rule| &rule.entries[column]).chain(&self.outputs[column].default)
    }
}

impl Input {
    fn value(&self, given: &Context) -> Result<Value> {
        let (name, value) = (&self.name.value, given.get(&self.name.value).cloned().unwrap_or_default());
        let value = match (self.kind, value) {
            // A form sends its numbers as text.
            (Some(Kind::Number), Value::String(text)) => text.trim().parse().map_or(Value::String(text), Value::Number),
            (_, value) => value,
        };
        if let Some((wanted, found)) = self.kind.zip(value.kind()) {
            ensure!(wanted == found, "the input `{name}` must be {wanted}, and is {found}");
        }
        ensure!(
            value == Value::Null || self.allowed.admits(&value),
            "{value} isn't among the values of the input `{name}`"
        );
        Ok(value)
    }
}
