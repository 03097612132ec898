//! The inputs that no rule of a table matches, and those that two match where only one may.
//!
//! A column's bounds cut its values into pieces, and all values of a piece match the same rules. So one of each is tried.

use std::collections::HashSet;

use bigdecimal::{BigDecimal, RoundingMode};
use jiff::SignedDuration;

use super::table::{HitPolicy, Input, Table};
use crate::app::feel::{Cell, Expression, Kind, Operator, Temporal, Value};
use crate::text::words::{self, ticked};
use crate::text::{Code, Report};

/// Rules times values, in any one column. A larger table isn't looked at.
const MAX_TRIALS: usize = 4_000_000;
const MAX_STEPS: usize = 100_000;
const MAX_OVERLAPS: usize = 20;
const OTHER_TEXT: &str = "\u{10ffff}";

/// What is known of the values that fill an input, beyond what its table says.
#[derive(Default)]
pub struct Domain {
    pub allowed: Cell,
    pub is_whole: bool,
}

/// Each value that stands for a piece, and whether each rule matches it.
type Column = Vec<(Value, Vec<bool>)>;

/// A missing input isn't tried. `domains` may be shorter than the inputs.
pub fn check_coverage(table: &Table, domains: &[Domain], report: &mut Report) {
    let unknown = Domain::default();
    let columns = (0..table.inputs.len()).map(|at| column(table, at, domains.get(at).unwrap_or(&unknown)));
    let Some(columns) = columns.collect::<Option<Vec<Column>>>() else { return };
    if matches!(table.policy, HitPolicy::Unique | HitPolicy::Any) {
        overlaps(table, &columns, report);
    }
    if !table.policy.gives_list() && !table.policy.aggregates() && !table.has_default() {
        let everyone: Vec<usize> = (0..table.rules.len()).collect();
        if let Some(values) = gap(&columns, everyone, &mut HashSet::new()) {
            let message = format!("no rule of {} matches{}", ticked(&table.id), example(table, values));
            report.add(Code::TableGap, table.span, message).help("add a rule, or a default, or list the `inputValues`");
        }
    }
}

fn column(table: &Table, at: usize, domain: &Domain) -> Option<Column> {
    let (input, cells) = (&table.inputs[at], || table.rules.iter().map(|rule| &rule.cells[at].0));
    let bounds = cells().chain([&input.allowed, &domain.allowed]).flat_map(Cell::bounds);
    let bounds: Vec<Value> = bounds.map(Expression::constant).collect::<Option<_>>()?;
    let mut values = samples(input, bounds, input.is_whole || domain.is_whole);
    (values.len() * table.rules.len() <= MAX_TRIALS).then_some(())?;
    values.retain(|value| *value == Value::Null || input.allowed.has(value) && domain.allowed.has(value));
    Some(values.into_iter().map(|value| (value.clone(), cells().map(|cell| cell.has(&value)).collect())).collect())
}

