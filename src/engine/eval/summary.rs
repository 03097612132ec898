//! The short line that says what a step does.

use std::borrow::Cow;

use super::{Piece, Value};

const MAX_CHARACTERS: usize = 80;
const LABEL_FIELDS: [&str; 7] = ["label", "title", "name", "id", "key", "file", "path"];

pub fn render(pieces: &[Piece]) -> String {
    let mut characters: Vec<char> = Vec::new();
    for piece in pieces {
        let text = match piece {
            Piece::Text(text) => Cow::from(*text),
            Piece::Value(value) => label(value),
        };
        characters.extend(text.chars().take(MAX_CHARACTERS + 1 - characters.len()));
    }
    if characters.len() > MAX_CHARACTERS {
        characters.truncate(MAX_CHARACTERS - 1);
        characters.push('…');
    }
    characters.into_iter().collect()
}

fn label(value: &Value) -> Cow<'_, str> {
    let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" }).into();
    match value.bare() {
        Value::String(text) => Cow::from(&**text),
        Value::Array(elements) => count(elements.len(), "item"),
        Value::Object(fields) => {
            let named = LABEL_FIELDS.iter().find_map(|field| value.peek(field)?.as_str());
            named.map_or_else(|| count(fields.len(), "field"), Cow::from)
        }
        scalar => scalar.to_json().into(),
    }
}
