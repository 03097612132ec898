//! What is known of a value that passes by name from one part of an app to another.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::app::feel::{Expression, Kind, Value};
use crate::app::model::Field;
use crate::text::{Code, Report, Span, words};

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

    /// As far as it shows without the types of its variables.
    pub fn of_expression(expression: &Expression) -> Self {
        match (expression.constant(), expression) {
            (Some(Value::String(text)), _) => Self { kind: Some(Kind::String), strings: Some([text].into()) },
            (Some(value), _) => Self { kind: value.kind(), strings: None },
            (_, Expression::Call(function, _)) => Self { kind: function.gives, strings: None },
            (_, Expression::List(_)) => Self::of_kind(Kind::Compound),
            _ => Self::default(),
        }
    }

    pub fn of_entries<'a>(entries: impl Iterator<Item = &'a Expression>) -> Self {
        let given = entries.filter(|entry| entry.constant() != Some(Value::Null));
        given.map(Self::of_expression).reduce(Self::or).unwrap_or_default()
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
        if let Some(kind) = self.kind.filter(|&kind| !kind.meets(field.kind())) {
            return Some(format!("is {kind}, and in {} it is {}", field.shape, field.kind()));
        }
        let stray = self.strings.as_ref()?.difference(wanted.strings.as_ref()?).map(String::as_str).collect::<Vec<_>>();
        (!stray.is_empty())
            .then(|| format!("may be {}, which its `sh:in` in {} lacks", words::list(stray, "or"), field.shape))
    }

    /// Why such a value is never equal to, or comparable with, this one.
    pub fn never_meets(&self, value: &Value, is_ordering: bool) -> Option<String> {
        match (self.kind.zip(value.kind()), &self.strings, value) {
            (Some((own, Kind::String)), ..) if own.is_temporal() && value.temporal().is_some() => None,
            (Some((Kind::String, other)), ..) if other.is_temporal() => None,
            (Some((own, other)), ..) if own != other => Some(format!("is {own}, and {value} is {other}")),
            (_, Some(all), Value::String(text)) if !is_ordering && !all.contains(text) => {
                Some(format!("is never {value}, only {}", words::list(all.iter().map(String::as_str), "or")))
            }
            _ => None,
        }
    }

    pub fn check_zone(&self, bound: &Value, at: Span, report: &mut Report) {
        if self.kind == Some(Kind::DateTime) && bound.temporal().is_some_and(|it| it.is_local()) {
            let message = format!("{bound} has no time zone, and what it is compared with may have one");
            report.add(Code::NoTimeZone, at, message).help("add `Z`, an offset such as `+01:00`, or `@Europe/Paris`");
        }
    }
}

pub(super) type Variables = IndexMap<String, Type>;
