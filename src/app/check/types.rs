//! What is known of a value that passes by name from one part of an app to another.

use std::collections::BTreeSet;

use crate::app::feel::{Kind, Value};
use crate::app::model::Field;
use crate::text::words;

#[derive(Clone, Debug, Default)]
pub struct Type {
    /// `None` if it is unknown, or varies.
    pub kind: Option<Kind>,
    /// The only strings that it can be, if they are listed.
    pub strings: Option<BTreeSet<String>>,
}

impl Type {
    pub fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), strings: None }
    }

    pub fn of_field(field: Field) -> Self {
        let options: BTreeSet<String> = field.options().into_iter().map(str::to_owned).collect();
        Self {
            kind: Some(field.kind()),
            strings: Some(options).filter(|it| !it.is_empty() && field.kind() == Kind::String),
        }
    }

    pub fn of_values<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        let of_one = |value: &Value| Self {
            kind: value.kind(),
            strings: if let Value::String(text) = value { Some([text.clone()].into()) } else { None },
        };
        values.filter(|value| value.kind().is_some()).map(of_one).reduce(Self::or).unwrap_or_default()
    }

    pub fn or(self, other: Self) -> Self {
        let strings = self.strings.zip(other.strings).map(|(mut these, those)| {
            these.extend(those);
            these
        });
        Self { kind: self.kind.filter(|&kind| Some(kind) == other.kind), strings }
    }

    /// Why such a value can't always go into the field.
    pub fn clash_with(&self, field: Field) -> Option<String> {
        let wanted = Self::of_field(field);
        if let Some(kind) = self.kind.filter(|&kind| kind != field.kind()) {
            return Some(format!("is {kind}, and in {} it is {}", field.shape, field.kind()));
        }
        let stray = self.strings.as_ref()?.difference(wanted.strings.as_ref()?).map(String::as_str).collect::<Vec<_>>();
        (!stray.is_empty())
            .then(|| format!("may be {}, which its `sh:in` in {} lacks", words::list(stray, "or"), field.shape))
    }

    /// Why such a value is never equal to, or comparable with, this one.
    pub fn never_meets(&self, value: &Value, is_ordering: bool) -> Option<String> {
        match (self.kind.zip(value.kind()), &self.strings, value) {
            (Some((own, other)), ..) if own != other => Some(format!("is {own}, and {value} is {other}")),
            (_, Some(all), Value::String(text)) if !is_ordering && !all.contains(text) => {
                Some(format!("is never {value}, only {}", words::list(all.iter().map(String::as_str), "or")))
            }
            _ => None,
        }
    }
}
