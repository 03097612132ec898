//! Expressions and the cells of decision tables, and their evaluation.

use indexmap::IndexSet;
use jiff::Timestamp;

use super::arithmetic::{self, Operator};
use super::functions::{self, Function};
use super::temporal::NoZone;
use super::value::{Comparator, Context, Kind, Value, decided_by};

const ITEM: &str = "item";

#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value),
    Name(String),
    List(Vec<Self>),
    Path(Box<Self>, Vec<String>),
    /// The items for which a test holds, or the one at an index.
    Filter(Box<Self>, Box<Self>),
    Call(&'static Function, Vec<Self>),
    Negative(Box<Self>),
    /// From left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Box<Self>, Comparator, Box<Self>),
    In(Box<Self>, Cell),
    InstanceOf(Box<Self>, Option<Kind>),
    All(Vec<Self>),
    Any(Vec<Self>),
    If(Box<[Self; 3]>),
    Quantified {
        is_some: bool,
        name: String,
        list: Box<Self>,
        test: Box<Self>,
    },
}

/// What an input must be. With no tests, it may be anything.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub is_negated: bool,
    /// One of them must hold. Each is one comparison, or the two of a range.
    pub tests: Vec<Vec<(Comparator, Expression)>>,
}

#[derive(Clone, Copy, Default)]
pub struct Environment<'a> {
    variables: Option<&'a Context>,
    /// The variable of the innermost filter, `some` or `every`, and what is around that.
    inner: Option<(&'a str, &'a Value, &'a Self)>,
    now: Timestamp,
}

impl<'a> Environment<'a> {
    pub fn new(variables: &'a Context, now: Timestamp) -> Self {
        Self { variables: Some(variables), inner: None, now }
    }

    fn get(&self, name: &str) -> Option<&'a Value> {
        match self.inner {
            Some((own, value, _)) if own == name => Some(value),
            Some((.., outer)) => outer.get(name),
            None => self.variables?.get(name),
        }
    }
}

impl Default for Expression {
    fn default() -> Self {
        Self::Literal(Value::Null)
    }
}

impl Expression {
    pub fn evaluate(&self, given: &Environment) -> Result<Value, NoZone> {
        let truth = |it: &Self| it.evaluate(given).map(|value| value.truth());
        let each = |parts: &[Self]| parts.iter().map(|it| it.evaluate(given)).collect::<Result<Vec<_>, _>>();
        Ok(match self {
            Self::Literal(value) => value.clone(),
            Self::Name(name) => given.get(name).cloned().unwrap_or_default(),
            Self::List(items) => Value::List(each(items)?),
            Self::Path(start, names) => names
                .iter()
                .try_fold(start.evaluate(given)?, |it, name| functions::property(&it, name))
                .unwrap_or_default(),
            Self::Filter(list, test) => test.filter(&list.evaluate(given)?, given)?,
            Self::Call(function, arguments) => (function.apply)(&each(arguments)?, given.now).unwrap_or_default(),
            Self::Negative(inner) => arithmetic::negate(&inner.evaluate(given)?).unwrap_or_default(),
            Self::Arithmetic(first, rest) => {
                rest.iter().try_fold(first.evaluate(given)?, |left, (operator, right)| {
                    Ok(operator.apply(&left, &right.evaluate(given)?).unwrap_or_default())
                })?
            }
            Self::Compare(left, comparator, right) => {
                comparator.apply(&left.evaluate(given)?, &right.evaluate(given)?)?.into()
            }
            Self::In(value, cell) => decided_by(true, cell.truths(&value.evaluate(given)?, given))?.into(),
            Self::InstanceOf(value, kind) => Value::Boolean(kind.is_some() && value.evaluate(given)?.kind() == *kind),
            Self::All(parts) => decided_by(false, parts.iter().map(truth))?.into(),
            Self::Any(parts) => decided_by(true, parts.iter().map(truth))?.into(),
            Self::If(parts) => parts[if truth(&parts[0])? == Some(true) { 1 } else { 2 }].evaluate(given)?,
            Self::Quantified { is_some, name, list, test } => {
                let list = list.evaluate(given)?;
                let Some(items) = functions::items(&list) else { return Ok(Value::Null) };
                let holds =
                    |item| Ok(test.evaluate(&Environment { inner: Some((name, item, given)), ..*given })?.truth());
                decided_by(*is_some, items.iter().map(holds))?.into()
            }
        })
    }

