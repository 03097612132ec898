//! From text to FEEL, through grammar/feel.pest.

use std::sync::LazyLock;

use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::Pair;
use regex::Regex;

use super::arithmetic::Operator;
use super::expression::{Cell, Expression};
use super::functions::FUNCTIONS;
use super::temporal::Temporal;
use super::value::{Comparator, Kind, Value};
use crate::text::words::{self, ticked};

const MAX_DEPTH: usize = 32;
/// The parser may try what follows an `in` three times, so nested ones multiply.
const MAX_INS: usize = 10;
const OF_TIME: &str = "dates, times and durations are written as in `2030-01-31`, `09:30:00`, \
                       `2030-01-31T09:30:00+01:00`, `P1DT2H` and `P1Y6M`";

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/feel.pest"]
struct Grammar;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    pub message: String,
    pub help: String,
}

impl Mistake {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into() }
    }
}

pub fn cell(text: &str) -> Result<Cell, Mistake> {
    let help = "an input cell is `-`, or a list of values, comparisons and ranges, perhaps inside `not(…)`; \
                a string needs double quotes";
    let whole = parse(Rule::cell, text, help)?;
    let is_negated = whole.as_rule() == Rule::negated;
    let cell = Cell { is_negated, ..tests(if is_negated { first(whole) } else { whole })? };
    cell.bounds().try_for_each(refuse_nulls).map(|()| cell.clone())
}

/// It may start with `=`, as Camunda's do.
pub fn expression(text: &str) -> Result<Expression, Mistake> {
    let read = unchecked(text)?;
    refuse_nulls(&read).map(|()| read)
}

/// Also one with a part that is always null.
pub fn unchecked(text: &str) -> Result<Expression, Mistake> {
    let help = if ["${", "#{"].iter().any(|it| text.trim_start().starts_with(it)) {
        "write it in FEEL, without the braces"
    } else {
        "docs/app-model.md lists what an expression may have; a string needs double quotes"
    };
    read(parse(Rule::whole, text, help)?)
}

/// A misspelt date would be null, and so silently match nothing.
fn refuse_nulls(expression: &Expression) -> Result<(), Mistake> {
    expression.parts().into_iter().try_for_each(refuse_nulls)?;
    let what = match expression {
        Expression::Call(function, _) => format!("this `{}(…)`", function.name),
        Expression::Arithmetic(..) | Expression::Negative(_) | Expression::Path(..) => "a part of this".to_owned(),
        _ => return Ok(()),
    };
    match expression.constant() {
        Some(Value::Null) => Err(Mistake::new(format!("{what} has no value"), OF_TIME)),
        _ => Ok(()),
    }
}

fn parse<'a>(rule: Rule, text: &'a str, help: &str) -> Result<Pair<'a, Rule>, Mistake> {
    let text = text.trim();
    check_depth(text)?;
    let mut pairs = Grammar::parse(rule, text).map_err(|error| {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let place = match &text[at..] {
            "" => "; it ends too soon".to_owned(),
            _ if at == 0 => String::new(),
            rest => format!(", from {} on", ticked(rest)),
        };
        Mistake::new(format!("{} is outside the supported FEEL{place}", ticked(text)), help)
    })?;
    Ok(first(pairs.next().expect("the rule has matched")))
}

/// The parser recurses, so depth is counted first.
fn check_depth(text: &str) -> Result<(), Mistake> {
    static NESTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:\\.|[^"\\])*"|[()\[\]]|(?-u:\b)(?:if|some|every|in)(?-u:\b)"#).expect("it is valid")
    });
    let (mut brackets, mut keywords, mut ins) = (0_usize, 0, 0);
    for token in NESTING.find_iter(text) {
        match token.as_str() {
            "(" | "[" => brackets += 1,
            ")" | "]" => brackets = brackets.saturating_sub(1),
            "in" => ins += 1,
            "if" | "some" | "every" => keywords += 1,
            _ => {}
        }
        if brackets + keywords > MAX_DEPTH || ins > MAX_INS {
            let message = format!("this is nested over {MAX_DEPTH} deep, or has `in` over {MAX_INS} times");
            return Err(Mistake::new(message, "move the logic to a decision table"));
        }
    }
    Ok(())
}

fn first(pair: Pair<Rule>) -> Pair<Rule> {
    pair.into_inner().next().expect("the grammar gives it a part")
}

fn parts(pair: Pair<Rule>) -> Vec<Pair<Rule>> {
    pair.into_inner().filter(|it| !matches!(it.as_rule(), Rule::and | Rule::or | Rule::in_ | Rule::if_)).collect()
}

fn tests(pair: Pair<Rule>) -> Result<Cell, Mistake> {
    let all = pair.into_inner().flat_map(|it| if it.as_rule() == Rule::tests { parts(it) } else { vec![it] });
    Ok(Cell { is_negated: false, tests: all.map(test).collect::<Result<_, _>>()? })
}

