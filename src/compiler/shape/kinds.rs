//! Sets of JSON's six kinds of value.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use serde_json::Value;

use crate::text::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const OBJECT: Self = Self(1);
    pub const ARRAY: Self = Self(2);
    pub const STRING: Self = Self(4);
    pub const NUMBER: Self = Self(8);
    pub const BOOLEAN: Self = Self(16);
    pub const NULL: Self = Self(32);
    pub const ALL: Self = Self(63);

    const NAMES: [(Self, &str); 6] = [
        (Self::OBJECT, "object"),
        (Self::ARRAY, "array"),
        (Self::STRING, "string"),
        (Self::NUMBER, "number"),
        (Self::BOOLEAN, "boolean"),
        (Self::NULL, "null"),
    ];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// The kind that a JSON Schema `type` names.
    pub fn named(name: &str) -> Self {
        let name = if name == "integer" { "number" } else { name };
        Self::NAMES.iter().find(|(_, known)| *known == name).map_or(Self::ALL, |&(kind, _)| kind)
    }

    pub fn meets(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// Whether there are some kinds, and all of them are among `others`.
    pub fn is_only(self, others: Self) -> bool {
        self != Self::NONE && self - others == Self::NONE
    }

    pub fn each(self) -> impl Iterator<Item = (Self, &'static str)> {
        Self::NAMES.into_iter().filter(move |&(kind, _)| self.meets(kind))
    }
}

/// "an object or null"
impl fmt::Display for Kinds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let phrase = |(kind, name): (Self, &str)| match kind {
            Self::NULL => name.to_owned(),
            Self::OBJECT | Self::ARRAY => format!("an {name}"),
            _ => format!("a {name}"),
        };
        out.write_str(&words::series(&self.each().map(phrase).collect::<Vec<_>>(), "or"))
    }
}

impl Default for Kinds {
    fn default() -> Self {
        Self::ALL
    }
}

impl FromIterator<Self> for Kinds {
    fn from_iter<I: IntoIterator<Item = Self>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Kinds {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
