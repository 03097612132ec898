//! FEEL's values: exact numbers, and a logic in which `None` is the third answer.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::temporal::{NoZone, Temporal};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Number(BigDecimal),
    String(String),
    Temporal(Temporal),
    List(Vec<Value>),
    Context(Context),
}

pub type Context = IndexMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Number,
    String,
    Date,
    Time,
    DateTime,
    /// Of days and time.
    Duration,
    /// A duration of years and months.
    Months,
    /// A list or a context.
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
            Self::Temporal(Temporal::Date(_)) => Some(Kind::Date),
            Self::Temporal(Temporal::Time(..)) => Some(Kind::Time),
            Self::Temporal(Temporal::DateTime(..)) => Some(Kind::DateTime),
            Self::Temporal(Temporal::Duration(_)) => Some(Kind::Duration),
            Self::Temporal(Temporal::Months(_)) => Some(Kind::Months),
            Self::List(_) | Self::Context(_) => Some(Kind::Compound),
        }
    }

    pub fn truth(&self) -> Option<bool> {
        if let Self::Boolean(truth) = self { Some(*truth) } else { None }
    }

    /// JSON has no dates, so text in the form of one counts where one is wanted.
    pub fn temporal(&self) -> Option<Temporal> {
        match self {
            Self::Temporal(temporal) => Some(temporal.clone()),
            Self::String(text) => Temporal::parse(text),
            _ => None,
        }
    }

    /// The date, time or duration that this text spells, or else itself.
    pub fn typed(&self) -> Cow<'_, Self> {
        self.temporal().map_or(Cow::Borrowed(self), |temporal| Cow::Owned(Self::Temporal(temporal)))
    }

    pub fn order(&self, other: &Self) -> Result<Option<Ordering>, NoZone> {
        match (self, other, self.temporal().zip(other.temporal())) {
            (Self::Number(left), Self::Number(right), _) => Ok(Some(left.cmp(right))),
            (.., Some((left @ Temporal::DateTime(..), right @ Temporal::DateTime(..)))) => left.order(&right),
            (Self::String(left), Self::String(right), _) => Ok(Some(left.cmp(right))),
            (.., Some((left, right))) => left.order(&right),
            _ => Ok(None),
        }
    }

    fn equals(&self, other: &Self) -> Result<Option<bool>, NoZone> {
        let are_alike = self.kind().zip(other.kind()).is_none_or(|(left, right)| left == right);
        Ok(self.order(other)?.map(Ordering::is_eq).or(are_alike.then(|| self == other)))
    }

    /// Numbers go through their text, so that none becomes a float.
    fn read(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes().first() {
            _ if depth > MAX_DEPTH => {
                return Err(serde::de::Error::custom(format!("it is nested over {MAX_DEPTH} deep")));
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::List(items.into_iter().map(|it| Self::read(it, depth + 1)).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let fields: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
                let read = |(name, raw)| Self::read(raw, depth + 1).map(|value| (name, value));
                Self::Context(fields.into_iter().map(read).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Self::String(serde_json::from_str(text)?),
            Some(b't' | b'f') => Self::Boolean(text == "true"),
            Some(b'n') => Self::Null,
            _ => Self::Number(text.parse().map_err(serde::de::Error::custom)?),
        })
    }
}

impl From<Option<bool>> for Value {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Boolean)
    }
}

impl Kind {
    /// By its name in FEEL, in DMN's `typeRef` or in XML Schema.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "number" | "integer" | "long" | "double" | "decimal" => Self::Number,
            "string" => Self::String,
            "boolean" => Self::Boolean,
            "date" => Self::Date,
            "time" => Self::Time,
            "date and time" | "dateTime" => Self::DateTime,
            "days and time duration" | "dayTimeDuration" => Self::Duration,
            "years and months duration" | "yearMonthDuration" => Self::Months,
            _ => return None,
        })
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::DateTime | Self::Duration | Self::Months)
    }

    /// Whether a value of one may stand for one of the other, as text may for a date.
    pub fn meets(self, other: Self) -> bool {
        self == other || [self, other].contains(&Self::String) && (self.is_temporal() || other.is_temporal())
    }
}

impl Comparator {
    pub fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Option<bool>, NoZone> {
        Ok(match self {
            Self::Equal => left.equals(right)?,
            Self::Unequal => left.equals(right)?.map(|it| !it),
            Self::Less => left.order(right)?.map(Ordering::is_lt),
            Self::AtMost => left.order(right)?.map(Ordering::is_le),
            Self::Greater => left.order(right)?.map(Ordering::is_gt),
            Self::AtLeast => left.order(right)?.map(Ordering::is_ge),
        })
    }
}

/// `and` is decided by one `false`, and `or` by one `true`. Failing that, one unknown makes the whole unknown.
pub fn decided_by(
    decisive: bool,
    truths: impl Iterator<Item = Result<Option<bool>, NoZone>>,
) -> Result<Option<bool>, NoZone> {
    let mut whole = Ok(Some(!decisive));
    for truth in truths {
        match truth {
            Ok(Some(truth)) if truth == decisive => return Ok(Some(decisive)),
            Ok(Some(_)) => {}
            unknown => whole = whole.and(unknown),
        }
    }
    whole
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Date => "a date",
            Self::Time => "a time",
            Self::DateTime => "a date and time",
            Self::Duration => "a duration of days and time",
            Self::Months => "a duration of years and months",
            Self::Compound => "a list",
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Boolean(truth) => truth.serialize(out),
            Self::Number(number) => RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(out),
            Self::String(text) => text.serialize(out),
            Self::Temporal(temporal) => out.collect_str(temporal),
            Self::List(values) => values.serialize(out),
            Self::Context(values) => values.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::read(&Box::<RawValue>::deserialize(input)?, 0).map_err(D::Error::custom)
    }
}
