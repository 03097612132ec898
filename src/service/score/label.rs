//! A result's field and a table's cell in one form, so that `Bug ` is `bug`, `12.50` is 12.5 and `yes` is true.

use std::collections::BTreeSet;

use super::notation::Notation;
use crate::engine::Value;

/// What the field holds, which says how the cell is read.
#[derive(Clone, Copy, Default)]
pub(super) enum Kind {
    #[default]
    Text,
    Number,
    Flag,
    Texts,
    Numbers,
}

impl Kind {
    pub fn of(value: &Value) -> Option<Self> {
        match value.bare() {
            Value::Null => None,
            Value::Number(_) => Some(Self::Number),
            Value::Bool(_) => Some(Self::Flag),
            Value::Array(elements) if matches!(elements.first().map(Value::bare), Some(Value::Number(_))) => {
                Some(Self::Numbers)
            }
            Value::Array(_) => Some(Self::Texts),
            _ => Some(Self::Text),
        }
    }

    /// It is empty for null and for a blank cell.
    pub fn label(self, value: &Value, notation: Notation) -> String {
        let of_element =
            |it: &Value| (if matches!(self, Self::Numbers) { Self::Number } else { Self::Text }).label(it, notation);
        let text = match value.bare() {
            Value::Null => return String::new(),
            Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase(),
            Value::Array(elements) => return set(elements.iter().map(of_element)),
            Value::Number(number) => return Notation::default().read(&number.to_string()).unwrap_or_default(),
            other => other.to_json().to_lowercase(),
        };
        match (self, text.as_str()) {
            (Self::Number, _) => {
                let other = Notation { has_decimal_comma: !notation.has_decimal_comma, ..notation };
                notation.read(&text).or_else(|| other.read(&text)).unwrap_or(text)
            }
            (Self::Flag, "true" | "yes" | "y" | "1") => "true".to_owned(),
            (Self::Flag, "false" | "no" | "n" | "0") => "false".to_owned(),
            (Self::Texts | Self::Numbers, cell) if !cell.is_empty() => match serde_json::from_str(cell) {
                Ok(list @ serde_json::Value::Array(_)) => self.label(&Value::from(&list), notation),
                _ => set(cell.split(notation.separators()).map(|it| of_element(&it.into()))),
            },
            _ => text,
        }
    }
}

/// The order of a list doesn't count.
fn set(labels: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(BTreeSet::from_iter(labels.filter(|it| !it.is_empty()))).join(", "))
}
