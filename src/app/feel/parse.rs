//! From text to FEEL, through grammar/feel.pest.

use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::Pair;

use super::{Cell, Comparator, Condition, Value};
use crate::text::words::ticked;

const MAX_PARENTHESES: usize = 64;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/feel.pest"]
struct Grammar;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    pub message: String,
    pub help: &'static str,
}

pub fn cell(text: &str) -> Result<Cell, Mistake> {
    let help = "an input cell is `-`, or a list of literals, comparisons and ranges, perhaps inside `not(…)`; \
                a string needs double quotes";
    let whole = parse(Rule::cell, text, help)?;
    let is_negated = whole.as_rule() == Rule::negated;
    let tests = if is_negated { first(whole) } else { whole };
    Ok(Cell { is_negated, tests: tests.into_inner().map(test).collect() })
}

pub fn entry(text: &str) -> Result<Value, Mistake> {
    parse(Rule::entry, text, "an output cell is one number, string in double quotes, `true`, `false` or `null`")
        .map(literal)
}

pub fn input(text: &str) -> Result<String, Mistake> {
    parse(Rule::input, text, "an input expression is one name, with no spaces").map(|name| name.as_str().to_owned())
}

pub fn condition(text: &str) -> Result<Condition, Mistake> {
    let help = match text.trim_start() {
        text if text.starts_with("${") || text.starts_with("#{") => "write it in FEEL, without the braces",
        text if text.starts_with('=') => "leave the first `=` out",
        _ => {
            "a condition has names, literals, comparisons, `and`, `or`, `not(…)` and parentheses; \
              a string needs double quotes"
        }
    };
    parse(Rule::condition, text, help).map(expression)
}

fn parse<'a>(rule: Rule, text: &'a str, help: &'static str) -> Result<Pair<'a, Rule>, Mistake> {
    let text = text.trim();
    if text.matches('(').count() > MAX_PARENTHESES && rule == Rule::condition {
        let message = format!("this has more than {MAX_PARENTHESES} parentheses");
        return Err(Mistake { message, help: "move the logic to a decision table" });
    }
    let mut pairs = Grammar::parse(rule, text).map_err(|error| {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let place = match &text[at..] {
            "" => "; it ends too soon".to_owned(),
            _ if at == 0 => String::new(),
            rest => format!(", from {} on", ticked(rest)),
        };
        Mistake { message: format!("{} is outside the supported FEEL{place}", ticked(text)), help }
    })?;
    Ok(first(pairs.next().expect("the rule has matched")))
}

fn first(pair: Pair<Rule>) -> Pair<Rule> {
    pair.into_inner().next().expect("the grammar gives it a part")
}

fn test(pair: Pair<Rule>) -> Vec<(Comparator, Value)> {
    match &pair.into_inner().collect::<Vec<_>>()[..] {
        [opening, low, high, closing] => vec![
            (if opening.as_str() == "[" { Comparator::AtLeast } else { Comparator::Greater }, literal(low.clone())),
            (if closing.as_str() == "]" { Comparator::AtMost } else { Comparator::Less }, literal(high.clone())),
        ],
        [sign, bound] => vec![(comparator(sign), literal(bound.clone()))],
        alone => vec![(Comparator::Equal, literal(alone[0].clone()))],
    }
}

fn expression(pair: Pair<Rule>) -> Condition {
    let parts: Vec<Pair<Rule>> = pair.clone().into_inner().collect();
    let boxed = |part: &Pair<Rule>| Box::new(expression(part.clone()));
    match (pair.as_rule(), &parts[..]) {
        (Rule::name, _) => Condition::Name(pair.as_str().to_owned()),
        (Rule::negation, [inner]) => Condition::Not(boxed(inner)),
        (_, []) => Condition::Literal(literal(pair)),
        (_, [only]) => expression(only.clone()),
        (Rule::comparison, [left, sign, right]) => Condition::Compare(boxed(left), comparator(sign), boxed(right)),
        (Rule::both, _) => Condition::All(parts.into_iter().step_by(2).map(expression).collect()),
        _ => Condition::Any(parts.into_iter().step_by(2).map(expression).collect()),
    }
}

fn comparator(sign: &Pair<Rule>) -> Comparator {
    match sign.as_str() {
        "!=" => Comparator::Unequal,
        "<" => Comparator::Less,
        "<=" => Comparator::AtMost,
        ">" => Comparator::Greater,
        ">=" => Comparator::AtLeast,
        _ => Comparator::Equal,
    }
}

fn literal(pair: Pair<Rule>) -> Value {
    match (pair.as_rule(), pair.as_str()) {
        (Rule::number, digits) => Value::Number(digits.parse().expect("the grammar admits only numbers")),
        (Rule::string, quoted) => Value::String(unescaped(&quoted[1..quoted.len() - 1])),
        (_, "null") => Value::Null,
        (_, word) => Value::Boolean(word == "true"),
    }
}

/// A backslash that starts no escape stands for itself.
fn unescaped(text: &str) -> String {
    let (mut units, mut rest): (Vec<u16>, &str) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let code = |digits: usize| u32::from_str_radix(escape.get(1..=digits)?, 16).ok().map(|code| (code, 1 + digits));
        let known = match escape.chars().next() {
            Some('n') => Some((0x0a, 1)),
            Some('r') => Some((0x0d, 1)),
            Some('t') => Some((0x09, 1)),
            Some(same @ ('"' | '\'' | '\\')) => Some((same.into(), 1)),
            Some('u') => code(4),
            Some('U') => code(6),
            _ => None,
        };
        let (code, length) = known.unwrap_or(('\\'.into(), 0));
        // Half of a surrogate pair is no character yet.
        match char::from_u32(code) {
            Some(letter) => units.extend(letter.encode_utf16(&mut [0; 2]).iter()),
            None => units.push(code.try_into().unwrap_or(0xfffd)),
        }
        rest = &escape[length..];
    }
    String::from_utf16_lossy(&units) + rest
}
