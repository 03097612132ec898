//! A result's field and a table's cell in one form, so that `Bug ` is `bug`, `12.50` is 12.5 and `yes` is true.

use std::collections::BTreeSet;

use crate::engine::Value;

/// What the field holds, which says how the cell is read.
#[derive(Clone, Copy, Default)]
pub(super) enum Kind {
    #[default]
    Text,
    Number,
    Flag,
    List,
}

impl Kind {
    pub fn of(value: &Value) -> Option<Self> {
        match value.bare() {
            Value::Null => None,
            Value::Number(_) => Some(Self::Number),
            Value::Bool(_) => Some(Self::Flag),
            Value::Array(_) => Some(Self::List),
            _ => Some(Self::Text),
        }
    }

    /// It is empty for null and for a blank cell.
    pub fn label(self, value: &Value) -> String {
        let text = match value.bare() {
            Value::Null => return String::new(),
            Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase(),
            Value::Array(elements) => return set(elements.iter().map(|it| Self::Text.label(it))),
            other => other.to_json().to_lowercase(),
        };
        match (self, text.as_str()) {
            (Self::Number, _) if text.parse::<i64>().is_err() => text.parse::<f64>().map_or(text, |it| it.to_string()),
            (Self::Number, _) => text.parse::<i64>().map_or(text, |it| it.to_string()),
            (Self::Flag, "true" | "yes" | "y" | "1") => "true".to_owned(),
            (Self::Flag, "false" | "no" | "n" | "0") => "false".to_owned(),
            (Self::List, cell) if !cell.is_empty() => match serde_json::from_str(cell) {
                Ok(list @ serde_json::Value::Array(_)) => self.label(&Value::from(&list)),
                _ => set(cell.split([',', ';', '|']).map(|it| it.trim().to_owned())),
            },
            _ => text,
        }
    }
}

/// The order of a list doesn't count.
fn set(labels: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(BTreeSet::from_iter(labels.filter(|it| !it.is_empty()))).join(", "))
}
