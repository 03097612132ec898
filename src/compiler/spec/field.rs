//! A value that keeps its span, and whose mistakes don't stop its siblings from being read.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

use crate::text::{Span, Spanned};

#[derive(Debug)]
pub struct Field<T> {
    /// `None` if it is missing or wrong, which the reader has reported.
    value: Option<T>,
    pub span: Span,
}

/// Reads a required and an optional field alike.
pub trait Lookup<T> {
    fn spanned(&self) -> Option<Spanned<&T>>;

    fn get(&self) -> Option<&T> {
        self.spanned().map(|field| field.value)
    }
}

/// Reads the sound elements of an optional list.
pub trait List<T> {
    fn each<'a>(&'a self) -> impl Iterator<Item = Spanned<&'a T>>
    where
        T: 'a;
}

impl<T> Field<T> {
    pub fn into_value(self) -> Option<T> {
        self.value
    }
}

impl<T> Lookup<T> for Field<T> {
    fn spanned(&self) -> Option<Spanned<&T>> {
        Some(Spanned::new(self.value.as_ref()?, self.span))
    }
}

impl<T> Lookup<T> for Option<Field<T>> {
    fn spanned(&self) -> Option<Spanned<&T>> {
        self.as_ref()?.spanned()
    }
}

impl<T> List<T> for Option<Field<Vec<Field<T>>>> {
    fn each<'a>(&'a self) -> impl Iterator<Item = Spanned<&'a T>>
    where
        T: 'a,
    {
        self.get().into_iter().flatten().filter_map(Field::spanned)
    }
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self { value: None, span: Span::default() }
    }
}

/// The reader answers a tuple struct, which the format has none of, with a span and then the value.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_tuple_struct("Field", 3, FieldVisitor(PhantomData))
    }
}

struct FieldVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FieldVisitor<T> {
    type Value = Field<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a span and a value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Field<T>, A::Error> {
        let span = Span::new(parts.next_element()?.unwrap_or(0), parts.next_element()?.unwrap_or(0));
        Ok(Field { span, value: parts.next_element()? })
    }
}

impl<T: JsonSchema> JsonSchema for Field<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}
