//! FEEL's values: exact numbers, and a logic in which `None` is the third answer.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Number(BigDecimal),
    String(String),
    List(Vec<Value>),
    Context(Context),
}

pub type Context = IndexMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Number,
    String,
    /// A list or a context, which nothing here can look into.
    Compound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Value {
    /// Null is of every kind.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Null => None,
            Self::Boolean(_) => Some(Kind::Boolean),
            Self::Number(_) => Some(Kind::Number),
            Self::String(_) => Some(Kind::String),
            Self::List(_) | Self::Context(_) => Some(Kind::Compound),
        }
    }

    pub fn truth(&self) -> Option<bool> {
        if let Self::Boolean(truth) = self { Some(*truth) } else { None }
    }

    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => Some(left.cmp(right)),
            (Self::String(left), Self::String(right)) => Some(left.cmp(right)),
            _ => None,
        }
    }
}

impl Comparator {
    pub fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }

    pub fn apply(self, left: &Value, right: &Value) -> Option<bool> {
        let are_alike = left.kind().zip(right.kind()).is_none_or(|(left, right)| left == right);
        match self {
            Self::Equal => are_alike.then(|| left == right),
            Self::Unequal => are_alike.then(|| left != right),
            Self::Less => left.order(right).map(Ordering::is_lt),
            Self::AtMost => left.order(right).map(Ordering::is_le),
            Self::Greater => left.order(right).map(Ordering::is_gt),
            Self::AtLeast => left.order(right).map(Ordering::is_ge),
        }
    }
}

/// `and` is decided by one `false`, and `or` by one `true`. Failing that, one unknown makes the whole unknown.
pub fn decided_by(decisive: bool, truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let truths: Vec<Option<bool>> = truths.collect();
    if truths.contains(&Some(decisive)) { Some(decisive) } else { (!truths.contains(&None)).then_some(!decisive) }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Compound => "a list",
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// Numbers go through their text both ways, so that none becomes a float.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Boolean(truth) => truth.serialize(out),
            Self::Number(number) => RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(out),
            Self::String(text) => text.serialize(out),
            Self::List(values) => values.serialize(out),
            Self::Context(values) => values.serialize(out),
        }
    }
}

/// What is inside a list or an object is left out, since no expression can reach it.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(input)?;
        Ok(match raw.get() {
            "null" => Self::Null,
            text @ ("true" | "false") => Self::Boolean(text == "true"),
            text if text.starts_with(['[', '{']) => Self::List(Vec::new()),
            text if text.starts_with('"') => Self::String(serde_json::from_str(text).map_err(D::Error::custom)?),
            text => Self::Number(text.parse().map_err(D::Error::custom)?),
        })
    }
}