fn test(pair: Pair<Rule>) -> Result<Vec<(Comparator, Expression)>, Mistake> {
    Ok(match &parts(pair)[..] {
        [opening, low, high, closing] => vec![
            (if opening.as_str() == "[" { Comparator::AtLeast } else { Comparator::Greater }, read(low.clone())?),
            (if closing.as_str() == "]" { Comparator::AtMost } else { Comparator::Less }, read(high.clone())?),
        ],
        [sign, bound] => vec![(comparator(sign), read(bound.clone())?)],
        alone => vec![(Comparator::Equal, read(alone[0].clone())?)],
    })
}

fn read(pair: Pair<Rule>) -> Result<Expression, Mistake> {
    let inner = parts(pair.clone());
    let boxed = |part: &Pair<Rule>| read(part.clone()).map(Box::new);
    let each = |parts: &[Pair<Rule>]| parts.iter().cloned().map(read).collect::<Result<Vec<_>, _>>();
    Ok(match (pair.as_rule(), &inner[..]) {
        (Rule::name, _) => Expression::Name(pair.as_str().to_owned()),
        (Rule::list, items) => Expression::List(each(items)?),
        (Rule::call, [name, arguments @ ..]) => call(name.as_str(), arguments)?,
        (Rule::negative, [inner]) => Expression::Negative(boxed(inner)?),
        (Rule::at, [quoted]) => {
            let found = Temporal::parse(quoted.as_str().trim_matches('"'));
            let message = || format!("{} is no date, time or duration", ticked(pair.as_str()));
            Expression::Literal(Value::Temporal(found.ok_or_else(|| Mistake::new(message(), OF_TIME))?))
        }
        (_, []) => Expression::Literal(literal(pair)),
        (_, [only]) => read(only.clone())?,
        (Rule::filtered, [list, test]) => Expression::Filter(boxed(list)?, boxed(test)?),
        (Rule::path, [start, names @ ..]) => {
            Expression::Path(boxed(start)?, names.iter().map(|it| it.as_str().to_owned()).collect())
        }
        (Rule::sum | Rule::product, [start, rest @ ..]) => {
            let step = |it: &[Pair<Rule>]| Ok((operator(&it[0]), read(it[1].clone())?));
            Expression::Arithmetic(boxed(start)?, rest.chunks(2).map(step).collect::<Result<_, _>>()?)
        }
        (Rule::comparison, [left, sign, right]) => Expression::Compare(boxed(left)?, comparator(sign), boxed(right)?),
        (Rule::comparison, [value, rest]) => match rest.as_rule() {
            Rule::kind => Expression::InstanceOf(boxed(value)?, Kind::named(rest.as_str())),
            Rule::between => {
                let range = [Comparator::AtLeast, Comparator::AtMost].into_iter().zip(each(&parts(rest.clone()))?);
                Expression::In(boxed(value)?, Cell { is_negated: false, tests: vec![range.collect()] })
            }
            _ => Expression::In(boxed(value)?, tests(rest.clone())?),
        },
        (Rule::choice, three) => Expression::If(each(three)?.try_into().expect("the grammar gives it three parts")),
        (Rule::quantified, [word, name, list, test]) => Expression::Quantified {
            is_some: word.as_str() == "some",
            name: name.as_str().to_owned(),
            list: boxed(list)?,
            test: boxed(test)?,
        },
        (Rule::both, all) => Expression::All(each(all)?),
        (_, all) => Expression::Any(each(all)?),
    })
}

fn call(name: &str, arguments: &[Pair<Rule>]) -> Result<Expression, Mistake> {
    let function = FUNCTIONS.iter().find(|it| it.name == name).ok_or_else(|| {
        let help =
            format!("it has {}", words::series(&FUNCTIONS.iter().map(|it| ticked(it.name)).collect::<Vec<_>>(), "and"));
        Mistake::new(format!("the function {} is outside the supported FEEL", ticked(name)), help)
    })?;
    let arguments: Vec<Vec<Pair<Rule>>> = arguments.iter().cloned().map(parts).collect();
    let given = |(place, parameter): (usize, &&str)| match &arguments[place][..] {
        [unnamed] => Some(unnamed.clone()),
        _ => arguments.iter().find(|it| it.len() == 2 && it[0].as_str() == *parameter).map(|it| it[1].clone()),
    };
    let forms = function.forms.iter().filter(|form| form.len() == arguments.len());
    let ordered = forms.filter_map(|form| form.iter().enumerate().map(given).collect::<Option<Vec<_>>>()).next();
    let ordered = ordered.ok_or_else(|| {
        let forms: Vec<String> = function.forms.iter().map(|form| format!("`{name}({})`", form.join(", "))).collect();
        Mistake::new(format!("`{name}` doesn't take these arguments"), format!("write {}", words::series(&forms, "or")))
    })?;
    Ok(Expression::Call(function, ordered.into_iter().map(read).collect::<Result<_, _>>()?))
}

fn operator(sign: &Pair<Rule>) -> Operator {
    match sign.as_str() {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        _ => Operator::Divide,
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
