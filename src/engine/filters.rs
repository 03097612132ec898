//! Finds the filters that can't do what their author meant on a run's arguments. Each would drop or keep rows in silence.

use indexmap::IndexSet;

use super::eval::select::select;
use super::{Args, Value};
use crate::plan::{Filter, Plan, Selector, Source};

const FALSE_WORDS: [&str; 14] =
    ["false", "no", "n", "f", "off", "none", "null", "-", "", "falsch", "faux", "falso", "nein", "non"];
const TRUE_WORDS: [&str; 13] =
    ["true", "yes", "y", "t", "on", "x", "wahr", "vrai", "verdadero", "vero", "ja", "oui", "si"];
const MAX_NAMED: usize = 12;

/// `more` are selectors from outside the plan. The error has the selector, the cause and the remedy.
pub fn check_filters<'a>(plan: &'a Plan, args: &Args, more: impl Iterator<Item = &'a Selector>) -> Result<(), String> {
    let of_argument = |selector: &Selector| match &selector.source {
        Source::Arg(name) => Some(args.get(name)),
        _ => None,
    };
    let check = |selector: &Selector, base: Option<Value>| match base.and_then(|base| misfit(selector, &base)) {
        Some(cause) => Err(format!("`{}` can't work on this input: {cause}", plan.spell(selector))),
        None => Ok(()),
    };
    let value = |selector: &Selector| select(selector, of_argument(selector)?).ok();
    for phase in &plan.phases {
        phase.when.iter().try_for_each(|when| check(when, of_argument(when)))?;
        if phase.when.as_ref().and_then(value).is_some_and(|condition| !condition.runs_phase()) {
            continue;
        }
        for selector in phase.over_selector().into_iter().chain(phase.tokens()).filter(|it| !it.filters.is_empty()) {
            let in_items = || {
                let items = value(phase.over_selector()?)?;
                Some(items.as_array()?.iter().filter_map(Value::as_array).flatten().cloned().collect())
            };
            check(selector, if selector.source == Source::Item { in_items() } else { of_argument(selector) })?;
        }
    }
    [&plan.result].into_iter().chain(&plan.report).chain(more).try_for_each(|it| check(it, of_argument(it)))
}

/// Each filter is held against all rows, since those that an earlier one keeps may lack an optional field.
fn misfit(selector: &Selector, base: &Value) -> Option<String> {
    let rows = base.as_array().filter(|rows| !rows.is_empty())?;
    for filter in &selector.filters {
        let (Filter::Truthy(field) | Filter::Equals(field, _) | Filter::GroupBy(field)) = filter;
        let cells: Vec<&Value> = rows.iter().filter_map(|row| row.peek(field)).collect();
        let cause = (cells.len() < rows.len()).then(|| misnamed(rows, field, cells.is_empty())).flatten();
        let cause = cause.or_else(|| match filter {
            Filter::Truthy(_) => false_text(field, &cells),
            Filter::Equals(_, wanted) => never_equal(field, wanted, &cells),
            Filter::GroupBy(_) => no_key(field, &cells),
        });
        // What follows `groupBy` sees groups, which the checker knows.
        if cause.is_some() || matches!(filter, Filter::GroupBy(_)) {
            return cause;
        }
    }
    None
}

fn misnamed(rows: &[Value], field: &str, is_absent: bool) -> Option<String> {
    let fields = rows.iter().filter(|row| row.peek(field).is_none()).filter_map(|row| match row {
        Value::Object(fields) => Some(fields.iter().map(|(name, _)| &**name)),
        _ => None,
    });
    let names: IndexSet<&str> = fields.flatten().collect();
    let letters = |name: &str| name.replace([' ', '-', '_'], "").to_lowercase();
    if let Some(name) = names.iter().find(|name| letters(name) == letters(field)) {
        return Some(format!("the input writes `{field}` as `{name}`; spell it the same in both"));
    }
    let listed: Vec<String> = names.iter().take(MAX_NAMED).map(|name| format!("`{name:.60}`")).collect();
    is_absent.then(|| match &listed[..] {
        [] => format!("its elements are no records, so none has `{field}`; pass a table or JSON records"),
        _ => format!("no row has `{field}`, only {}; name one of those, or add the field to a row", listed.join(", ")),
    })
}

/// `where FIELD` keeps any text that isn't empty.
fn false_text(field: &str, cells: &[&Value]) -> Option<String> {
    let texts = || cells.iter().filter_map(|cell| cell.as_str()).filter(|text| !text.is_empty());
    let is_among = |words: &[&str], text: &str| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    let number = |text: &str| text.trim().replace(',', ".").parse::<f64>().ok();
    let is_false = |text: &&str| is_among(&FALSE_WORDS, text) || number(text) == Some(0.0);
    let is_flag = |text: &&str| is_false(text) || is_among(&TRUE_WORDS, text) || number(text).is_some();
    let sample = texts().find(is_false)?;
    // One "no" among many comments is a comment.
    let holds_flags =
        2 * texts().filter(is_flag).count() >= texts().count() || texts().any(|it| is_among(&["false"], it));
    let wanted = texts().find(|text| is_flag(text) && !is_false(text)).unwrap_or("TRUE");
    holds_flags.then(|| {
        format!(
            "`{field}` holds the text {sample:?}, and `where` keeps any text; write `where {field} == {wanted:?}`, or \
             leave those cells empty"
        )
    })
}

fn never_equal(field: &str, wanted: &str, cells: &[&Value]) -> Option<String> {
    let has_text = cells.iter().any(|cell| cell.as_str().is_some());
    let is_meant = |cell: &Value| !has_text || cell.to_json() == wanted;
    if let Some(cell) = cells.iter().find(|cell| is_no_text(cell) && is_meant(cell)) {
        let remedy = if matches!(cell, Value::Bool(_)) { format!("write `where {field}`, or ") } else { String::new() };
        return Some(format!(
            "`{field}` holds {}, and `==` matches only text; {remedy}put the values in quotes",
            cell.kind()
        ));
    }
    let texts = || cells.iter().filter_map(|cell| cell.as_str());
    let is_near = |text: &&str| *text != wanted && text.trim().to_lowercase() == wanted.trim().to_lowercase();
    let near = texts().find(is_near)?;
    // `m` and `M` may well be two things.
    let is_code = wanted.chars().count() < 3 && near.trim() != wanted;
    match texts().any(|text| text == wanted) {
        true if is_code => None,
        true => Some(format!("`{field}` is {wanted:?} in some rows and {near:?} in others; spell it the same in all")),
        false => Some(format!("no `{field}` is exactly {wanted:?}; write {near:?}, as the input does")),
    }
}

fn no_key(field: &str, cells: &[&Value]) -> Option<String> {
    let kind = cells.iter().find(|cell| is_no_text(cell))?.kind();
    Some(format!(
        "`{field}` holds {kind}, and `groupBy` skips all but text; put the values in quotes, or pass a CSV file"
    ))
}

fn is_no_text(cell: &Value) -> bool {
    !matches!(cell, Value::Null | Value::String(_))
}
