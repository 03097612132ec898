//! Rewrites what schema generators for JavaScript emit into the JSON Schema that means the same.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::plain;
use crate::plan::{output_schema, subschemas};

const NOT_IN_FRAGMENTS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'[').add(b']').add(b'^').add(b'{').add(b'|').add(b'}');

pub(super) fn standardise(schema: &Value) -> Value {
    let mut standard = schema.clone();
    subschemas::visit(&mut standard, &mut |keywords| {
        if schema.get("$schema").is_none() {
            rewrite_tuple(keywords);
        }
        // Zod puts a name into a reference as it is.
        if let Some(Value::String(reference)) = keywords.get_mut("$ref")
            && reference.starts_with("#/")
        {
            *reference = utf8_percent_encode(reference, NOT_IN_FRAGMENTS).to_string();
        }
        if let Some(Value::String(pattern)) = keywords.get_mut("pattern")
            && !plain::is_valid_pattern(pattern)
            && output_schema::compile(&json!({"pattern": pattern})).is_err()
        {
            *pattern = strict_pattern(pattern);
        }
    });
    standard
}

/// TypeBox writes a tuple as draft-07 does, and names no draft.
fn rewrite_tuple(keywords: &mut Map<String, Value>) {
    if keywords.get("items").is_some_and(Value::is_array)
        && let Some(rest) = keywords.shift_remove("additionalItems")
    {
        let tuple = std::mem::replace(&mut keywords["items"], rest);
        keywords.insert("prefixItems".to_owned(), tuple);
    }
}

/// Without the `u` flag, JavaScript forgives stray braces, needless escapes, `[\w-.]` and `[^]`. Zod copies them.
fn strict_pattern(lenient: &str) -> String {
    let is_count = |text: &str| {
        text.starts_with(|it: char| it.is_ascii_digit()) && text.chars().all(|it| it.is_ascii_digit() || it == ',')
    };
    let is_set = |text: &str| ["\\w", "\\d", "\\s", "\\W", "\\D", "\\S"].contains(&text);
    let (mut strict, mut rest, mut in_class, mut last) = (String::new(), lenient, false, "");
    while let Some(first) = rest.chars().next() {
        let count = rest.strip_prefix('{').and_then(|it| it.split_once('}')).filter(|(inside, _)| is_count(inside));
        let length = match count {
            Some((inside, _)) if !in_class => inside.len() + 2,
            _ if !in_class && rest.starts_with("[^]") => 3,
            _ if first == '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            _ => first.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        let escaped = piece.strip_prefix('\\').filter(|it| !it.is_empty());
        match piece {
            "[^]" => strict += r"[\s\S]",
            "-" if in_class && (is_set(last) || after.get(..2).is_some_and(is_set)) => strict += r"\-",
            "{" | "}" | "]" if !in_class => strict.extend(["\\", piece]),
            "[" if in_class => strict += r"\[",
            r"\-" if in_class => strict += piece,
            _ => strict += escaped.filter(|it| !it.contains(needs_its_backslash)).unwrap_or(piece),
        }
        in_class = piece == "[" || in_class && piece != "]";
        (rest, last) = (after, piece);
    }
    strict
}

fn needs_its_backslash(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || r"^$\.*+?()[]{}|/".contains(letter)
}