    fn filter(&self, list: &Value, given: &Environment) -> Result<Value, NoZone> {
        let Some(items) = functions::items(list) else { return Ok(Value::Null) };
        let on = |item| self.evaluate(&Environment { inner: Some((ITEM, item, given)), ..*given });
        if let Value::Number(index) = on(&Value::Null)? {
            return Ok(functions::at(items, &index).cloned().unwrap_or_default());
        }
        let mut kept = Vec::new();
        for item in items {
            kept.extend((on(item)?.truth() == Some(true)).then(|| item.clone()));
        }
        Ok(Value::List(kept))
    }

    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Literal(_) | Self::Name(_) => Vec::new(),
            Self::List(parts) | Self::Call(_, parts) | Self::All(parts) | Self::Any(parts) => parts.iter().collect(),
            Self::Path(inner, _) | Self::Negative(inner) | Self::InstanceOf(inner, _) => vec![inner],
            Self::Arithmetic(first, rest) => [&**first].into_iter().chain(rest.iter().map(|it| &it.1)).collect(),
            Self::Compare(left, _, right)
            | Self::Filter(left, right)
            | Self::Quantified { list: left, test: right, .. } => vec![left, right],
            Self::In(value, cell) => [&**value].into_iter().chain(cell.bounds()).collect(),
            Self::If(parts) => parts.iter().collect(),
        }
    }

    /// The variables that it reads.
    pub fn names(&self) -> IndexSet<&str> {
        match (self, self.bound_name(), &self.parts()[..]) {
            (Self::Name(name), ..) => [name.as_str()].into(),
            (_, Some(name), [list, test]) => {
                list.names().into_iter().chain(test.names().into_iter().filter(|it| *it != name)).collect()
            }
            _ => self.parts().into_iter().flat_map(Self::names).collect(),
        }
    }

    /// What its second part calls each item of its first.
    pub fn bound_name(&self) -> Option<&str> {
        match self {
            Self::Quantified { name, .. } => Some(name),
            Self::Filter(..) => Some(ITEM),
            _ => None,
        }
    }

    /// Its value, if that depends on no variable and not on the clock.
    pub fn constant(&self) -> Option<Value> {
        self.is_constant().then(|| self.evaluate(&Environment::default()).ok())?
    }

    fn is_constant(&self) -> bool {
        match self {
            Self::Name(_) => false,
            Self::Call(_, arguments) if arguments.is_empty() => false,
            _ => self.parts().into_iter().all(Self::is_constant),
        }
    }
}

impl Cell {
    pub fn admits(&self, value: &Value, given: &Environment) -> Result<bool, NoZone> {
        Ok(self.tests.is_empty() || decided_by(true, self.truths(value, given))? == Some(!self.is_negated))
    }

    /// For a cell whose bounds are constants.
    pub fn has(&self, value: &Value) -> bool {
        self.admits(value, &Environment::default()).unwrap_or(false)
    }

    /// The place of the first test that holds, which is a value's priority.
    pub fn rank(&self, value: &Value) -> Option<usize> {
        self.truths(value, &Environment::default()).position(|truth| matches!(truth, Ok(Some(true))))
    }

    pub fn bounds(&self) -> impl Iterator<Item = &Expression> {
        self.tests.iter().flatten().map(|(_, bound)| bound)
    }

    fn truths(&self, value: &Value, given: &Environment) -> impl Iterator<Item = Result<Option<bool>, NoZone>> {
        let compare = move |(comparator, bound): &(Comparator, Expression)| match bound.evaluate(given)? {
            Value::List(items) if *comparator == Comparator::Equal => {
                decided_by(true, items.iter().map(|item| comparator.apply(value, item)))
            }
            bound => comparator.apply(value, &bound),
        };
        self.tests.iter().map(move |test| decided_by(false, test.iter().map(compare)))
    }
}
