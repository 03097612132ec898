//! JSON that remembers which agent produced it.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Number;

/// Cloning shares the data, so a large result costs the same in one prompt as in a thousand.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    Array(Arc<[Value]>),
    Object(Arc<[(Arc<str>, Value)]>),
    /// An agent's result, or a part of one. What is inside holds no further quotes.
    Quoted(Arc<(Arc<Producer>, Value)>),
}

#[derive(Debug, PartialEq)]
pub struct Producer {
    pub agent: Box<str>,
    pub task: Box<str>,
}

impl Value {
    pub fn quoted(self, producer: Arc<Producer>) -> Self {
        Self::Quoted(Arc::new((producer, self)))
    }

    /// The value inside its quote, if it has one.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Quoted(quote) => &quote.1,
            _ => self,
        }
    }

    /// A field of a record, which keeps the record's producer.
    pub fn field(&self, name: &str) -> Option<Self> {
        self.stored_field(name).map(|field| self.inherit(field))
    }

    /// A field of a record, for looking at.
    pub fn peek(&self, name: &str) -> Option<&Self> {
        self.stored_field(name).map(Self::bare)
    }

    fn stored_field(&self, name: &str) -> Option<&Self> {
        let Self::Object(fields) = self.bare() else { return None };
        fields.iter().find(|(key, _)| **key == *name).map(|(_, field)| field)
    }

    /// Visits the producer of each quote, in the order of a prompt.
    pub fn each_producer(&self, visit: &mut impl FnMut(&Producer)) {
        match self {
            Self::Quoted(quote) => visit(&quote.0),
            Self::Array(elements) => elements.iter().for_each(|element| element.each_producer(visit)),
            Self::Object(fields) => fields.iter().for_each(|(_, field)| field.each_producer(visit)),
            _ => {}
        }
    }

    /// Whether one of its strings, or a field's name, passes the test.
    pub fn has_text(&self, test: &impl Fn(&str) -> bool) -> bool {
        match self.bare() {
            Self::String(text) => test(text),
            Self::Array(elements) => elements.iter().any(|element| element.has_text(test)),
            Self::Object(fields) => fields.iter().any(|(name, field)| test(name) || field.has_text(test)),
            _ => false,
        }
    }

    /// The elements of an array, which keep the array's producer.
    pub fn elements(&self) -> Option<impl Iterator<Item = Self>> {
        Some(self.as_array()?.iter().map(|element| self.inherit(element)))
    }

    fn inherit(&self, part: &Self) -> Self {
        match self {
            Self::Quoted(quote) => part.clone().quoted(quote.0.clone()),
            _ => part.clone(),
        }
    }

    /// An array's elements, or else the value alone.
    pub fn as_list(&self) -> &[Self] {
        self.as_array().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        match self.bare() {
            Self::Array(elements) => Some(elements),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.bare() {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// What `where FIELD` keeps.
    pub fn is_truthy(&self) -> bool {
        match self.bare() {
            Self::Null | Self::Bool(false) => false,
            Self::Number(number) => number.as_f64() != Some(0.0),
            Self::String(text) => !text.is_empty(),
            _ => true,
        }
    }

    /// What lets a `when` run its phase. Unlike in a filter, `0` does and `[]` doesn't.
    pub fn runs_phase(&self) -> bool {
        match self.bare() {
            Self::Number(_) => true,
            Self::Array(elements) => !elements.is_empty(),
            other => other.is_truthy(),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
            Self::Quoted(quote) => quote.1.kind(),
        }
    }

    /// The JSON of anything that serialises, with no quotes in it.
    pub fn of(data: &impl Serialize) -> Self {
        Self::from(&serde_json::to_value(data).expect("the engine's records have only string keys"))
    }

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(fields.into_iter().map(|(key, field)| (key.into(), field)).collect())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a value has only string keys")
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(number.clone()),
            Json::String(text) => Self::from(text.as_str()),
            Json::Array(elements) => elements.iter().map(Self::from).collect(),
            Json::Object(fields) => Self::record(fields.iter().map(|(key, field)| (key.as_str(), field.into()))),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(elements: I) -> Self {
        Self::Array(elements.into_iter().collect())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Number(number) => number.serialize(out),
            Self::String(text) => out.serialize_str(text),
            Self::Array(elements) => out.collect_seq(elements.iter()),
            Self::Object(fields) => out.collect_map(fields.iter().map(|(key, field)| (key, field))),
            Self::Quoted(quote) => quote.1.serialize(out),
        }
    }
}