/// Each bound, and a value in each space between and around them. Null stands for anything, where there are no bounds.
fn samples(input: &Input, bounds: Vec<Value>, is_whole: bool) -> Vec<Value> {
    let is_temporal = input.kind.is_some_and(Kind::is_temporal);
    let single = |bound: Value| if let Value::List(items) = bound { items } else { vec![bound] };
    let bounds = bounds.into_iter().flat_map(single).filter(|it| *it != Value::Null);
    let mut seen = HashSet::new();
    let bounds: Vec<Value> = bounds
        .map(|it| if is_temporal { it.typed().into_owned() } else { it })
        .filter(|it| seen.insert(it.to_string()))
        .collect();
    let digits = bounds.iter().map(|it| if let Value::Number(it) = it { it.fractional_digit_count() } else { 0 }).max();
    let around = |bound: &Value, step: Value| {
        let beside = [Operator::Subtract, Operator::Add].into_iter().filter_map(|it| it.apply(bound, &step));
        [bound.clone()].into_iter().chain(beside).collect()
    };
    let samples = |bound: &Value| match bound {
        Value::Boolean(_) => vec![Value::Boolean(true), Value::Boolean(false)],
        Value::Number(number) if is_whole => {
            around(&Value::Number(number.with_scale_round(0, RoundingMode::Floor)), Value::Number(1.into()))
        }
        Value::Number(_) => around(bound, Value::Number(BigDecimal::new(5.into(), digits.unwrap_or(0) + 1))),
        Value::Temporal(Temporal::Months(_)) => around(bound, Value::Temporal(Temporal::Months(1))),
        Value::Temporal(temporal) => {
            let milliseconds = if matches!(temporal, Temporal::Date(_)) { 86_400_000 } else { 500 };
            around(bound, Value::Temporal(Temporal::Duration(SignedDuration::from_millis(milliseconds))))
        }
        _ => vec![bound.clone()],
    };
    let mut values: Vec<Value> = bounds.iter().flat_map(samples).collect();
    values
        .extend(bounds.iter().any(|it| it.kind() == Some(Kind::String)).then(|| Value::String(OTHER_TEXT.to_owned())));
    if values.is_empty() { vec![Value::Null] } else { values }
}

fn overlaps(table: &Table, columns: &[Column], report: &mut Report) {
    let count = table.rules.len();
    let of_rule = |column: &Column, rule: usize| (0..column.len()).filter(|&at| column[at].1[rule]).collect::<Vec<_>>();
    let matched: Vec<Vec<Vec<usize>>> =
        (0..count).map(|rule| columns.iter().map(|it| of_rule(it, rule)).collect()).collect();
    let results = |rule: usize| table.rules[rule].entries.iter().map(Expression::constant).collect::<Vec<_>>();
    let shared = |(earlier, later): (usize, usize)| {
        let in_column = |(column, own): (&Column, &Vec<usize>)| {
            own.iter().find(|&&at| column[at].1[earlier]).map(|&at| column[at].0.clone())
        };
        let values: Vec<Value> = columns.iter().zip(&matched[later]).map(in_column).collect::<Option<_>>()?;
        (table.policy == HitPolicy::Unique || results(earlier) != results(later)).then_some((earlier, later, values))
    };
    let found = (0..count).filter_map(|later| (0..later).find_map(|earlier| shared((earlier, later))));
    for (earlier, later, values) in found.take(MAX_OVERLAPS) {
        let message = format!("rules {} and {} both match{}", earlier + 1, later + 1, example(table, values));
        (report.add(Code::TableOverlap, table.rules[later].span, message))
            .related(table.rules[earlier].span, "the other")
            .help("this hit policy fails on that; narrow one of them, or use FIRST");
    }
}

/// A value for each of these columns, so that none of these rules matches.
fn gap(columns: &[Column], rules: Vec<usize>, tried: &mut HashSet<(usize, Vec<usize>)>) -> Option<Vec<Value>> {
    let Some((column, rest)) = columns.split_first() else { return rules.is_empty().then(Vec::new) };
    if tried.len() > MAX_STEPS || rest.len() > 200 || !tried.insert((rest.len(), rules.clone())) {
        return None;
    }
    column.iter().find_map(|(value, matches)| {
        let others = gap(rest, rules.iter().copied().filter(|&rule| matches[rule]).collect(), tried)?;
        Some([vec![value.clone()], others].concat())
    })
}

fn example(table: &Table, values: Vec<Value>) -> String {
    let clause = |(input, value): (&Input, Value)| match value {
        Value::Null => None,
        Value::String(text) if text == OTHER_TEXT => Some(format!("{} is any other text", ticked(&input.name))),
        value => Some(format!("{} is {value}", ticked(&input.name))),
    };
    let clauses: Vec<String> = table.inputs.iter().zip(values).filter_map(clause).collect();
    if clauses.is_empty() { String::new() } else { format!(" when {}", words::series(&clauses, "and")) }
}
